"""Fourier transforms against NumPy's, of any size and past the budgets."""

import numpy as np
import pytest
from references import commas

xr = pytest.importorskip("xarray")

TIGHT = ["--device-memory", "1MiB", "--host-memory", "1MiB"]


def values(shape, dtype):
    random = np.random.default_rng(0)
    numbers = random.normal(0, 1, shape) + 1j * random.normal(0, 1, shape)
    return (numbers if np.dtype(dtype).kind == "c" else numbers.real).astype(dtype)


def assert_close(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    error = np.abs(found - expected).max() / np.abs(expected).max()
    assert error < 30 * np.finfo(expected.dtype).eps


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_lines_of_every_radix_and_of_primes(on_devices, dtype):
    for length in [1, 2, 3, 8, 60, 77, 31 * 26, 37, 1031, 4096]:
        np.save("in.npy", data := values((3, length, 5), dtype))
        assert_close(on_devices.array("fft", "in.npy", "--axes", 1), np.fft.fft(data, axis=1))


@pytest.mark.parametrize(
    ("shape", "axes", "budget"),
    [
        ((6, 37, 10), None, []),
        ((6, 37, 11), (2, 0), ["--chunk-shape", "2,5,3"]),
        ((48, 50, 67), None, TIGHT),
        ((3, 40000), (1,), []),
        ((150000,), None, TIGHT),
        ((40009, 2), None, TIGHT),
    ],
)
def test_all_four_transforms(on_devices, shape, axes, budget):
    along = [*budget, *(["--axes", commas(axes)] if axes else [])]
    axes = axes or tuple(range(len(shape)))
    np.save("complex.npy", data := values(shape, "c16"))
    assert_close(on_devices.array("fft", "complex.npy", *along), np.fft.fftn(data, axes=axes))
    found = on_devices.array("fft", "complex.npy", "--inverse", *along)
    assert_close(found, np.fft.ifftn(data, axes=axes))

    np.save("real.npy", data := values(shape, "f4"))
    np.save("half.npy", half := np.fft.rfftn(data, axes=axes))
    assert_close(on_devices.array("fft", "real.npy", "--real", *along), half)
    odd = ["--length", shape[axes[-1]]] * (shape[axes[-1]] % 2)
    assert_close(on_devices.array("fft", "half.npy", "--real", "--inverse", *odd, *along), data)


def test_the_bits_do_not_depend_on_the_chunks_or_the_devices(on_devices):
    np.save("in.npy", values((40, 41, 42), "f4"))
    first = on_devices.standing_options[1].split(",")[0].split("/")[0]
    expected = type(on_devices)("--devices", first).array("fft", "in.npy")
    found = on_devices.array("fft", "in.npy", "--chunk-shape", "30,7,40")
    np.testing.assert_array_equal(found, expected, strict=True)


def test_a_transform_stays_within_both_budgets(headrace):
    np.save("in.npy", values((64, 64, 64), "f4"))
    report = headrace.json("fft", "in.npy", "--real", *TIGHT, "-o", "out.h5")
    assert report["devices"][0]["peak_bytes"] <= 1 << 20
    assert report["peak_host_bytes"] <= 1 << 20


def test_named_axes_get_their_frequencies(headrace):
    places = {"t": [5, 6], "y": ("y", np.arange(5) * 0.5, {"units": "m"}), "x": np.arange(8)}
    xr.DataArray(values((2, 5, 8), "f8"), places, name="u").to_netcdf("in.nc")
    job = ["fft", "in.nc", "--real", "--axes", "y,x", "then"]
    headrace(*job, "calc", "abs(x)", "-o", "out.nc")
    with xr.open_dataarray("out.nc") as found:
        assert (found.dims, found.freq_y.units) == (("t", "freq_y", "freq_x"), "1/m")
        np.testing.assert_allclose(found.freq_y, np.fft.fftfreq(5, 0.5))
        np.testing.assert_allclose(found.freq_x, np.fft.rfftfreq(8))
    back = headrace.json(*job, "fft", "--real", "--inverse", "--axes", "freq_y,freq_x")
    assert back["axes"] == ["t", "y", "x"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--real", "it takes real numbers"),
        ("--axes 1,-1", "named twice"),
        ("--real --inverse --length 9", "those of 6 or 7 values"),
        ("--length 4", "--length is for"),
    ],
)
def test_transforms_that_do_not_suit_are_refused(headrace, words, message):
    np.save("in.npy", values((3, 4), "c8"))
    assert message in headrace.error("fft", "in.npy", *words.split(), "-o", "out.h5", status=2)


def test_the_inverse_restores_voxel_sizes(headrace):
    tifffile = pytest.importorskip("tifffile")
    sizes = {"spacing": 1.5, "unit": "um", "axes": "ZYX"}
    tifffile.imwrite(
        "in.tif", values((3, 4, 6), "f4"), imagej=True, resolution=(5, 5), metadata=sizes
    )
    headrace("fft", "in.tif", "--real", "then", "fft", "--real", "--inverse", "-o", "out.tif")
    with tifffile.TiffFile("out.tif") as found:
        assert found.imagej_metadata["spacing"] == pytest.approx(1.5)
        assert found.pages[0].resolution == pytest.approx((5, 5))
