"""Reductions by keys and by the calendar, indices, percentiles and weighted histograms."""

import csv
from pathlib import Path

import h5py
import numpy as np
import pytest
from references import by_keys, commas, index_of, random_array

xr = pytest.importorskip("xarray")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BUDGETS = [[], ["--device-memory", "1MiB"], ["--device-memory", "512KiB", "--host-memory", "2MiB"]]
LAYOUTS = [((9, 70, 81), [1, 2]), ((700, 6, 11), [0]), ((40, 50, 61), [0, 1, 2])]
LAYOUTS += [((30, 4, 50, 3), [0, 2]), ((2, 60000), [0, 1]), ((3, 900, 5), [1])]


@pytest.mark.parametrize(
    "op", ["sum", "mean", "min", "max", "var", "count", "median", "argmin", "argmax"]
)
def test_groups_of_any_layout_and_evenness(on_devices, op):
    for seed, (shape, axes) in enumerate(LAYOUTS):
        random = np.random.default_rng(seed)
        data = random.normal(50, 9, shape).astype(["u2", "f4", "f8", "i8"][(seed + len(op)) % 4])
        if data.dtype.kind == "f":
            data[random.random(shape) < 0.1] = np.nan
        keys = random.geometric(0.4, [shape[axis] for axis in axes]).astype("i2") - 2
        np.save("in.npy", data)
        np.save("keys.npy", keys)
        job = ["reduce", "in.npy", "--op", op, "--by", "keys.npy", "--axis", commas(axes)]
        expected = by_keys(data, op, axes, keys)
        for budget in BUDGETS[: 1 if op == "median" else None]:
            found = on_devices.array(*job, *budget)
            np.testing.assert_allclose(found, expected, 1e-6, strict=True, err_msg=str(seed))


@pytest.mark.parametrize("op", ["sum", "mean", "std"])
def test_weighted_groups_are_xarrays(on_devices, op):
    random = np.random.default_rng(0)
    places = {"time": np.arange(5), "lat": np.linspace(-80, 80, 30), "lon": np.arange(40)}
    air = xr.DataArray(1e6 + random.normal(0, 1, (5, 30, 40)), places, name="air")
    air = air.where(random.random(air.shape) > 0.1)
    basin = xr.DataArray(random.integers(0, 4, (30, 40)), air[0].drop_vars("time").coords, name="b")
    weights = np.cos(np.deg2rad(air.lat)).rename("w")
    air.to_netcdf("air.nc")
    weights.to_netcdf("w.nc")
    basin.T[:, ::-1].to_netcdf("basin.nc")
    job = ["reduce", "air.nc", "--op", op, "--by", "basin.nc::b", "--weights", "w.nc"]
    on_devices(*job, "-o", "out.nc::air")
    each = [air.where(basin == key).weighted(weights) for key in range(4)]
    expected = np.transpose([getattr(part, op)(["lat", "lon"]) for part in each])
    with xr.open_dataarray("out.nc") as found:
        assert (found.dims, list(found.key)) == (("time", "key"), [0, 1, 2, 3])
        np.testing.assert_allclose(found, expected, 1e-8)


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
@pytest.mark.parametrize("part", ["year", "month", "day", "dayofyear", "hour"])
def test_calendar_groups_are_xarrays(headrace, calendar, part):
    times = xr.date_range("1999-11-20", periods=400, freq="17h", calendar=calendar)
    values = np.random.default_rng(0).random((3, 400), "f4")
    air = xr.DataArray(values, {"lat": [1, 2, 3], "time": times}, name="air", attrs={"units": "K"})
    air.time.encoding = {"units": "days since 1850-01-01", "dtype": "f8"}
    air.to_netcdf("in.nc")
    headrace("reduce", "in.nc", "--op", "mean", "--by", f"time.{part}", "-o", "out.nc::air")
    with xr.open_dataarray("out.nc") as found:
        xr.testing.assert_allclose(found, air.groupby(f"time.{part}").mean().transpose("lat", ...))
        assert found.units == "K"


def test_groups_along_compressed_frames_decode_each_once(headrace, save):
    source = save(np.ones((600, 64, 64), "f4"), chunks=(1, 64, 64), compression="gzip")
    np.save("keys.npy", np.arange(600) % 4)
    job = ["reduce", source, "--op", "mean", "--by", "keys.npy", "--axis", 0]
    first, second = headrace.json(*job, "--plan", "--device-memory", "4MiB")["passes"]
    assert first["amplification"] == pytest.approx(1, 0.01)
    assert not any("in.h5" in name for name in second["sources"])


def test_keys_may_be_whole_floats_and_may_span_fewer_axes(headrace):
    np.save("in.npy", np.arange(8).reshape(2, 4))
    np.save("keys.npy", [2, np.nan, -3.5, 0])
    job = ["reduce", "in.npy", "--op", "sum", "--by", "keys.npy"]
    assert headrace.json(*job)["values"] == [[3, 0, 0], [7, 0, 4]]
    assert headrace.json(*job, "--axis", "0,1")["values"] == [10, 0, 4]
    assert headrace.json(*job, "--axis", "0,1", "--keepdims")["values"] == [[10], [0], [4]]
    np.save("keys.npy", [-1] * 4)
    assert headrace.json(*job)["shape"] == [2, 0]


