"""Many files, or many datasets, as one array."""

import os
import resource
import subprocess
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
from random_arrays import CASES, assert_same, pick, slices_for, values

tifffile = pytest.importorskip("tifffile")
xr = pytest.importorskip("xarray")

FRAMES = np.random.default_rng(0).integers(0, 900, (12, 9, 7), dtype="u2")


def write_part(dice, name, frames):
    """The parts of one series may differ in their format and in how they are stored."""
    frames = frames.astype(frames.dtype.newbyteorder(pick(dice, "<>")))
    kind = pick(dice, ["contiguous", "gzip", "converted", "virtual", "npy", "tiff", "zarr"])
    if kind == "npy":
        with Path(name).open("wb") as file:
            np.save(file, np.asarray(frames, order=pick(dice, "CF")))
    elif kind == "tiff" and len(frames):
        tifffile.imwrite(
            name, frames, compression=pick(dice, [None, "zlib"]), photometric="minisblack"
        )
    elif kind == "zarr":
        pytest.importorskip("zarr").create_array(name, data=frames, chunks=(2, 5, 5), zarr_format=2)
    else:
        options = {"gzip": {"compression": "gzip"}, "converted": {"scaleoffset": 0}}.get(kind, {})
        with h5py.File(f"{name}.part" if kind == "virtual" else name, "w") as file:
            file.create_dataset(
                "data",
                data=frames.astype("=i4") if kind == "converted" else frames,
                **(options if len(frames) else {}),
            )
        if kind == "virtual":
            layout = h5py.VirtualLayout(frames.shape, frames.dtype)
            if len(frames):
                layout[...] = h5py.VirtualSource(f"{name}.part", "data", frames.shape)
            with h5py.File(name, "w") as file:
                file.create_virtual_dataset("data", layout)


@pytest.mark.parametrize("seed", range(CASES))
def test_files_of_any_format_join_as_numpy_joins_them(headrace, seed):
    dice = np.random.default_rng(seed)
    stacks = seed % 3 == 0
    parts = [values(dice, (3 if stacks else dice.integers(0, 6), 9, 11), "i4") for _ in range(11)]
    for number, part in enumerate(parts):
        write_part(dice, f"pärt {number}.dat", part)
    expected = np.stack(parts) if stacks else np.concatenate(parts)
    index, slices = slices_for(dice, expected.shape)
    options = ["--stack"] * stacks
    assert_same(headrace.array("copy", f"pärt *.dat{slices}", *options), expected[index])
    assert_same(
        headrace.array("copy", *sorted(Path().glob("*.dat")), *options, "--device-memory", "64KiB"),
        expected,
    )


def write_years(dice, count):
    start = 0
    for name in dice.permutation(count):
        length = int(dice.integers(1, 6))
        times = xr.date_range("1999-12-20", periods=start + length, freq="12h")[start:]
        start += length
        data = dice.normal(280 + start, 5, (length, 3, 4))
        data[dice.random(data.shape) < 0.2] = np.nan
        coordinates = {"time": times, "lat": [3.0, 2, 1], "run": float(name)}
        attributes = {"units": "K", "made": str(name), "long_name": "air"}
        packed = {
            "dtype": "i2",
            "scale_factor": dice.uniform(0.01, 0.02),
            "add_offset": 280.0 + start,
            "_FillValue": -32767 + name,
            "zlib": bool(dice.integers(2)),
        }
        units = pick(dice, ["hours since 1999-01-01", "minutes since 2000-01-01 06:00"])
        dataset = xr.Dataset({"t2m": (("time", "lat", "lon"), data, attributes)}, coordinates)
        dataset.to_netcdf(
            f"era_{name * name}.nc",
            encoding={"t2m": packed, "time": {"units": units}},
            unlimited_dims="time",
        )


