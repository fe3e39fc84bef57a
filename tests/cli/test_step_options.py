"""Weighted reductions, `reshape`, and filters that differentiate or leave NaN out."""

import numpy as np
import pytest
from references import MODES, commas, random_array
from scipy import ndimage

xr = pytest.importorskip("xarray")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BUDGETS = [[], ["--device-memory", "256KiB"], ["--device-memory", "96KiB", "--host-memory", "2MiB"]]


@pytest.mark.parametrize("op", ["sum", "mean", "std", "var"])
def test_weighted_statistics_are_xarrays(on_devices, op):
    for seed in range(12):
        random = np.random.default_rng(seed)
        data = random_array(random, ["u2", "f4", "f8", "i4"][seed % 4], 40000)
        data = xr.DataArray(np.where(np.isinf(data), 1, data).astype(data.dtype))
        shape = np.where(random.random(data.ndim) < 0.5, 1, data.shape)[random.integers(2) :]
        weights = random.integers(0, 4, shape).astype("f4" if seed % 3 else "i8")
        axes = random.permutation(data.ndim)[: random.integers(1, data.ndim + 1)]
        np.save("in.npy", data)
        np.save("w.npy", weights)
        job = ["reduce", "in.npy", "--op", op, "--axis", commas(axes), "--weights", "w.npy"]
        found = on_devices.array(*job, *BUDGETS[seed % 3])

        weighted = data.astype("f8").weighted(xr.DataArray(np.broadcast_to(weights, data.shape)))
        expected = getattr(weighted, op)([data.dims[axis] for axis in axes])
        assert found.dtype == ("f4" if seed % 3 and seed % 4 < 2 else "f8")
        np.testing.assert_allclose(found, expected, 1e-6, 1e-9, err_msg=str(seed))


@pytest.fixture
def air():
    values = 1e9 + np.random.default_rng(0).normal(0, 1, (6, 5, 4))
    places = {"time": np.arange(6), "lat": [80.0, 40, 0, -20, -60], "lon": np.arange(4)}
    air = xr.DataArray(values, places, name="air", attrs={"units": "K"})
    air.to_netcdf("air.nc")
    return air


@pytest.mark.parametrize(("op", "units"), [("mean", "K"), ("std", "K"), ("var", None)])
def test_an_area_is_weighted_by_name_in_one_reading(headrace, air, op, units):
    headrace("calc", "air.nc::lat[::-1]", "cos(deg2rad(x))", "-o", "w.nc")
    job = ["reduce", "air.nc::air", "--op", op, "--axis", "lat,lon", "--weights", "w.nc"]
    headrace(*job, "-o", "out.nc::air")
    weighted = air.weighted(np.cos(np.deg2rad(air.lat)))
    with xr.open_dataarray("out.nc") as found:
        xr.testing.assert_allclose(found, getattr(weighted, op)(["lat", "lon"]), 1e-6)
        assert found.attrs.get("units") == units
    assert len(headrace.json(*job, "--plan")["passes"]) == 1


def test_axes_that_are_kept_or_left_alone_keep_their_labels(headrace, air):
    headrace("reduce", "air.nc::air", "--op", "mean", "--axis", "lat", "--keepdims", "-o", "m.nc")
    with xr.open_dataarray("m.nc") as found:
        xr.testing.assert_allclose(found, air.mean("lat", keepdims=True))
    anomaly = headrace.array("calc", "air.nc::air", "x - m", "--with", "m=m.nc")
    np.testing.assert_allclose(anomaly, air - air.mean("lat"), atol=1e-6)
    headrace("reshape", "air.nc::air", "--shape", "2,3,5,4", "-o", "years.nc")
    with xr.open_dataarray("years.nc") as found:
        assert (found.dims[2:], set(found.coords)) == (("lat", "lon"), {"lat", "lon"})
        np.testing.assert_array_equal(found, air.values.reshape(2, 3, 5, 4))


def test_rows_that_never_end_together_are_reshaped_within_a_small_budget(on_devices):
    data = np.arange(9 * 50 * 701, dtype="i4").reshape(9, 50, 701)
    np.save("in.npy", data)
    found = on_devices.array("reshape", "in.npy", "--shape", "701,-1", "--device-memory", "128KiB")
    np.testing.assert_array_equal(found, data.reshape(701, -1))


def test_weights_that_are_zero_missing_or_negative(headrace):
    np.save("in.npy", [[1, np.inf, 3, 9], [1, 2, 3, 9]])
    np.save("w.npy", [[1, 0, 3, np.nan], [1, -1, 3, 0]])
    job = ["reduce", "in.npy", "--axis", "1", "--weights", "w.npy", "--op"]
    np.testing.assert_allclose(headrace.array(*job, "mean"), [2.5, 8 / 3])
    np.testing.assert_allclose(headrace.array(*job, "var"), [0.75, np.nan])


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("reduce in.npy --op max --weights in.npy", "only a sum, mean, std or var"),
        ("reduce in.npy[0] --op sum --weights in.npy", "reaches past the array's"),
        ("reshape in.npy --shape 5,-1", "elements of (3, 4) do not make (5, -1)"),
        ("reshape in.npy --shape 0,-1", "do not make"),
        ("reshape in.npy --shape=-1,-1", "only one extent"),
        ("gaussian in.npy --sigma 0,1 --order 1", "needs a sigma above 0"),
        ("gaussian in.npy --sigma 1 --order 9", "an order is 0 to 8"),
        ("gaussian in.npy --sigma 1 --order 1 --skip-nan", "cannot skip NaN"),
    ],
)
def test_what_has_no_meaning_is_refused(headrace, job, words):
    np.save("in.npy", np.ones((3, 4)))
    assert words in headrace.error(*job.split(), status=2)


@pytest.mark.parametrize("mode", MODES)
def test_gaussian_derivatives_are_scipys(on_devices, mode):
    data = np.random.default_rng(0).normal(size=(30, 41, 52))
    np.save("in.npy", data)
    for sigma, order in [(1.5, (0, 1, 0)), ((2, 1, 0.1), (3, 0, 2)), (1.2, (1, 4, 2))]:
        options = ["--sigma", commas(np.ravel(sigma)), "--order", commas(order), "--mode", mode]
        found = on_devices.array("gaussian", "in.npy", *options, "--device-memory", "1MiB")
        expected = ndimage.gaussian_filter(data, sigma, order, mode=mode)
        np.testing.assert_allclose(found, expected, atol=1e-12 * np.abs(expected).max())


@pytest.mark.parametrize("cval", [2, np.nan])
def test_a_gaussian_that_skips_nan_closes_gaps(on_devices, cval):
    data = np.random.default_rng(0).normal(size=(40, 50))
    data[::3, ::4] = data[10:30, 10:30] = np.nan
    np.save("in.npy", data)
    options = ["--sigma", 1, "--mode", "constant", "--cval", cval, "--skip-nan"]
    padded = np.pad(data, 4, constant_values=cval)
    sums, weights = (
        ndimage.gaussian_filter(each, 1)[4:-4, 4:-4]
        for each in (np.nan_to_num(padded), 1.0 - np.isnan(padded))
    )
    found = on_devices.array("gaussian", "in.npy", *options)
    np.testing.assert_allclose(found, sums / weights, atol=1e-12)
    assert np.isnan(found).sum() == 12 * 12
