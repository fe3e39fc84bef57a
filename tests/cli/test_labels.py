"""Names, coordinates and missing values of netCDF files, on the way in and out."""

import warnings

import h5py
import numpy as np
import pytest
from scipy import ndimage

pytest.importorskip("hdf5plugin")
xarray = pytest.importorskip("xarray")
netcdf4 = pytest.importorskip("netCDF4")

LAT = np.array([-60.1, -20.1, 20.1, 70.1])
VALUES = np.random.default_rng(0).random((20, 4, 4), "f4") + 270


def opened(path="out.nc"):
    """Both engines must see the same, and have nothing to warn of."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        first, second = (
            xarray.load_dataset(path, engine=engine, decode_coords="all")
            for engine in ["netcdf4", "h5netcdf"]
        )
    xarray.testing.assert_equal(first, second)
    return first


@pytest.fixture
def climate():
    """It has a square grid, and all kinds of variable that describe its one data variable."""
    with netcdf4.Dataset("in.nc", "w") as file:
        file.setncatts({"title": "A run", "history": "made", "Conventions": "CF-1.8"})
        for name, length in {"time": None, "lat": 4, "lon": 4, "nv": 2}.items():
            file.createDimension(name, length)

        def add(name, dtype, axes, values, **attributes):
            variable = file.createVariable(name, dtype, axes)
            variable.setncatts(attributes)
            variable[...] = values

        days = np.arange(20)
        add("time", "i4", "time", days, units="days since 2000-01-01", bounds="time_bnds")
        add("time_bnds", "i4", ("time", "nv"), np.stack([days, days + 1], 1))
        add("lat", "f8", "lat", LAT, units="degrees_north")
        add("lon", "f4", "lon", [170, 178, -174, -166], units="degrees_east")
        add("height", "f8", (), 2, units="m")
        add("altitude", "f4", ("lat", "lon"), np.arange(16).reshape(4, 4))
        add("area", "f4", ("lat", "lon"), 3)
        add("crs", "S1", (), "", grid_mapping_name="latitude_longitude", GeoTransform="0 1 0 0 0 1")
        add(
            "t",
            "f4",
            ("time", "lat", "lon"),
            VALUES,
            units="K",
            standard_name="air_temperature",
            description="air",
            coordinates="height altitude",
            grid_mapping="crs",
            cell_measures="area: area volume: elsewhere",
            ancillary_variables="absent",
            sensor="A",
        )


def attributes_of(path, name="data"):
    with netcdf4.Dataset(path) as file:
        return {k: v for k, v in vars(file[name]).items() if not k.startswith("headrace")}


@pytest.fixture
def odd():
    with netcdf4.Dataset("odd.nc", "w") as file:
        for name, length in {"t": None, "lat": 2, "n": 4}.items():
            file.createDimension(name, length)
        file.createVariable("t", "f8", "t")[:] = [10, 20, 30, 40]
        short = file.createVariable("short", ">f4", ("t", "lat"), fill_value=-9, endian="big")
        short[:3] = np.arange(6).reshape(3, 2)
        file.createVariable("lat", "f4", ("n", "lat"))[:] = 10 + np.arange(8).reshape(4, 2)
        file.createVariable("default_fill", "f4", "n")[:3] = [1, 2, 3]
        file.createVariable("counts", "i2", "n")[:3] = [1, 2, 3]
        for name, dtype, values, attributes in [
            (
                "ranged",
                "i2",
                [100, 200, 300, 32000],
                {"scale_factor": 0.01, "valid_range": [0, 1e4]},
            ),
            ("limited", "f4", [1, 2, 3, -5], {"valid_min": np.float32(0)}),
            ("unsigned", "i1", [1, 2, 3, -2], {"_Unsigned": "true", "valid_max": np.int8(-3)}),
            ("packed_default", "i2", [2, 4, 6, -32767], {"scale_factor": 0.5}),
            ("text_missing", "f4", [1, 2, 3, -999], {"missing_value": "-999"}),
            ("other_units", "i2", [2, 4, 6, 4], {"scale_factor": 0.5, "valid_range": [0.1, 3.1]}),
        ]:
            variable = file.createVariable(name, dtype, "n")
            variable[:] = values
            variable.setncatts(attributes)


def test_a_variable_is_as_long_as_its_unlimited_dimension(on_devices, odd):
    assert on_devices.json("copy", "odd.nc::short")["values"] == [
        [0, 1],
        [2, 3],
        [4, 5],
        [None] * 2,
    ]
    assert on_devices.json("copy", "odd.nc::short[1::2, 1]")["values"] == [3, None]
    assert on_devices.json("copy", "odd.nc::short[3]")["values"] == [None, None]


def test_a_variable_that_is_named_like_a_dimension_is_read(headrace, odd):
    found = headrace.json("stats", "odd.nc::lat")
    assert (found["shape"], found["mean"]) == ([4, 2], 13.5)
    shapes = {each["name"]: each["shape"] for each in headrace.json("info", "odd.nc")["datasets"]}
    assert (shapes["/lat"], shapes["/short"]) == ([4, 2], [4, 2])
    assert "has no values" in headrace.error("stats", "odd.nc::n")


@pytest.mark.parametrize(
    "name",
    [
        "default_fill",
        "ranged",
        "limited",
        "unsigned",
        "packed_default",
        "text_missing",
        "other_units",
    ],
)
def test_values_are_masked_as_netcdf4_masks_them(on_devices, odd, name):
    assert on_devices.json("stats", f"odd.nc::{name}")["mean"] == pytest.approx(2)


@pytest.mark.parametrize("name", ["default_fill", "ranged", "packed_default", "text_missing"])
@pytest.mark.parametrize("copy", ["out.nc", "out.h5"])
def test_missing_values_stay_missing_in_a_copy(headrace, odd, name, copy):
    headrace("copy", f"odd.nc::{name}", "-o", copy)
    assert headrace.json("stats", copy)["mean"] == pytest.approx(2)


def test_integers_that_declare_nothing_stay_integers(headrace, odd):
    found = headrace.json("stats", "odd.nc::counts")
    assert (found["dtype"], found["min"]) == ("int16", -32767)


def test_a_coordinate_weights_its_own_axis(on_devices, climate):
    job = ["calc", "in.nc", "x*cos(lat*pi/180)", "--with", "lat=in.nc::lat"]
    weights = np.cos(np.deg2rad(LAT))
    np.testing.assert_allclose(on_devices.array(*job), VALUES * weights[:, None], 1e-6)
    np.testing.assert_allclose(on_devices.array(*job, "--by-position"), VALUES * weights, 1e-6)


def save_mask(lat, axes=("lon", "lat"), name="lat"):
    values = np.arange(16, dtype="f4").reshape(4, 4)
    xarray.DataArray(values, {name: lat}, axes, "m").to_netcdf("mask.nc")
    return values


@pytest.mark.parametrize("chunks", ["20,4,4", "3,3,3"])
def test_a_mask_is_turned_and_flipped_to_fit(on_devices, climate, chunks):
    mask = save_mask(LAT[::-1].astype("f4"))
    job = ["calc", "in.nc", "x + m", "--with", "m=mask.nc", "--chunk-shape", chunks]
    np.testing.assert_array_equal(on_devices.array(*job), VALUES + mask.T[::-1])


def test_flatfield_aligns_its_references(headrace, climate):
    flat = save_mask(LAT[::-1]).T[::-1]
    np.save("dark.npy", np.full((4, 4), -1, "f4"))
    found = headrace.array("flatfield", "in.nc", "--dark", "dark.npy", "--flat", "mask.nc")
    np.testing.assert_allclose(found, (VALUES + 1) / (flat + 1), 1e-6)


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        ({"lat": LAT + 0.01}, "coordinates of the axis lat"),
        ({"lat": LAT, "axes": ("lon", "latitude"), "name": "latitude"}, "(lon, latitude)"),
    ],
)
def test_arrays_that_do_not_agree_are_refused(headrace, climate, mask, words):
    save_mask(**mask)
    job = ["calc", "in.nc", "x + m", "--with", "m=mask.nc", "-o", "out.nc"]
    message = headrace.error(*job, status=2)
    assert words in message
    assert "--by-position" in message
    headrace(*job, "--by-position")


@pytest.mark.parametrize(
    ("units", "times", "status"),
    [
        ("hours since 1999-12-31 12:00:00", 12 + 24 * np.arange(20), 0),
        ("days since 2001-01-01", np.arange(20), 2),
    ],
)
def test_times_are_compared_as_instants(headrace, climate, units, times, status):
    time = ("time", times, {"units": units})
    xarray.DataArray(np.ones(20), {"time": time}, "time", "w").to_netcdf("w.nc")
    headrace("calc", "in.nc", "x*w", "--with", "w=w.nc", "-o", "out.nc", status=status)


def test_the_larger_array_gives_the_axes(headrace, climate):
    headrace("calc", "in.nc::lat", "x + t", "--with", "t=in.nc::t", "-o", "out.nc")
    found = opened()["data"]
    assert found.dims == ("time", "lat", "lon")
    assert set(found.coords) == {"time", "lat", "lon", "height", "altitude", "crs"}


def test_a_difference_of_two_times_has_neither(headrace, climate):
    headrace("calc", "in.nc[5]", "x - y", "--with", "y=in.nc[2]", "-o", "out.nc")
    assert {"time", "height"} & set(opened().variables) == {"height"}


def test_the_time_of_a_slice_gives_way_to_the_times_of_the_axis(headrace, climate):
    headrace("calc", "in.nc[5]", "y - x", "--with", "y=in.nc", "-o", "out.nc")
    headrace("copy", "in.nc", "-o", "copy.nc")
    found, source = opened(), opened("copy.nc")
    assert set(found.coords) == set(source.coords)
    np.testing.assert_array_equal(found["time_bnds"], source["time_bnds"])
    np.testing.assert_array_equal(found["time"], source["time"])


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ([340, 350, 0, 10, 20], [[340, 360], [0, 20]]),
        ([175, -175, -165, -155, -145], [[175, 195], [-165, -145]]),
        ([15, 5, 355, 345, 335], [[15, -5], [355, 335]]),
    ],
)
def test_the_bounds_of_a_bin_cross_the_date_line_the_short_way(headrace, edges, expected):
    centres = np.unwrap(edges, period=360)[:-1] + (edges[4] - edges[3]) / 2
    lon = ("lon", centres, {"units": "degrees_east", "bounds": "ends"})
    ends = (("lon", "nv"), np.float64([edges[:-1], edges[1:]]).T)
    xarray.Dataset({"v": ("lon", np.ones(4)), "ends": ends}, {"lon": lon}).to_netcdf("in.nc")
    headrace("bin", "in.nc::v", "--factor", "2", "-o", "out.nc")
    assert opened()["ends"].values.tolist() == expected


def test_bins_have_the_means_of_their_coordinates(headrace, climate):
    headrace("bin", "in.nc", "--factor", "time=5,lon=2", "-o", "out.nc")
    found = opened()
    assert found["data"].dims == ("time", "lat", "lon")
    first = np.datetime64("2000-01-01")
    np.testing.assert_array_equal(found["time"], first + np.array([2, 7, 12, 17]))
    np.testing.assert_array_equal(found["time_bnds"][1], first + np.array([5, 10]))
    np.testing.assert_array_equal(found["altitude"][0], [0.5, 2.5])
    np.testing.assert_array_equal(found["area"], np.full((4, 2), 6))
    assert found["data"].attrs["cell_methods"] == "time: lon: mean"
    assert headrace.json("bin", "in.nc[0, 0, 1:3]", "--factor", "2")["coordinates"]["lon"] == [182]


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        ("copy", "units standard_name description sensor"),
        ("gaussian --sigma 1", "units standard_name description sensor"),
        ("transpose", "units standard_name description source_sensor"),
        ("reduce --op max --axis time", "units standard_name description source_sensor"),
        ("reduce --op sum --axis time", "units source_sensor"),
        ("calc x-273.15", "source_sensor"),
        ("calc x>10 --dtype u1", "source_sensor"),
        ("rescale", "source_sensor"),
        ("flatfield --dark in.nc::area --flat in.nc[0]", "source_sensor"),
    ],
)
def test_only_attributes_that_still_hold_are_kept(headrace, climate, words, kept):
    headrace("copy", "in.nc", "then", *words.split(), "-o", "out.nc")
    structural = {"coordinates", "grid_mapping", "cell_measures", "cell_methods", "_FillValue"}
    assert set(attributes_of("out.nc")) - structural == set(kept.split())


def test_values_that_were_not_unpacked_lose_their_units(headrace, odd):
    headrace("copy", "odd.nc::ranged", "-o", "packed.nc", "--attr", "units=K")
    headrace("uniform", "packed.nc", "--size", "1", "--no-decode", "-o", "out.nc")
    assert set(attributes_of("out.nc")) == {"_FillValue"}


@pytest.mark.parametrize("storage", ["", "--compress zstd", "--shards 2"])
def test_an_output_is_complete(headrace, climate, storage):
    headrace("copy", "in.nc[2:8, ::2]", "-o", "out.nc::t", *storage.split())
    with pytest.warns(UserWarning, match="elsewhere"):
        expected = xarray.load_dataset("in.nc", decode_coords="all").set_coords("area")
    found = opened()
    xarray.testing.assert_equal(found, expected.isel(time=slice(2, 8), lat=slice(0, 4, 2)))
    assert found.attrs["title"] == "A run"
    assert found.attrs["history"].startswith("made\n")
    assert "Z: headrace copy 'in.nc[2:8, ::2]'" in found.attrs["history"]
    assert set(found["crs"].attrs) == {"grid_mapping_name", "source_GeoTransform"}
    assert attributes_of("out.nc", "t")["cell_measures"] == "area: area"
    assert "ancillary_variables" not in attributes_of("out.nc", "t")


@pytest.mark.parametrize("axes", ["time,lat,lon", "lat,time,lon"])
def test_an_unlimited_dimension_can_be_appended_to(headrace, climate, axes):
    headrace(
        "gaussian", "in.nc", "--sigma", "0", "then", "transpose", "--axes", axes, "-o", "out.nc"
    )
    with netcdf4.Dataset("out.nc", "a") as file:
        assert [name for name, each in file.dimensions.items() if each.isunlimited()] == ["time"]
        file["time"][20] = 20
        file["time_bnds"][20] = [20, 21]
        file["data"][(slice(None),) * axes.split(",").index("time") + (20,)] = 1
    found = opened()["data"].transpose("time", ...)
    np.testing.assert_array_equal(found, np.concatenate([VALUES, np.ones((1, 4, 4))]))
    assert headrace.json("info", "out.nc::data")["datasets"][0]["read_path"] == "direct"
    assert headrace.json("stats", "out.nc")["sum"] == pytest.approx(VALUES.sum(dtype="f8") + 16)


def test_a_result_shares_an_unlimited_dimension_without_coordinates(headrace):
    with netcdf4.Dataset("in.nc", "w") as file:
        file.createDimension("Time", None)
        file.createDimension("x", 2)
        file.createVariable("v", "f4", ("Time", "x"))[:] = np.ones((3, 2))
    headrace("calc", "in.nc::v", "x + 1", "-o", "in.nc::w")
    found = opened("in.nc")
    assert (found["w"] - found["v"]).dims == ("Time", "x")


def test_a_result_beside_its_source_shares_all_variables(headrace, climate):
    with netcdf4.Dataset("in.nc") as file:
        before = set(file.variables), set(file.dimensions)
    for words in ["copy in.nc::t[:5,:2]", "calc in.nc::t x+1"]:
        headrace(*words.split(), "-o", "in.nc::u", "--force")
    with netcdf4.Dataset("in.nc") as file:
        assert (set(file.variables) - {"u"}, set(file.dimensions)) == before
        assert file.history.count("\n") == 2


def test_a_replaced_result_leaves_nothing_of_its_own_behind(headrace, climate):
    headrace("copy", "in.nc[:5]", "-o", "out.nc")
    headrace("copy", "in.nc[5:7, 0]", "-o", "out.nc", "--force")
    assert dict(opened().sizes) == {"time": 2, "lon": 4, "nv": 2}
    assert opened().attrs["history"].count("\n") == 1

    with netcdf4.Dataset("out.nc", "a") as file:
        file.note = "mine"
        file.createVariable("mine", "f4", "lon")[:] = 7
    headrace("copy", "in.nc[:3, 1, :2]", "-o", "out.nc", "--force")
    found = opened()
    assert (found.attrs["note"], found["mine"].dims) == ("mine", ("lon",))
    assert found["data"].dims == ("time", "lon_1")


def test_computed_nan_is_masked_by_netcdf4(headrace, climate):
    headrace("calc", "in.nc", "where(x > 270.5, x, nan)", "-o", "out.nc")
    with netcdf4.Dataset("out.nc") as file:
        np.testing.assert_array_equal(file["data"][:].mask, VALUES <= 270.5)


def test_a_text_coordinate_of_letters_comes_along(headrace):
    names = np.array([b"north", b"south", b"east"])
    array = xarray.DataArray([1.0, 2, 3], {"basin": names, "code": ("basin", names)}, "basin", "v")
    array.to_netcdf("in.nc", format="NETCDF4_CLASSIC")
    headrace("copy", "in.nc[1:]", "-o", "out.nc")
    assert (
        opened()["basin"].values.tolist() == opened()["code"].values.tolist() == ["south", "east"]
    )


def test_axes_go_by_their_names(headrace, climate):
    found = headrace.array("gaussian", "in.nc", "--sigma", "lat=1,lon=2", "--mode", "lon=wrap")
    expected = ndimage.gaussian_filter(VALUES, (0, 1, 2), mode=["reflect", "reflect", "wrap"])
    np.testing.assert_allclose(found, expected, 1e-6)
    np.testing.assert_allclose(
        headrace.array("cumsum", "in.nc", "--axis", "lat"), VALUES.cumsum(1), 1e-6
    )
    assert headrace.array("preview", "in.nc", "--axis", "lon").shape == (20, 4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("reduce --op max --axis tmie", "did you mean 'time'?); the axes are time, lat, lon"),
        ("reduce --op max --axis z", "no axis 'z'; the axes"),
        ("gaussian --sigma level=1", "sigma: there is no axis 'level'"),
        ("gaussian --sigma lat=1,5", "a point for decimals"),
        ("bin --factor lat=2,lat=3", "given twice"),
        ("median --size 3 --mode wrap,wrap", "--mode has 2 values"),
    ],
)
def test_wrong_names_are_explained(headrace, climate, words, message):
    assert message in headrace.error("copy", "in.nc", "then", *words.split(), status=2)


def test_attributes_are_set_and_dropped(headrace, climate):
    options = [
        "units=°C",
        "run=007",
        "note==A1+1",
        "valid_range=-90,60.5",
        "sensor",
        "grid_mapping=",
    ]
    headrace("copy", "in.nc", "-o", "out.nc", *(f"--attr={each}" for each in options))
    found = attributes_of("out.nc")
    assert [found[name] for name in ["units", "run", "note"]] == ["°C", "007", "=A1+1"]
    assert (found["valid_range"].tolist(), found["valid_range"].dtype) == ([-90, 60.5], "f4")
    assert not {"sensor", "grid_mapping"} & set(found)
    assert "crs" not in opened().variables
    assert opened()["data"].attrs["units"] == "°C"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--attr units=K -o out.npy", "has attributes"),
        ("--attr =K -o out.nc", "needs a name"),
        ("--attr DIMENSION_LIST=x -o out.nc", "structure"),
        ("--attr _FillValue=300 --dtype u1 -o out.nc", "does not fit uint8"),
        ("--attr scale_factor=big -o out.nc", "one number"),
    ],
)
def test_wrong_attributes_are_refused(headrace, climate, words, message):
    assert message in headrace.error("copy", "in.nc", *words.split(), status=2)


def test_info_shows_axes_units_and_what_is_missing(headrace, climate, odd, save):
    text = headrace("info", "in.nc").stdout
    assert "axis 0: time (unlimited), 2000-01-01 to 2000-01-20\n" in text
    assert "axis 1: lat, -60.1 to 70.1 degrees_north\n" in text
    assert "units K" in text
    assert "sensor" not in text
    assert "@sensor = A" in headrace("info", "in.nc::t").stdout
    (found,) = headrace.json("info", "odd.nc::ranged")["datasets"]
    assert (found["scale_factor"], found["attributes"]["valid_range"]) == (0.01, [0, 10000])

    with h5py.File("sparse.h5", "w") as file:
        file.create_dataset("d", (8, 2), "f4", chunks=(2, 2))[0] = 1
        file["soft"] = h5py.SoftLink("/gone")
        file["far"] = h5py.ExternalLink("gone.h5", "/d")
    found = headrace.json("info", "sparse.h5")
    assert [each["written_share"] for each in found["datasets"]] == [0.25]
    assert [each["target"] for each in found["broken_links"]] == ["gone.h5::/d", "/gone"]
    assert "25% of its storage chunks" in headrace("info", "sparse.h5").stdout


@pytest.mark.parametrize(
    ("units", "calendar", "values"),
    [
        ("hours since 1-1-1 00:00:0.0", "standard", [13865000.5, 13865900, 17067072]),
        ("days since 1582-10-01", "standard", [3, 4, 30]),
        ("days since 1600-02-28", "proleptic_gregorian", [1, 2, 36525]),
        ("days since 1900-02-28", "julian", [1, 2, 400]),
        ("days since 2000-02-28", "noleap", [1, 365, -60]),
        ("days since 2001-02-28", "all_leap", [1, 2, 366]),
        ("minutes since 2000-02-30 12:30", "360_day", [0, 1440, 600000]),
        ("seconds since 2011-05-20T10:54:16Z", "gregorian", [0, 1.5, 86400]),
        ("seconds since 1992-10-08 15:15:42 -06:00", "standard", [0, 1, 2]),
    ],
)
def test_times_are_spelled_by_their_calendar(headrace, units, calendar, values):
    time = ("time", values, {"units": units, "calendar": calendar})
    xarray.DataArray([1, 2, 3], {"time": time}, "time", "v").to_netcdf("in.nc")
    found = [
        line.rsplit(maxsplit=1)[0] for line in headrace("copy", "in.nc").stdout.splitlines()[1:]
    ]
    dates = netcdf4.num2date(values, units, calendar)
    for text, date in zip(found, dates, strict=True):
        expected = f"{date.strftime('%Y-%m-%d %H:%M:%S')}.{date.microsecond:06}"
        assert text + " 00:00:00.000000"[len(text) - 10 :] == expected


@pytest.mark.parametrize("shape", [(700_000,), (600, 1100)])
def test_large_coordinates_are_read_in_blocks(headrace, shape):
    axes = ("y", "x")[-len(shape) :]
    ramp = np.arange(np.prod(shape), dtype="f8").reshape(shape)
    array = xarray.DataArray(ramp.astype("f4"), {"ramp": (axes, ramp)}, axes, "v")
    array.to_netcdf("in.nc", encoding={"ramp": {"zlib": True, "chunksizes": shape}})
    headrace("bin", "in.nc[..., 1::3]", "--factor", "x=2", "then", "transpose", "-o", "out.nc")
    expected = array[..., 1::3].coarsen(x=2, boundary="trim").mean().transpose()
    xarray.testing.assert_equal(opened()["ramp"].variable, expected["ramp"].variable)


@pytest.mark.parametrize("step", ["median", "minimum", "uniform"])
def test_filters_take_a_mode_for_each_axis(on_devices, save, step):
    values = np.random.default_rng(1).random((9, 7, 11), "f4")
    padded = np.pad(values, [(1, 1), (0, 0), (0, 0)], "wrap")
    padded = np.pad(padded, [(0, 0), (1, 1), (0, 0)], "reflect")
    padded = np.pad(padded, [(0, 0), (0, 0), (1, 1)], constant_values=0.5)
    expected = getattr(ndimage, f"{step}_filter")(padded, 3)[1:-1, 1:-1, 1:-1]
    options = ["--mode", "wrap,mirror,constant", "--cval", "0.5", "--chunk-shape", "4,3,5"]
    np.testing.assert_allclose(
        on_devices.array(step, save(values), "--size", "3", *options), expected, 1e-6
    )


@pytest.mark.parametrize("modes", ["wrap,nearest", "constant,wrap"])
@pytest.mark.parametrize("budget", [[], ["--device-memory", "256KiB"]])
def test_heat_takes_a_mode_for_each_axis(on_devices, save, modes, budget):
    expected = values = np.random.default_rng(2).random((300, 280))
    for _ in range(9):
        expected = expected + 0.1 * ndimage.laplace(expected, mode=modes.split(","))
    found = on_devices.array("heat", save(values), "--steps", "9", "--mode", modes, *budget)
    np.testing.assert_allclose(found, expected, 1e-12)


def test_a_missing_time_is_left_out_of_its_bin(headrace):
    days = np.array(["2020-01-01", "NaT", "2020-01-03", "2020-01-05"], "datetime64[ns]")
    steps = np.array([0, 6, 12, 18], "timedelta64[h]").astype("timedelta64[ns]")
    coordinates = {"time": ("step", days), "step": steps}
    xarray.DataArray([1.0, 2, 3, 4], coordinates, "step", "v").to_netcdf("in.nc")
    headrace("bin", "in.nc", "--factor", "2", "-o", "out.nc")
    np.testing.assert_array_equal(opened()["time"], np.array(["2020-01-01", "2020-01-04"], "M8[D]"))
    np.testing.assert_array_equal(opened()["step"], np.array([3, 15], "m8[h]"))
    assert "NaT" in headrace("copy", "in.nc").stdout


@pytest.mark.parametrize(
    ("one", "other", "status"),
    [("m", "km", 2), ("months since 2000-1-1", "months since 2005-1-1", 2), ("m", "Metres", 0)],
)
def test_coordinates_in_other_units_are_refused(headrace, one, other, status):
    for path, units in [("a.nc", one), ("b.nc", other)]:
        xarray.DataArray([1, 2], {"z": ("z", [0, 1], {"units": units})}, "z", "v").to_netcdf(path)
    headrace("calc", "a.nc", "x - y", "--with", "y=b.nc", status=status)


def test_auxiliary_coordinates_stand_in_for_absent_ones(headrace):
    stations = xarray.DataArray([1, 2, 3], {"name": ("s", ["a", "b", "c"])}, "s", "v")
    grid = xarray.DataArray(np.eye(2), {"lat": (("y", "x"), [[1, 2], [3, 4]])}, ("y", "x"), "v")
    job = ["calc", "a.nc", "x - y", "--with", "y=b.nc"]
    stations.to_netcdf("a.nc")
    stations[::-1].to_netcdf("b.nc")
    assert headrace.json(*job)["values"] == [0, 0, 0]
    grid.to_netcdf("a.nc")
    grid[::-1].to_netcdf("b.nc")
    assert "coordinate lat differs" in headrace.error(*job, status=2)


@pytest.mark.parametrize("step", ["copy in.npy", "calc in.npy x*1"])
def test_a_typed_fill_value_stands_for_nan(headrace, step):
    np.save("in.npy", [1, np.nan, 3])
    headrace(*step.split(), "--dtype", "i2", "--attr", "_FillValue=-999", "-o", "out.nc")
    assert headrace.json("copy", "out.nc", "--no-decode")["values"] == [1, -999, 3]
    np.testing.assert_array_equal(opened()["data"], [1, np.nan, 3])
    message = headrace.error("copy", "out.nc", "--attr", "_FillValue=1", "-o", "b.nc", status=2)
    assert "stored as -999" in message


@pytest.mark.parametrize("step", ["copy in.npy", "calc in.npy x*1", "median in.npy --size 1"])
def test_floats_are_packed_by_a_typed_scale_and_offset(headrace, step):
    values = [271.37, np.nan, 300.12]
    np.save("in.npy", values)
    packing = ["--attr", "scale_factor=0.01", "--attr", "add_offset=280"]
    for fill in ([], ["--attr", "_FillValue=-999"]):
        headrace(*step.split(), "--dtype", "i2", *packing, *fill, "-o", "out.nc", "--force")
        np.testing.assert_allclose(opened()["data"], values, 1e-12)
    np.save("counts.npy", np.int32([-863]))
    headrace("copy", "counts.npy", "--dtype", "i2", *packing, "-o", "labelled.nc")
    np.testing.assert_allclose(opened("labelled.nc")["data"], values[:1], 1e-12)


def test_a_range_in_the_unpacked_units_masks_only_what_lies_outside_it(headrace):
    with netcdf4.Dataset("in.nc", "w") as file:
        file.createDimension("n", 4)
        air = file.createVariable("air", "i2", "n")
        air.setncatts({"scale_factor": np.float32(0.01), "add_offset": np.float32(477.66)})
        air[:] = [150, 280, 350, 351]
        air.setncattr("valid_range", np.float32([150, 350]))
    np.testing.assert_allclose(headrace.array("calc", "in.nc", "x"), [150, 280, 350, np.nan], 1e-6)


def test_a_mask_of_xarray_is_bool_both_ways(on_devices):
    xarray.Dataset({"land": ("x", [True, False]), "v": ("x", [1.0, 2.0])}).to_netcdf("in.nc")
    sea = ["calc", "in.nc::v", "where(~land, x, 0)", "--with", "land=in.nc::land"]
    assert on_devices.json(*sea)["values"] == [0, 2]
    for job, expected in [
        ("copy in.nc::land", [True, False]),
        ("calc in.nc::v x>1", [False, True]),
    ]:
        on_devices(*job.split(), "-o", "out.nc", "--force")
        np.testing.assert_array_equal(opened()["data"].values, expected, strict=True)


def test_a_result_in_a_group_shares_the_dimensions_above(headrace, climate):
    headrace("calc", "in.nc", "2 * x", "-o", "in.nc::product/r")
    with netcdf4.Dataset("in.nc") as file:
        assert file["product/r"].dimensions == ("time", "lat", "lon")
        assert not file["product"].dimensions
    job = ["calc", "in.nc::product/r", "x - 2 * t", "--with", "t=in.nc::t", "then", "stats"]
    assert headrace.json(*job)["max"] == 0


def test_a_coordinate_under_its_own_name_is_a_coordinate(headrace, climate):
    for _ in range(2):
        headrace("copy", "in.nc::lat", "-o", "out.nc::lat", "--force")
    headrace("copy", "in.nc[0]", "-o", "out.nc::t")
    assert (opened()["t"].dims, opened()["lat"].values.tolist()) == (("lat", "lon"), LAT.tolist())


def test_a_sharded_variable_follows_its_unlimited_dimension(headrace, climate):
    headrace("calc", "in.nc", "2 * x", "--shards", "2", "-o", "in.nc::u")
    with netcdf4.Dataset("in.nc", "a") as file:
        file["t"][20] = 1
    assert headrace.json("stats", "in.nc::u")["nan_count"] == 16
    assert headrace.json("stats", "in.nc::u[20]")["count"] == 0


def test_flatfield_averages_a_reference_along_the_axis_that_frames_lack(headrace, climate):
    flats = np.arange(1.0, 33).reshape(4, 4, 2)
    xarray.DataArray(flats, dims=("lat", "lon", "shot"), name="f").to_netcdf("flat.nc")
    np.save("dark.npy", np.zeros((4, 4)))
    found = headrace.array("flatfield", "in.nc", "--dark", "dark.npy", "--flat", "flat.nc")
    np.testing.assert_allclose(found, VALUES / flats.mean(2), 1e-6)
