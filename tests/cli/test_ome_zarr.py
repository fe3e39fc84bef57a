"""OME-Zarr images and their pyramids."""

import itertools
from pathlib import Path

import h5py
import numpy as np
import pytest
from random_arrays import CASES, assert_same, pick, values

zarr = pytest.importorskip("zarr")
tifffile = pytest.importorskip("tifffile")
models = pytest.importorskip("ome_zarr_models")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def halved(level):
    factors = [2 if n > 1 and axis >= level.ndim - 3 else 1 for axis, n in enumerate(level.shape)]
    cut = level[tuple(slice(n // f * f) for n, f in zip(level.shape, factors, strict=True))]
    blocks = cut.reshape([k for n, f in zip(cut.shape, factors, strict=True) for k in (n // f, f)])
    means = np.nanmean(blocks.astype("f8"), tuple(range(1, blocks.ndim, 2)))
    return (means if level.dtype.kind == "f" else np.rint(means)).astype(level.dtype)


def image(path):
    """Returns the validated multiscale, and the levels."""
    group = zarr.open_group(path, mode="r")
    attributes = models.open_ome_zarr(group).attributes
    multiscale = getattr(attributes, "ome", attributes).multiscales[0]
    return multiscale, [group[each.path][...] for each in multiscale.datasets]


def placings(multiscale):
    steps = [each.coordinateTransformations for each in multiscale.datasets]
    return [(list(scale.scale), list(shift.translation)) for scale, shift in steps]


@pytest.mark.parametrize("seed", range(CASES))
def test_each_level_is_the_block_means_of_the_one_before(headrace, seed):
    dice = np.random.default_rng(seed)
    shape = [
        *dice.integers(1, 4, dice.integers(0, 3)),
        *dice.integers(1, 30, dice.integers(1, 3)),
        dice.integers(16, 70),
    ]
    data = values(dice, shape, pick(dice, ["u1", "u2", "i4", "i8", "f4", "f8"]))
    if data.dtype.kind == "f":
        data[dice.random(shape) < 0.3] = np.nan
    np.save("in.npy", data)
    levels, version = dice.integers(1, 5), pick(dice, [3, 3, 2])
    job = ["copy", "in.npy", "-o", "out.ome.zarr", "--levels", levels, "--zarr-format", version]
    job += ["--compress", pick(dice, ["none", "gzip", "zstd"]), *pick(dice, [[], ["--resume"]])]
    chunks = ",".join(str(dice.integers(-(-n // 5), n + 1)) for n in shape)
    report = headrace.json(*job, *pick(dice, [["--chunks", chunks], ["--device-memory", "1MiB"]]))
    assert report["bytes_read"] == data.nbytes

    multiscale, found = image("out.ome.zarr")
    assert (
        "".join(axis.name for axis in multiscale.axes)
        == ["yx", "zyx", "tzyx", "tczyx"][data.ndim - 2]
    )
    assert len(found) == levels
    assert_same(found[0], data)
    for fine, coarse in itertools.pairwise(found):
        np.testing.assert_allclose(coarse, halved(fine), rtol=1e-15, strict=True)
    assert_same(headrace.array("copy", "out.ome.zarr"), found[0])
    assert sorted(path.name for path in Path().iterdir()) == ["in.npy", "out.ome.zarr", "result.h5"]


def test_voxel_sizes_and_translations_are_right_at_each_level(headrace):
    data = values(np.random.default_rng(0), (3, 2, 2, 40, 600), "u2")
    sizes = {"axes": "TZCYX", "spacing": 2.5, "unit": "um", "finterval": 30}
    tifffile.imwrite("in.tif", data, imagej=True, resolution=(4, 2), metadata=sizes)
    assert "transpose --axes 0,2,1,3,4" in headrace.error(
        "copy", "in.tif", "-o", "a.ome.zarr", status=2
    )
    headrace("transpose", "in.tif", "--axes", "t,c,z,y,x", "-o", "a.ome.zarr")
    multiscale, levels = image("a.ome.zarr")
    assert [axis.unit for axis in multiscale.axes] == ["second", None, *["micrometer"] * 3]
    assert [level.shape[2:] for level in levels] == [(2, 40, 600), (1, 20, 300), (1, 10, 150)]
    assert placings(multiscale) == [
        ([30, 1, 2.5, 0.5, 0.25], [0, 0, 0, 0, 0]),
        ([30, 1, 5, 1, 0.5], [0, 0, 1.25, 0.25, 0.125]),
        ([30, 1, 5, 2, 1], [0, 0, 1.25, 0.75, 0.375]),
    ]

    # A coarser level has a translation, which a slice moves on.
    headrace("copy", "a.ome.zarr::1[0, 0, 0, 4:, ::2]", "-o", "b.ome.zarr", "--levels", "2")
    assert placings(image("b.ome.zarr")[0]) == [([1, 1], [4.25, 0.125]), ([2, 2], [4.75, 0.625])]
    headrace("copy", "a.ome.zarr[0, 0]", "-o", "out.h5")
    with h5py.File("out.h5") as file:
        assert list(file["data"].attrs["element_size_um"]) == [2.5, 0.5, 0.25]


def test_falling_coordinates_give_the_size_of_a_voxel(headrace):
    places = {"lat": [90, 89.75, 89.5], "lon": [10, 10.5]}
    pytest.importorskip("xarray").DataArray(np.ones((3, 2)), places).to_netcdf("in.nc")
    headrace("copy", "in.nc", "-o", "a.ome.zarr")
    assert placings(image("a.ome.zarr")[0]) == [([0.25, 0.5], [0, 10])]


def test_packed_values_are_unpacked_for_viewers(headrace, save):
    save(np.int16([[2, 4], [6, -1]]))
    with h5py.File("in.h5", "a") as file:
        file["data"].attrs.update(scale_factor=np.float32(0.5), _FillValue=np.int16(-1))
    headrace("copy", "in.h5", "-o", "out.ome.zarr", "--levels", "2")
    assert_same(image("out.ome.zarr")[1][1], np.float32([[2]]))


def test_labels_are_never_averaged(headrace):
    np.save("mask.npy", np.random.default_rng(0).random((9, 21, 30)) > 0.8)
    headrace("label", "mask.npy", "-o", "labels.h5")
    headrace("copy", "labels.h5", "-o", "out.ome.zarr", "--levels", "3", "--chunks", "3,5,8")
    multiscale, (labels, half, quarter) = image("out.ome.zarr")
    assert multiscale.type == "nearest"
    assert_same(half, labels[:8:2, :20:2, ::2])
    assert_same(quarter, half[::2, ::2, :14:2])
    headrace("calc", "labels.h5", "x / 2", "-o", "values.ome.zarr", "--levels", "2")
    assert_same(image("values.ome.zarr")[1][1], halved(labels / 2))


def test_a_stack_of_images_with_channels_is_a_series_in_time(headrace):
    for number in range(3):
        channels = np.full((2, 6, 8), number, "u2")
        tifffile.imwrite(f"{number}.tif", channels, imagej=True, metadata={"axes": "CYX"})
    headrace("copy", "?.tif", "--stack", "-o", "out.ome.zarr")
    assert [axis.name for axis in image("out.ome.zarr")[0].axes] == list("tcyx")


def test_no_level_of_an_image_is_replaced_alone(headrace):
    headrace("generate", "--shape", "8,8", "-o", "out.ome.zarr", "--levels", "2")
    Path("out.ome.zarr").rename("out.zarr")
    job = ["calc", "out.zarr", "2 * x", "-o", "out.zarr::0", "--force"]
    assert "one level of an image" in headrace.error(*job)


def test_force_replaces_an_image_only_if_that_is_all(headrace):
    job = ["generate", "--shape", "8,8", "-o", "out.ome.zarr/", "--force"]
    headrace(*job, "--levels", "3")
    headrace(*job, "--levels", "2")
    assert sorted(path.name for path in Path("out.ome.zarr").iterdir()) == ["0", "1", "zarr.json"]
    zarr.open_group("out.ome.zarr").create_group("labels")
    assert "more than the levels" in headrace.error(*job)


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("--shape 9 -o x.ome.zarr", "2 to 5 axes"),
        ("--shape 4,4 -o x.ome.zarr --levels 4", "cannot have 4 levels"),
        ("--shape 4,4 -o x.ome.zarr --levels 0", "cannot have 0 levels"),
        ("--shape 4,4 -o x.zarr --levels 2", "ends in .ome.zarr"),
        ("--shape 4,4 -o x.h5 --levels 2", "ends in .zarr"),
        ("--shape 4,4 -o x.zarr --zarr-format 2 --shards 2", "no shards"),
    ],
)
def test_what_an_image_cannot_be_is_refused(headrace, job, words):
    assert words in headrace.error("generate", *job.split(), status=2)
    assert not list(Path().iterdir())