@pytest.mark.parametrize(
    ("keys", "more", "status", "words"),
    [
        ([0, 1.5, 0, 1], "", 1, "the key 1.5 at (1,)"),
        ([0, 2**40, 0, 1], "", 1, "the largest key"),
        ([0, 1], "", 2, "keys of (2,) do not span the axes (1) of (2, 4)"),
        (np.zeros((1, 2, 4)), "", 2, "the keys have 3 axes"),
        ([0, 0, 0, 0], "", 1, "overflows int64"),
        ([0, 0, 0, 0], "--q 5", 2, "--q is only for"),
    ],
)
def test_keys_that_do_not_suit_are_refused(headrace, keys, more, status, words):
    np.save("in.npy", np.full((2, 4), 2**62))
    np.save("keys.npy", keys)
    job = ["reduce", "in.npy", "--op", "sum", "--by", "keys.npy", *more.split(), "-o", "out.h5"]
    assert words in headrace.error(*job, status=status)
    assert not Path("out.h5").exists()


def test_a_calendar_needs_dates(headrace):
    xr.DataArray(np.ones(3), {"time": [1, 2, 3]}, name="v").to_netcdf("in.nc")
    job = ["reduce", "in.nc", "--op", "sum", "--by"]
    assert "time holds no dates" in headrace.error(*job, "time.month", status=2)
    assert "not one of day, dayofyear" in headrace.error(*job, "time.week", status=2)
    assert "did you mean 'time'" in headrace.error(*job, "tim.month", status=2)


@pytest.mark.parametrize("op", ["argmin", "argmax"])
def test_an_index_is_that_of_the_first_extreme(on_devices, op):
    for seed in range(12):
        random = np.random.default_rng(seed)
        data = random_array(random, ["?", "i1", "u8", "f2", "f4", "f8"][seed % 6], 60000)
        axes = sorted(random.permutation(data.ndim)[: random.integers(1, data.ndim + 1)])
        np.save("in.npy", data)
        job = ["reduce", "in.npy", "--op", op, "--axis", commas(axes), *BUDGETS[seed % 3]]
        rows = np.moveaxis(data, axes, range(len(axes)))
        expected = index_of(rows.reshape(-1, *rows.shape[len(axes) :]), op)
        np.testing.assert_array_equal(on_devices.array(*job), expected, strict=True)


@pytest.mark.parametrize("op", ["argmin", "argmax"])
@pytest.mark.parametrize("length", [7, 300, 100003])
def test_an_index_in_rows_of_ties(on_devices, op, length):
    random = np.random.default_rng(length)
    worse = 1.0 if op == "argmin" else -1.0
    data = random.choice([0.0, -0.0, worse, np.nan], (5, length), p=[0.02, 0.02, 0.9, 0.06])
    data[1, : length // 2], data[2], data[3, -1] = worse, np.nan, -worse * np.inf
    for dtype in ["f2", "f4", "f8"]:
        np.save("in.npy", data.astype(dtype))
        found = on_devices.array("reduce", "in.npy", "--op", op, "--axis", 1)
        np.testing.assert_array_equal(found, index_of(data.T, op), strict=True)


@pytest.mark.parametrize("axis", [None, 0, (0, 2)])
def test_several_percentiles_are_a_new_axis(on_devices, axis):
    random = np.random.default_rng(0)
    data = np.where(random.random((1500, 3, 4)) < 0.2, np.nan, random.random((1500, 3, 4)))
    np.save("in.npy", data)
    along = [] if axis is None else ["--axis", commas(np.ravel(axis))]
    on_devices("reduce", "in.npy", "--op", "percentile", "--q", "0,2.5,99", *along, "-o", "out.h5")
    with h5py.File("out.h5") as file:
        np.testing.assert_allclose(file["data"], np.nanpercentile(data, [0, 2.5, 99], axis), 1e-14)
        assert list(file["percentile"]) == [0, 2.5, 99]


@pytest.mark.parametrize("limits", [None, (-1, 2)])
def test_a_weighted_histogram_is_numpys(on_devices, limits):
    random = np.random.default_rng(0)
    data, weights = random.normal(0, 1, (40, 900)).astype("f4"), random.normal(1, 1, 900)
    weights[7] = np.nan
    np.save("in.npy", data)
    np.save("w.npy", weights)
    job = ["histogram", "in.npy", "--bins", 30, "--weights", "w.npy", "--chunk-shape", "7,400"]
    found = on_devices.json(*job, *([f"--range={commas(limits)}"] if limits else []))
    sums, edges = np.histogram(data, 30, limits, weights=np.nan_to_num(weights) * np.ones((40, 1)))
    np.testing.assert_allclose(found["counts"], sums, 1e-9, 1e-9)
    np.testing.assert_allclose(found["edges"], edges, 1e-6, 1e-6)


def test_a_histogram_is_saved_with_its_edges(headrace):
    xr.DataArray([1, 2, 2, 7], name="v", attrs={"units": "m"}).to_netcdf("in.nc")
    job = ["histogram", "in.nc", "--bins", 3, "-o"]
    assert headrace(*job, "out.csv").stdout == ""
    rows = list(csv.reader(Path("out.csv").read_text().splitlines()))
    assert rows == [["bin", "low", "high", "counts"], [*"2133"], [*"4350"], [*"6571"]]
    headrace(*job, "out.nc::counts")
    with xr.open_dataarray("out.nc") as found:
        assert (list(found), list(found.high), found.bin.units) == ([3, 0, 1], [3, 5, 7], "m")
    assert "--force" in headrace.error(*job, "out.csv")