@pytest.mark.parametrize("seed", range(CASES // 3))
def test_yearly_files_are_ordered_and_unpacked_as_xarray_does(headrace, seed):
    pytest.importorskip("dask")
    dice = np.random.default_rng(seed)
    write_years(dice, 6)
    with xr.open_mfdataset(
        "era_*.nc", data_vars="all", coords="different", compat="equals"
    ) as files:
        expected = files.t2m.load()
    index, slices = slices_for(dice, expected.shape[:1])
    if None in index:
        index, slices = np.s_[::-1], "[::-1]"
    headrace("copy", f"era_*.nc::t2m{slices}", "-o", "out.nc::t2m", "--device-memory", "16KiB")
    with xr.open_dataset("out.nc") as found:
        xr.testing.assert_allclose(found.t2m, expected[index], rtol=1e-12)
        assert (found.t2m.units, found.t2m.long_name) == ("K", "air")
        assert not any("made" in name for name in found.t2m.attrs)
    assert headrace.json("stats", "era_*.nc::t2m[None]")["count"] == expected.count()
    assert headrace.json("info", "era_*.nc::t2m")["datasets"][0]["shape"] == list(expected.shape)


def test_files_that_are_packed_alike_stay_packed(headrace):
    for year in (0, 1):
        data = xr.DataArray([[1.0 + year, np.nan]], {"time": [year]}, ("time", "x"), "v")
        data.to_netcdf(
            f"{year}.nc", encoding={"v": {"dtype": "i1", "scale_factor": 0.5, "_FillValue": -9}}
        )
    headrace("copy", "?.nc", "-o", "out.nc")
    with xr.open_dataarray("out.nc") as found:
        np.testing.assert_array_equal(found, [[1, np.nan], [2, np.nan]])
        assert found.encoding["dtype"] == "i1"


def year(
    times=(2, 3), lat=(0.0, 1.0), units="K", dtype="f4", calendar="standard", dims=("time", "lat")
):
    time = (dims[0], list(times), {"units": "days since 2000-01-01", "calendar": calendar})
    data = np.zeros((len(times), len(lat)), dtype)
    return xr.DataArray(data, {dims[0]: time, dims[1]: list(lat)}, dims, "v", {"units": units})


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"lat": (0.0, 1.0, 2.0)}, "its shape is (2, 3)"),
        ({"lat": (1.0, 0.0)}, "its lat has other values"),
        ({"dtype": "f8"}, "it holds float64"),
        ({"units": "degC"}, "its units are 'degC'"),
        ({"calendar": "noleap"}, "another calendar"),
        ({"dims": ("time", "lon")}, "its axis 1 is lon"),
        ({"times": (1, 2)}, "repeats the time 2000-01-02"),
        ({"times": (0.5, 2)}, "begins before"),
    ],
)
def test_an_unlike_file_is_named(headrace, other, words):
    year((0, 1)).to_netcdf("a.nc")
    year(**other).to_netcdf("b.nc")
    message = headrace.error("stats", "?.nc")
    assert words in message
    assert "b.nc" in message


def test_a_first_file_without_labels_does_not_excuse_the_others(headrace):
    year((0, 1), units="").to_netcdf("a.nc")
    year((2, 3), units="K").to_netcdf("b.nc")
    year((4, 5), units="degC").to_netcdf("c.nc")
    assert "c.nc is unlike those before it: its units" in headrace.error("stats", "?.nc")
    year((0, 1)).drop_vars("lat").to_netcdf("a.nc")
    assert "only it has a lat" in headrace.error("stats", "[a-b].nc")


def test_files_without_records_add_nothing(headrace):
    for name, times in {"a": (), "b": (2, 3), "c": (), "d": (1,)}.items():
        year(times).to_netcdf(f"{name}.nc", unlimited_dims=["time"])
    headrace("copy", "?.nc::v", "-o", "out.nc::v")
    with xr.open_dataarray("out.nc", decode_times=False) as found:
        assert found.time.values.tolist() == [1, 2, 3]


def test_bounds_that_count_from_other_dates_are_refused(headrace):
    for start in (2000, 2001):
        time = ("time", [0], {"units": f"days since {start}-01-01", "bounds": "edges"})
        xr.Dataset({"edges": (("time", "side"), [[0, 1]])}, {"time": time}).to_netcdf(f"{start}.nc")
    assert "bounds of times in other units" in headrace.error("copy", "*.nc::edges")


@pytest.mark.parametrize("options", [[], ["--stack"]])
def test_files_of_a_single_time_each_get_it_as_a_new_axis(headrace, options):
    times = xr.date_range("2000-01-01", periods=3, freq="YS")
    whole = xr.DataArray(FRAMES[:3], {"time": times}, ("time", "y", "x"), "v")
    for name, number in zip("bca", range(3), strict=True):
        whole[number].to_netcdf(f"{name}.nc")
    headrace("copy", "?.nc", *options, "-o", "out.nc::v")
    with xr.open_dataarray("out.nc") as found:
        xr.testing.assert_equal(found, whole)
    assert headrace.json("info", "?.nc")["datasets"][0]["parts"] == ["b.nc", "c.nc", "a.nc"]
    assert "parts (2): b.nc, a.nc" in headrace("info", "a.nc", "b.nc", *options).stdout


@pytest.mark.parametrize(("step", "cut"), [("10min", 1), ("100ms", 24), ("1us", 5)])
def test_times_in_different_units_are_joined_exactly(headrace, step, cut):
    times = xr.date_range("2020-01-01", periods=48, freq=step)
    whole = xr.DataArray(np.arange(48.0), {"time": times}, "time", "v")
    whole[:cut].to_netcdf("a.nc")
    whole[cut:].to_netcdf("b.nc")
    headrace("copy", "?.nc", "-o", "out.nc::v")
    xr.testing.assert_equal(xr.load_dataarray("out.nc"), whole)


