"""Runs each recipe of the manual as it stands there, on files that other libraries wrote."""

import os
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import BIN
from scipy import ndimage

xr = pytest.importorskip("xarray")
tifffile = pytest.importorskip("tifffile")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RECIPES = (Path(__file__).parents[2] / "docs/recipes.md").read_text().split("\n## ")[1:]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def follow(title):
    (recipe,) = (each for each in RECIPES if title in each.splitlines()[0])
    for language, code in re.findall(r"```(\w+)\n(.*?)```", recipe, re.DOTALL):
        if language == "python":
            exec(code, {})
        else:
            path = {"PATH": f"{BIN}:{os.environ['PATH']}"}
            subprocess.run(["bash", "-ec", code], check=True, env=os.environ | path)


def columns_of(path):
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None)


def last_column_of(path):
    table = columns_of(path)
    return table[table.dtype.names[-1]]


def test_radial_profile(random):
    frames, mask = random.poisson(9, (6, 48, 40)).astype("u4"), random.random((48, 40)) < 0.1
    with h5py.File("scan_master.h5", "w") as master:
        for name in ("", "/data", "/instrument", "/instrument/detector"):
            master.create_group(f"entry{name}").attrs["NX_class"] = (
                "NX" + f"entry{name}".split("/")[-1]
            )
        master["entry/data"].attrs["signal"] = "data_000001"
        master["entry/instrument/detector/detectorSpecific/pixel_mask"] = mask.astype("u4")
        for number, part in enumerate(np.split(frames, 2), 1):
            with h5py.File(name := f"scan_data_{number:06}.h5", "w") as file:
                file.create_dataset("entry/data/data", data=part, compression="gzip")
            master[f"entry/data/data_{number:06}"] = h5py.ExternalLink(name, "/entry/data/data")
    follow("radial profile")
    rings = np.where(mask, -1, np.load("rings.npy"))
    index = np.arange(np.load("rings.npy").max() + 1)
    expected = np.array([ndimage.mean(frame, rings, index) for frame in frames])
    with h5py.File("profiles.h5") as file:
        np.testing.assert_allclose(file["data"], expected)
    np.testing.assert_allclose(last_column_of("profile.csv"), expected.mean(0))
    assert Path("profile.csv").read_text().startswith("key,value\n0,")


def test_virtual_image(random, save):
    patterns = random.poisson(3, (9, 5, 16, 16)).astype("u2")
    save(patterns.reshape(45, 16, 16), "stem.h5", compression="gzip")
    follow("virtual image")
    expected = patterns[..., np.load("annulus.npy")].sum(-1)
    np.testing.assert_array_equal(tifffile.imread("dark_field.tif"), expected)


def test_climatology(random):
    times = xr.date_range("2001", "2003-12-31", freq="5D")
    places = {"time": times, "lat": np.linspace(85, -85, 7), "lon": np.arange(8) * 45}
    air = xr.DataArray(random.normal(280, 9, (len(times), 7, 8)).astype("f4"), places, name="t2m")
    for year, part in air.groupby("time.year"):
        part.to_netcdf(f"era_{year}.nc")
    follow("climatology")
    with xr.open_dataarray("climatology.nc") as found:
        xr.testing.assert_allclose(found, air.groupby("time.month").mean())
    expected = air.weighted(np.cos(np.deg2rad(air.lat))).mean(["lat", "lon"])
    np.testing.assert_allclose(columns_of("global_mean.csv")["t2m"], expected, 1e-6)


def test_energy_spectrum(random):
    parts = {name: (("z", "y", "x"), random.normal(0, 1, (24, 24, 24))) for name in "uvw"}
    xr.Dataset(parts, dict.fromkeys("zyx", np.arange(24.0))).to_netcdf("flow.nc")
    follow("energy spectrum")
    energy = (
        sum(np.abs(np.fft.fftn(values, norm="forward")) ** 2 for _, values in parts.values()) / 2
    )
    shells = np.rint(np.linalg.norm(np.meshgrid(*[np.fft.fftfreq(24) * 24] * 3), axis=0)).astype(
        int
    )
    np.testing.assert_allclose(
        last_column_of("spectrum.csv"), np.bincount(shells.ravel(), energy.ravel())
    )


def test_table_of_objects(random):
    stack = (
        ndimage.binary_dilation(random.random((12, 60, 70)) < 0.001, iterations=2) * 1500
    ).astype("u2")
    for number, plane in enumerate(stack):
        tifffile.imwrite(f"slice_{number}.tif", plane)
    follow("table of objects")
    labels, count = ndimage.label(ndimage.gaussian_filter(stack.astype("f8"), 1) > 500)
    table, index = columns_of("objects.csv"), np.arange(1, count + 1)
    assert count > 20
    np.testing.assert_array_equal(table["count"], np.bincount(labels.ravel())[1:])
    np.testing.assert_allclose(table["mean"], ndimage.mean(stack, labels, index))


def test_deskewing(random):
    stack = random.integers(0, 4000, (20, 32, 40), "u2")
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 0.5}
    tifffile.imwrite("sheet.tif", stack, ome=True, metadata={"axes": "ZYX", **sizes})
    follow("deskewed")
    image = pytest.importorskip("zarr").open("deskewed.ome.zarr", mode="r")
    matrix = [[1, 0, 0], [0, 1, 0], [-1.5, 0, 1]]
    expected = ndimage.affine_transform(stack.astype("f8"), matrix, 0, (20, 32, 69), order=1)
    np.testing.assert_array_equal(image["0"][...], np.rint(expected))
    finest = image.attrs["ome"]["multiscales"][0]["datasets"][0]
    assert finest["coordinateTransformations"][0]["scale"] == [0.5, 0.25, 0.25]
