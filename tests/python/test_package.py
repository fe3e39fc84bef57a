"""The installed package beside other libraries, and the manual's code."""

import doctest
import importlib
import json
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import h5py
import headrace as hr
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from scipy import ndimage

ROOT = Path(__file__).parents[2]


@pytest.fixture
def scan():
    values = np.random.default_rng(0).integers(0, 1000, (100, 60, 70), "u2")
    with h5py.File("scan.h5", "w") as file:
        file.create_dataset("data", data=values, compression="gzip")
    return values


def follow(page):
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(code, names)
    return names


def test_the_manual(scan):
    names = follow("docs/python.md")
    smooth = ndimage.gaussian_filter(scan[10:90], 2, output="f4")
    np.testing.assert_allclose(zarr.open("smooth.zarr")[:], smooth, 1e-5)
    np.testing.assert_allclose(names["image"], np.log(smooth + 1).mean(0), 1e-5)
    with h5py.File("edges.h5") as file:
        np.testing.assert_allclose(file["data"], ndimage.sobel(smooth), 0, 0.01)
    found = [names[name] for name in ("low", "high", "energy", "total")]
    expected = [smooth.min(), smooth.max(), (smooth**2).sum(), scan.sum()]
    np.testing.assert_allclose(found, expected, 1e-5)


def test_the_readme(scan):
    follow("README.md")
    with h5py.File("smooth.h5") as file:
        np.testing.assert_allclose(
            file["data"], ndimage.gaussian_filter(scan, 2, output="f4"), 1e-5
        )


def test_the_examples_in_the_docstrings():
    names = [each.name for each in pkgutil.iter_modules(hr.__path__, "headrace.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in ["headrace", *names]]
    assert sum(each.failed for each in results) == 0
    assert sum(each.attempted for each in results) > 20


def test_the_wheel_has_all_that_it_needs(scan):
    libraries = Path(hr.__file__).parents[1] / "headrace.libs"
    if not libraries.exists():
        pytest.skip("the package is not from a repaired wheel")
    system = r"ld-linux|lib(c|m|dl|rt|pthread|resolv|z|stdc\+\+|gcc_s)\.so"
    for program in (hr._core.__file__, Path(hr.__file__).with_name("bin") / "headrace"):
        for path in re.findall(r"=> (\S+)", subprocess.check_output(["ldd", program], text=True)):
            assert Path(path).resolve().parent == libraries.resolve() or re.search(system, path)
    words = [Path(sys.executable).with_name("headrace"), "stats", "scan.h5", "--json", "-q"]
    assert json.loads(subprocess.check_output(words))["sum"] == scan.sum()


def test_a_file_that_h5py_is_writing_must_be_closed(scan):
    with h5py.File("scan.h5", "a"), pytest.raises(OSError, match="close it"):
        hr.open("scan.h5")
    with h5py.File("scan.h5"):
        assert hr.open("scan.h5").shape == scan.shape


def test_labels_go_from_xarray_through_steps_to_netcdf():
    places = {
        "time": np.arange("2001-01-01", "2001-03-02", dtype="M8[D]").astype("M8[ns]"),
        "lat": ("lat", [10.0, 0, -10], {"units": "degrees_north"}),
        "site": ("lat", ["a", "bü", "c"]),
    }
    values = np.random.default_rng(0).random((60, 3))
    given = xr.DataArray(values, places, ("time", "lat"), "t", {"units": "K"})
    lazy = hr.asarray(given)
    assert (lazy.dims, lazy.attrs["units"]) == (given.dims, "K")
    assert lazy.coords["site"].tolist() == ["a", "bü", "c"]
    assert repr(lazy).startswith("<headrace.Array (time: 60, lat: 3) float64")
    xr.testing.assert_identical(lazy.to_xarray(), given)
    xr.testing.assert_equal(lazy[::-2, 1].to_xarray(), given[::-2, 1])

    anomaly = (lazy.T - lazy.mean("time")).assign_attrs(units="K", level=2)
    anomaly.write(Path("out.nc::t"))
    with xr.open_dataarray("out.nc") as found:
        xr.testing.assert_allclose(found, given.T - given.mean("time"))
    with netCDF4.Dataset("out.nc") as file:
        assert (file["t"].units, file["t"].level) == ("K", 2)
    monthly = hr.reduce(hr.open("out.nc"), "mean", by="time.month").to_xarray()
    np.testing.assert_allclose(monthly, anomaly.to_xarray().groupby("time.month").mean(), 1e-9)


def test_a_roll_leaves_the_coordinates_in_place():
    labelled = xr.DataArray([[0.0, 1, 2], [3, 4, 5]], {"t": [1, 2], "x": [5, 6, 7]})
    lazy = hr.asarray(labelled)
    found = lazy - np.roll(lazy, 1, (0, 1))
    xr.testing.assert_equal(found.to_xarray(), labelled - labelled.roll(t=1, x=1))


def test_a_storage_chunk_may_take_whole_axes():
    hr.asarray(np.ones((2, 3, 4))).write("out.h5", chunks=(1, None, -1))
    with h5py.File("out.h5") as file:
        assert file["data"].chunks == (1, 3, 4)


def test_errors_are_pythons_own(scan):
    with pytest.raises(OSError, match=r"absent\.h5"):
        hr.open("absent.h5")
    with pytest.raises(OSError, match="exists"):
        hr.open("scan.h5").write("scan.h5")
    with pytest.raises(ValueError, match="chunks, compress and shards are for"):
        hr.open("scan.h5").write("scan.tif", compress="gzip")
    with pytest.raises(IndexError):
        hr.open("scan.h5")[100]
    with pytest.raises(ValueError, match="not one value"):
        bool(hr.open("scan.h5") > 0)
    with h5py.File("scan.h5") as file, pytest.raises(TypeError, match=r"headrace\.open"):
        hr.asarray(file["data"])
    with hr.Runtime(device_memory="1MiB"), pytest.warns(RuntimeWarning, match="cannot be resumed"):
        hr.ndimage.label(hr.open("scan.h5") > 500)[0].write("out.h5", resume=True)


def test_results_of_one_array_share_one_read():
    elements = []

    def counted(block):
        elements.append(block.size)
        return block

    x = hr.map_chunks(counted, np.arange(1000.0), library="numpy")
    assert hr.compute(x.min(), x.max(), np.nanmean(x), x + 1)[:3] == (0, 999, 499.5)
    assert sum(elements) == 1000
