"""`affine` and `zoom`, against SciPy."""

import numpy as np
import pytest
from references import MODES, commas
from scipy import ndimage

xr = pytest.importorskip("xarray")

VOLUME = np.random.default_rng(0).normal(0, 1, (30, 33, 41))


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("mode", MODES)
def test_affine_is_scipys_far_outside_too(on_devices, order, mode):
    random = np.random.default_rng(order)
    np.save("in.npy", VOLUME)
    for matrix, offset in [
        (random.uniform(-1.5, 1.5, (3, 3)), random.uniform(-40, 70, 3)),
        (np.eye(3) + random.uniform(-0.1, 0.1, (3, 3)), random.uniform(-4, 4, 3)),
        (np.array([[0, 1, 0], [-1, 0, 0], [0.5, 0, 4]]), np.array([0, 20, -90.5])),
    ]:
        job = ["affine", "in.npy", f"--matrix={matrix.tolist()}", f"--offset={commas(offset)}"]
        job += ["--shape", "25,30,50", "--order", order, "--mode", mode, "--cval", 7]
        expected = ndimage.affine_transform(
            VOLUME, matrix, offset, (25, 30, 50), order=order, mode=mode, cval=7
        )
        found = on_devices.array(*job, "--chunk-shape", "7,11,13")
        np.testing.assert_allclose(found, expected, 0, 1e-6 if mode == "nearest" else 1e-12)
    np.testing.assert_array_equal(found, on_devices.array(*job))


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("mode", MODES)
def test_zoom_is_scipys(on_devices, order, mode):
    np.save("in.npy", VOLUME)
    job = ["zoom", "in.npy", "--factor", "2.5,1,0.3", "--order", order, "--mode", mode]
    expected = ndimage.zoom(VOLUME, (2.5, 1, 0.3), order=order, mode=mode)
    found = on_devices.array(*job, "--device-memory", "512KiB")
    np.testing.assert_allclose(found, expected, 0, 1e-6 if mode == "nearest" else 1e-12)


def test_the_nearest_element_keeps_every_bit_and_the_last_one_stays(headrace):
    labels = np.uint64(2**64 - 1) - np.arange(512, dtype="u8")
    np.save("in.npy", labels)
    # For these extents SciPy rounds the last position to beyond the edge, and gives 0.
    found = headrace.array("zoom", "in.npy", "--factor", 224 / 512, "--order", 0)
    np.testing.assert_array_equal(
        found, labels[np.rint(np.linspace(0, 511, 224)).astype(int)], strict=True
    )


@pytest.mark.parametrize("matrix", ["2,1 --offset 0,1", "2,0,0;0,1,1", "[[2,0,0],[0,1,1],[0,0,1]]"])
def test_a_matrix_may_be_a_diagonal_or_homogeneous(headrace, matrix):
    np.save("in.npy", [[1, 2, np.nan], [4, 5, 6], [7, 8, 9]])
    found = headrace.array("affine", "in.npy", "--shape", "2,3", "--matrix", *matrix.split())
    np.testing.assert_array_equal(found, [[2, np.nan, 0], [8, 9, 0]])


def test_only_the_box_under_the_result_is_read(headrace, save):
    source = save(np.ones((200, 200, 200), "f4"))
    job = ["affine", source, "--matrix", "1,0,0,0,0.8,0.6,0,-0.6,0.8", "--offset", "50,90,100"]
    report = headrace.json(*job, "--shape", "10,20,20", "-o", "out.h5")
    assert report["bytes_read"] <= 4 * 10 * 30 * 30


def test_names_and_coordinates_follow(headrace):
    places = {"z": ("z", [0.0, 2, 4], {"units": "um"}), "y": [7, 8], "x": np.arange(4.0)}
    xr.DataArray(np.ones((3, 2, 4)), places, name="v", attrs={"units": "K"}).to_netcdf("in.nc")
    headrace("zoom", "in.nc", "--factor", "z=1.7", "-o", "zoomed.nc")
    with xr.open_dataarray("zoomed.nc") as found:
        assert (list(found.z), found.z.units, list(found.y)) == ([0, 1, 2, 3, 4], "um", [7, 8])
        assert found.units == "K"
    turned = headrace.json("affine", "in.nc", "--matrix", "1,0,0,0,0,1,0,1,0", "--shape", "3,4,2")
    assert (turned["axes"], turned["coordinates"]["y"]) == (["z", "x", "y"], [7, 8])
    sheared = headrace.json("affine", "in.nc", "--matrix", "1,0,0,0,1,0,0.5,0,1")
    assert (sheared["axes"], list(sheared["coordinates"])) == (["z", "y", "x"], ["y"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("affine --matrix 1,0,0", "the matrix has 3 numbers"),
        ("affine --matrix 1,nan", "must be finite"),
        ("affine --matrix 1,1 --shape 5", "an extent for each of 2 axes"),
        ("affine --matrix 1,1 --order 0 --cval -1", "does not fit uint8"),
        ("zoom --factor 2 --order 2", "the order is 0, 1 or 3"),
        ("zoom --factor 0.01", "does not suit axis"),
    ],
)
def test_maps_that_do_not_suit_are_refused(headrace, words, message):
    np.save("in.npy", np.ones((3, 4), "u1"))
    step, *rest = words.split()
    assert message in headrace.error(step, "in.npy", *rest, "-o", "out.h5", status=2)


def test_longitudes_are_interpolated_across_their_wrap(headrace):
    xr = pytest.importorskip("xarray")
    east = ("lon", [340.0, 350, 0, 10], {"units": "degrees_east"})
    xr.DataArray(np.arange(4.0), {"lon": east}, name="t").to_netcdf("in.nc")
    found = headrace.json("zoom", "in.nc", "--factor", 1.75)["coordinates"]["lon"]
    assert found == [340, 345, 350, 355, 0, 5, 10]