def test_single_times_bring_their_bounds(headrace):
    for day, name in enumerate("ba"):
        time = ((), 0.5, {"units": f"days since 2000-01-0{day + 1}", "bounds": "ends"})
        variables = {"v": (("y", "x"), FRAMES[day]), "ends": ("nv", [0.0, 1.0])}
        xr.Dataset(variables, {"time": time}).to_netcdf(f"{name}.nc")
    headrace("copy", "?.nc::v", "-o", "out.nc::v")
    with xr.open_dataset("out.nc", decode_times=False) as found:
        assert found["ends"].dims == ("time", "nv")
        assert found["ends"].values.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize("destination", ["sum.tif", "./sum.tif", "sum_%d.tif"])
def test_a_series_never_takes_in_the_result_of_an_earlier_run(headrace, destination):
    for number, frame in enumerate(FRAMES[:3]):
        tifffile.imwrite(f"s{number}.tif", frame)
    job = ("reduce", "s*.tif", "--op", "max", "--axis", "0", "-o", destination, "--force")
    headrace(*job)
    assert "both the destination and a part" in headrace.error(*job, status=2)


def test_a_result_may_join_a_file_of_the_series(headrace):
    year((0, 1)).to_netcdf("a.nc")
    (year((2, 3)) + 7).to_netcdf("b.nc")
    headrace("reduce", "?.nc::v", "--op", "max", "--axis", "time", "-o", "a.nc::n")
    assert headrace.array("copy", "a.nc::n").tolist() == [7, 7]


@pytest.mark.parametrize("ending", ["h5", "tif", "npy"])
def test_a_half_copied_file_is_named(headrace, save, ending):
    source = save(FRAMES)
    for number in range(3):
        headrace("copy", source, "-o", f"scan_{number}.{ending}")
    for length in (Path(f"scan_1.{ending}").stat().st_size // 2, 0):
        os.truncate(f"scan_1.{ending}", length)
        assert f"scan_1.{ending}" in headrace.error("stats", f"scan_*.{ending}")


@pytest.mark.parametrize(
    ("names", "missing"),
    [
        ("s_08 s_09 s_11 s_12", "s_10"),
        ("s1 s2 s4", "s3"),
        ("s0 s10 s20 s40 s50", "s30"),
        ("t1_z1 t1_z2 t1_z3 t2_z1 t2_z3 t2_z4", "t2_z2"),
        ("20240131_0001 20240131_0002 20240131_0004", "20240131_0003"),
        ("dark s_1 s_2 s_3 s_5", "s_4"),
        ("l_0_1000 l_1_1001 l_2_1004 l_4_1016 l_5_1025", "l_3_*"),
        ("h_115958 h_115959 h_120000 h_120001", None),
        ("p_-10 p_-1.5 p_-0.5 p_0.5 p_1 p_1.25 p_1.5", None),
        ("z-2 z-1 z0 z+1 z+2", None),
        ("scan-1 scan-2 scan-10", None),
        ("v1.9 v1.10 v1.11", None),
        ("2024.1.5 2024.1.25 2024.2.1", None),
        ("s1 s2 s10", None),
        ("s1 s2 s4 s8 s16", None),
        ("d20240130 d20240131 d20240201 d20240202", None),
        (
            "d2024-01-29 d2024-01-30 d2024-01-31 d2024-02-01 d2024-02-02 d2024-02-03 d2024-02-05",
            None,
        ),
        ("m202311 m202312 m202401 m202402", None),
        ("20240131_115940 20240131_115950 20240131_120000 20240131_120010", None),
    ],
)
def test_a_gap_in_the_numbers_is_an_error_unless_they_are_dates_or_listed(headrace, names, missing):
    names = [f"{name}.TIF" for name in names.split()]
    for name, frame in zip(names, FRAMES, strict=False):
        tifffile.imwrite(name, frame)
    for stray in (".DS_Store", "._s1.TIF", "Thumbs.db"):
        Path(stray).write_text("stray")
    if missing:
        assert f"{missing}.TIF is missing" in headrace.error("stats", "*")
    assert_same(headrace.array("copy", *(names if missing else ["*"])), FRAMES[: len(names)])


def test_names_that_exist_are_taken_literally(headrace):
    Path("run[1]").mkdir()
    for name, frame in zip(
        ["a*.tif", "ab.tif", "run[1]/1.tif", "run[1]/2.tif"], FRAMES, strict=False
    ):
        tifffile.imwrite(name, frame)
    assert_same(headrace.array("copy", "a*.tif"), FRAMES[0])
    assert_same(headrace.array("copy", "run[1]/*.tif[::-1]"), FRAMES[3:1:-1])
    assert_same(
        headrace.array("calc", "ab.tif", "a*.tif", "x + d", "--with", "d=ab.tif", "--dtype", "u2"),
        FRAMES[:2] + FRAMES[1],
    )
    assert "no file matches b*.tif" in headrace.error("stats", "b*.tif")
    assert "follows -o" in headrace.error("copy", "ab.tif", "out.h5", status=2)
    assert "such as 'IN/*.tif'" in headrace.error("stats", "run[1]/")


def write_master():
    with h5py.File("scan_master.h5", "w") as file:
        for name, kind in {
            "entry": "NXentry",
            "entry/data": "NXdata",
            "entry/instrument": "NXinstrument",
            "entry/instrument/detector": "NXdetector",
        }.items():
            file.create_group(name).attrs["NX_class"] = kind
        file["entry/data"].attrs["signal"] = "data_000001"
        file["entry/instrument/detector/detectorSpecific/pixel_mask"] = np.eye(9, 7, dtype="u4")
        for number, frames in enumerate(np.split(FRAMES, [5, 10]), 1):
            with h5py.File(f"scan_data_{number:06}.h5", "w") as part:
                part.create_dataset(
                    "entry/data/data", data=frames, chunks=(1, 9, 7), **hdf5plugin.Bitshuffle()
                )
            file[f"entry/data/data_{number:06}"] = h5py.ExternalLink(
                part_name(number), "entry/data/data"
            )


def part_name(number):
    return f"scan_data_{number:06}.h5"


def test_a_detectors_master_is_all_of_its_frames_with_its_mask(headrace, on_a_card):
    write_master()
    expected = np.where(np.eye(9, 7), np.nan, FRAMES).astype("f4")
    for source in ("scan_master.h5", "scan_master.h5::/entry/data/data_*"):
        assert_same(headrace.array("calc", source, "x"), expected)
    assert_same(headrace.array("copy", "scan_master.h5::entry/data/data_00000[2-3]"), FRAMES[5:])
    report = on_a_card.json("copy", "scan_master.h5[::-2]", "--decode", "gpu", "-o", "out.npy")
    assert report["busy_seconds"]["decode"] > 0
    assert_same(np.load("out.npy"), expected[::-2])

    assert "leave out --stack" in headrace.error("stats", "scan_master.h5", "--stack", status=2)

    Path(part_name(2)).unlink()
    assert part_name(2) in headrace.error("stats", "scan_master.h5")
    with h5py.File("scan_master.h5", "a") as file:
        del file["entry/data/data_000002"]
    assert_same(headrace.array("copy", "scan_master.h5::entry/data/data_000003"), FRAMES[10:])
    assert "data_000002 is missing" in headrace.error("stats", "scan_master.h5")


def test_bare_elements_may_have_headers_in_files_and_in_a_stream(headrace):
    contents = b"file:" + b"".join(b"<frame>" + frame.tobytes() for frame in FRAMES)
    for number in (1, 2):
        Path(f"{number}.raw").write_bytes(contents)
    raw = ["--raw", "uint16:?,9,7", "--raw-offset", "5", "--raw-gap", "7"]
    assert_same(headrace.array("copy", "1.raw[3::2, 4:]", *raw), FRAMES[3::2, 4:])
    assert_same(headrace.array("copy", "*.raw", *raw), np.concatenate([FRAMES] * 2))
    assert "no whole number of frames" in headrace.error("stats", "1.raw", *raw[:4])
    assert "need --raw" in headrace.error("stats", "1.raw", *raw[2:], status=2)
    subprocess.run(headrace.words("copy", "-", *raw, "-o", "out.npy"), input=contents, check=True)
    assert_same(np.load("out.npy"), FRAMES)


@pytest.mark.parametrize("ending", ["tif", "h5"])
def test_thousands_of_files_take_few_descriptors_and_little_memory(headrace, save, ending):
    count = 20_000 if ending == "tif" else 3000
    headrace("copy", save(FRAMES[:1]), "-o", f"model.{ending}")
    for number in range(count):
        os.link(f"model.{ending}", f"s{number}.{ending}")

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    job = [
        "/usr/bin/time",
        "-f",
        "%M",
        *headrace.words("stats", f"s*.{ending}", "--json", "-q", "--devices", "cpu"),
    ]
    done = subprocess.run(job, preexec_fn=limit, capture_output=True, text=True, check=True)
    assert f'"sum": {count * int(FRAMES[0].sum())}' in done.stdout
    assert int(done.stderr) < 200 << 10
