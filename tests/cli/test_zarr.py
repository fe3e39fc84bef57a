"""Zarr 2 and 3, against zarr-python, TensorStore and xarray."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from random_arrays import CASES, DTYPES, assert_same, pick, shape_of, slices_for, values

zarr = pytest.importorskip("zarr")
numcodecs = pytest.importorskip("numcodecs")
tensorstore = pytest.importorskip("tensorstore")
xr = pytest.importorskip("xarray")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

VOLUME = np.random.default_rng(0).integers(0, 900, (12, 40, 50), dtype="u2")
COMPRESSIONS = ["none", "gzip", "gzip:2", "zstd", "lz4", "bitshuffle-lz4"]


def in_tensorstore(path, version, **more):
    driver = "zarr3" if version == 3 else "zarr"
    return tensorstore.open({"driver": driver, "kvstore": f"file://{Path(path).resolve()}"} | more)


def files_in(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def chunks_for(dice, shape):
    return tuple(int(dice.integers(-(-extent // 4), extent + 3)) for extent in shape)


def version_2_options(dice, shape, dtype):
    blosc = numcodecs.Blosc(
        pick(dice, ["lz4", "zstd", "zlib", "blosclz"]), 3, int(dice.integers(-1, 3))
    )
    compressors = [
        None,
        numcodecs.GZip(),
        numcodecs.Zlib(),
        numcodecs.Zstd(),
        numcodecs.LZ4(),
        blosc,
    ]
    return {
        "dtype": np.dtype(dtype).newbyteorder(pick(dice, "<>")),
        "chunks": chunks_for(dice, shape),
        "compressors": pick(dice, compressors),
        "order": pick(dice, "CF"),
        "chunk_key_encoding": {"name": "v2", "separator": pick(dice, "./")},
    }


def version_3_options(dice, shape, dtype):
    codecs = zarr.codecs
    blosc = codecs.BloscCodec(
        cname=pick(dice, ["lz4", "zstd"]), shuffle=pick(dice, ["shuffle", "bitshuffle"])
    )
    compressors = [[], [codecs.GzipCodec()], [codecs.ZstdCodec(checksum=True)], [blosc]]
    chunks = chunks_for(dice, shape)
    shards = {
        "shape": tuple(n * int(dice.integers(1, 4)) for n in chunks),
        "index_location": pick(dice, ["start", "end"]),
    }
    return {
        "dtype": dtype,
        "chunks": chunks,
        "shards": pick(dice, [None, shards]) if shape else None,
        "filters": pick(
            dice, [[], [codecs.TransposeCodec(order=dice.permutation(len(shape)).tolist())]]
        ),
        "serializer": codecs.BytesCodec(endian=pick(dice, ["little", "big"])),
        "compressors": pick(dice, compressors) + pick(dice, [[], [codecs.Crc32cCodec()]]),
        "chunk_key_encoding": {
            "name": pick(dice, ["default", "v2"]),
            "separator": pick(dice, "./"),
        },
    }


def random_store(seed, dtypes=DTYPES):
    """Only a part is written, so that the rest is the fill value."""
    dice = np.random.default_rng(seed)
    shape, dtype, version = shape_of(dice), pick(dice, dtypes), 2 + seed % 2
    options = (version_2_options if version == 2 else version_3_options)(dice, shape, dtype)
    fill = np.nan if np.dtype(dtype).kind == "f" and seed % 3 == 0 else values(dice, (), dtype)[()]
    array = zarr.create_array(
        "in.zarr", shape=shape, zarr_format=version, fill_value=fill, **options
    )
    written = tuple(slice(extent // 3, None) for extent in shape)
    array[written] = values(dice, shape, dtype)[written]
    return np.asarray(array[...]), slices_for(dice, shape)


@pytest.mark.parametrize("seed", range(2 * CASES))
def test_what_zarr_python_writes_is_read(headrace, seed):
    expected, (index, slices) = random_store(seed)
    assert_same(headrace.array("copy", "in.zarr", "--device-memory", "4MiB"), expected)
    assert_same(headrace.array("copy", f"in.zarr{slices}"), expected[index])


@pytest.mark.parametrize("seed", range(1000, 1000 + CASES))
def test_a_gpu_decodes_it_too(on_a_card, seed):
    expected, (index, slices) = random_store(seed)
    assert_same(on_a_card.array("copy", f"in.zarr{slices}", "--decode", "gpu"), expected[index])


@pytest.mark.parametrize("seed", range(CASES // 2))
def test_what_tensorstore_writes_is_read(headrace, seed):
    dice = np.random.default_rng(seed)
    shape = shape_of(dice, 2)
    data = values(dice, shape, pick(dice, DTYPES))
    outer, inner = (dice.permutation(len(shape)).tolist() for _ in range(2))
    chunks = chunks_for(dice, shape)
    shards = {
        "chunk_shape": [chunks[axis] for axis in outer],
        "codecs": [
            {"name": "transpose", "configuration": {"order": inner}},
            {"name": "bytes"},
            {"name": pick(dice, ["zstd", "gzip", "blosc"])},
        ],
        "index_codecs": [
            {"name": "bytes", "configuration": {"endian": pick(dice, ["big", "little"])}},
            *pick(dice, [[], ["crc32c"]]),
        ],
    }
    metadata = {
        "shape": shape,
        "data_type": data.dtype.name,
        "chunk_grid": {
            "name": "regular",
            "configuration": {"chunk_shape": [n * int(dice.integers(1, 4)) for n in chunks]},
        },
        "codecs": [
            {"name": "transpose", "configuration": {"order": outer}},
            {"name": "sharding_indexed", "configuration": shards},
        ],
    }
    in_tensorstore("in.zarr", 3, metadata=metadata, create=True).result().write(data).result()
    assert_same(headrace.array("copy", "in.zarr/"), data)


@pytest.mark.parametrize("seed", range(2 * CASES))
def test_both_libraries_read_what_is_written(headrace, seed):
    dice = np.random.default_rng(seed)
    shape, version = shape_of(dice), 2 + seed % 2
    data = values(dice, shape, pick(dice, DTYPES))
    np.save("in.npy", data)
    job = ["copy", "in.npy", "-o", "out.zarr", "--zarr-format", version]
    job += ["--compress", COMPRESSIONS[seed // 2 % len(COMPRESSIONS)]]
    if shape and dice.integers(4):
        job += ["--chunks", ",".join(map(str, chunks_for(dice, shape)))]
    if version == 3 and dice.integers(2):
        job += ["--shards", dice.integers(1, 5)]
    headrace(*job, *pick(dice, [[], ["--resume"]]))
    assert_same(np.asarray(zarr.open_array("out.zarr", zarr_format=version)[...]), data)
    assert_same(in_tensorstore("out.zarr", version).result().read().result(), data)
    assert_same(headrace.array("copy", "out.zarr"), data)
    assert sorted(path.name for path in Path().iterdir()) == ["in.npy", "out.zarr", "result.h5"]


@pytest.mark.parametrize("version", [2, 3])
def test_a_gpu_encodes_gzip_and_decodes_it(on_a_card, save, version):
    noise = np.random.default_rng(1).integers(0, 1 << 16, VOLUME.shape, dtype="u2")
    data = np.concatenate([VOLUME, noise])
    job = ["copy", save(data), "-o", "out.zarr", "--compress", "gzip", "--chunks", "5,40,30"]
    assert on_a_card.json(*job, "--plan")["passes"][0]["encodes_on_device"]
    on_a_card(*job, "--zarr-format", version, *["--shards", "2"] * (version == 3))
    assert_same(zarr.open_array("out.zarr")[...], data)
    assert_same(in_tensorstore("out.zarr", version).result().read().result(), data)
    report = on_a_card.json("copy", "out.zarr", "--decode", "gpu", "-o", "back.npy")
    assert report["busy_seconds"]["decode"] > 0
    assert_same(np.load("back.npy"), data)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "c8"])
@pytest.mark.parametrize("options", [[], ["--shards", "2"], ["--resume"]])
def test_a_gpu_encodes_zstd_and_decodes_it(on_a_card, save, dtype, options):
    dice = np.random.default_rng(1)
    runs = np.repeat(dice.integers(0, 200, 40_000), dice.integers(1, 30, 40_000))
    data = np.concatenate([dice.poisson(40, 90_000), runs[:270_000]]).reshape(8, 150, 300)
    data = data.astype(dtype)
    job = ["copy", save(data), "-o", "out.zarr", "--compress", "zstd", "--chunks", "3,150,203"]
    assert on_a_card.json(*job, "--plan")["passes"][0]["encodes_on_device"]
    on_a_card(*job, *options)
    assert_same(zarr.open_array("out.zarr")[...], data)
    assert_same(in_tensorstore("out.zarr", 3).result().read().result(), data)
    assert_same(on_a_card.array("copy", "out.zarr", "--decode", "gpu"), data)


def test_many_storage_chunks_go_into_shards(headrace, save):
    headrace("copy", save(VOLUME), "-o", "few.zarr", "--chunks", "1,10,10")
    headrace("copy", "in.h5", "-o", "many.zarr", "--chunks", "1,2,5", "--device-memory", "16KiB")
    assert zarr.open_array("few.zarr").shards is None
    assert zarr.open_array("many.zarr").chunks == (1, 2, 5)
    assert len(files_in("many.zarr")) == 2
    assert_same(in_tensorstore("many.zarr", 3).result().read().result(), VOLUME)


def weather():
    times = xr.date_range("2001-01-01", periods=6, freq="D")
    data = np.random.default_rng(2).normal(280, 9, (6, 4, 3))
    data[1, 2] = np.nan
    coordinates = {
        "time": times,
        "lat": ("lat", [9.0, 6, 3, 0], {"units": "degrees_north", "bounds": "lat_bnds"}),
        "site": np.array(["Åre", "b", ""], object),
        "code": ("site", ["x1", "ü2", "z3"]),
        "height": 2.0,
    }
    attributes = {"units": "K", "nested": {"a": [1, None]}, "note": "5 °C"}
    return xr.Dataset(
        {
            "t2m": (("time", "lat", "site"), data, attributes),
            "lat_bnds": (("lat", "nv"), np.arange(8.0).reshape(4, 2)),
        },
        coordinates,
        {"title": "weather"},
    )


PACKED = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767}


@pytest.mark.parametrize("encoding", [PACKED, {"_FillValue": -999.0}, {}])
@pytest.mark.parametrize(("version", "other"), [(2, 3), (3, 2), (3, 3)])
def test_xarrays_labels_and_packing_go_both_ways(headrace, version, other, encoding):
    weather().to_zarr("in.zarr", zarr_format=version, encoding={"t2m": encoding})
    expected = xr.open_zarr("in.zarr").t2m.load()
    assert headrace.json("stats", "in.zarr")["count"] == expected.count()
    headrace("copy", "in.zarr[1:, ::-1]", "-o", "out.zarr::t2m", "--zarr-format", other)
    copied = xr.open_zarr("out.zarr", consolidated=True)
    xr.testing.assert_equal(copied.t2m, expected[1:, ::-1])
    assert copied.t2m.encoding["dtype"] == expected.encoding["dtype"]
    assert copied.attrs == {"title": "weather"}
    assert (copied.t2m.units, copied.t2m.source_nested) == ("K", {"a": [1, None]})
    assert copied.lat_bnds.shape == (4, 2)

    headrace("reduce", "in.zarr::/t2m", "--op", "max", "--axis", "time", "-o", "max.zarr")
    xr.testing.assert_allclose(xr.open_zarr("max.zarr").data, expected.max("time"))
    headrace("copy", "in.zarr/t2m", "-o", "out.nc::t2m")
    xr.testing.assert_equal(xr.open_dataset("out.nc").t2m, expected)


@pytest.mark.parametrize("version", [2, 3])
def test_a_fill_value_is_missing_only_where_xarray_says_so(headrace, version):
    zarr.create_array("plain.zarr", data=np.int16([0, 7, 0]), fill_value=0, zarr_format=version)
    assert headrace.json("stats", "plain.zarr")["count"] == 3
    np.save("in.npy", [1.0, np.nan, 0])
    for name in ("a.zarr", "b.zarr::x"):
        headrace("copy", "in.npy", "--dtype", "i2", "-o", name, "--zarr-format", version)
        assert headrace.json("stats", name)["count"] == 2
    np.testing.assert_array_equal(xr.open_zarr("b.zarr").x, [1, np.nan, 0])


@pytest.mark.parametrize("version", [2, 3])
def test_an_array_joins_a_group_and_shares_its_coordinates(headrace, version):
    weather().to_zarr("in.zarr", zarr_format=version, consolidated=True)
    before = xr.open_zarr("in.zarr").load()
    headrace("calc", "in.zarr::t2m", "x - 273", "-o", "in.zarr::celsius")
    headrace("copy", "in.zarr::t2m[::2]", "-o", "in.zarr::sparse")
    assert "--force" in headrace.error("copy", "in.zarr::t2m", "-o", "in.zarr::celsius")
    headrace("calc", "in.zarr::t2m", "x - 273.15", "-o", "in.zarr::celsius", "--force")
    headrace("copy", "in.zarr::t2m", "-o", "in.zarr::a/b/t2m")
    after = xr.open_zarr("in.zarr", consolidated=True)
    xr.testing.assert_identical(after.t2m, before.t2m)
    xr.testing.assert_allclose(after.celsius, before.t2m - 273.15)
    assert after.sparse.dims == ("time_1", "lat", "site")
    np.testing.assert_array_equal(after.time_1, before.time[::2])
    xr.testing.assert_equal(xr.open_zarr("in.zarr", group="a/b").t2m, before.t2m)
    assert "choose one" in headrace.error("stats", "in.zarr")
    assert "did you mean 't2m'" in headrace.error("stats", "in.zarr::t2n")
    names = [each["name"] for each in headrace.json("info", "in.zarr")["datasets"]]
    assert {"a/b/t2m", "celsius", "lat"} < set(names)


def test_force_removes_only_a_zarr_array(headrace, save):
    source = save(VOLUME)
    Path("folder.zarr").mkdir()
    Path("folder.zarr/thesis.txt").write_text("precious")
    Path("file.zarr").write_text("precious")
    weather().to_zarr("group.zarr")
    zarr.create_array("noted.zarr", data=VOLUME)
    Path("noted.zarr/notes.txt").write_text("precious")
    zarr.create_array("deep.zarr", data=VOLUME)
    Path("deep.zarr/c/report.pdf").write_text("precious")
    before = files_in()
    assert "group.zarr::x" in headrace.error("copy", source, "-o", "group.zarr/x", status=2)
    for name, words in {
        "deep.zarr": "c/report.pdf",
        "group.zarr::lat": "it describes lat_bnds",
        "folder.zarr": "no Zarr array",
        "folder.zarr::x": "no Zarr group",
        "file.zarr": "no Zarr array",
        "group.zarr": "is a group",
        "group.zarr::t2m/x": "no Zarr group",
        "group.zarr::../x": "no path within",
        "noted.zarr": "notes.txt",
    }.items():
        assert words in headrace.error("copy", source, "-o", name, "--force")
    assert files_in() == before

    zarr.create_array("é t.ZARR", data=VOLUME[:3], chunks=(1, 9, 9), zarr_format=2)
    Path("é t.ZARR/.DS_Store").write_text("stray")
    Path("é t.ZARR").chmod(0o700)
    assert "--force" in headrace.error("copy", source, "-o", "é t.ZARR/")
    headrace("calc", "é t.ZARR/", "x + 1", "--dtype", "u2", "-o", "é t.ZARR/", "--force")
    assert_same(zarr.open_array("é t.ZARR")[...], VOLUME[:3] + 1)
    assert Path("é t.ZARR").stat().st_mode & 0o777 == 0o700
    assert len(files_in("é t.ZARR")) == 2


def test_a_killed_job_leaves_the_store_as_it_was_and_the_next_one_tidies_up(headrace):
    headrace("generate", "--shape", "3", "-o", "out.zarr")
    before = files_in("out.zarr")
    slow = "generate --shape 512,64,2048 then gaussian --sigma 0,0,400 --devices cpu"
    with subprocess.Popen(headrace.words(*slow.split(), "-o", "out.zarr", "--force")) as job:
        while job.poll() is None and not list(Path().glob(".out.zarr.*")):
            pass
        job.kill()
    assert files_in("out.zarr") == before
    headrace("generate", "--shape", "4", "-o", "out.zarr", "--force")
    assert [path.name for path in Path().iterdir()] == ["out.zarr"]


def test_an_output_whose_folder_is_removed_meanwhile_never_appears(headrace):
    words = headrace.words("copy", "-", "--raw", "u1:?,64", "--chunks", "1,64", "-o", "out.zarr")
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        job.stdin.write(bytes([1]) * 64)
        job.stdin.flush()
        while job.poll() is None and not list(Path().glob(".out.zarr.*/array/c/0/0")):
            pass
        shutil.rmtree(next(Path().glob(".out.zarr.*")))
        _, message = job.communicate(bytes([1]) * 64)
    assert b"was removed while" in message
    assert not list(Path().glob("*.zarr"))


def test_a_malformed_node_elsewhere_does_not_fail_the_job(headrace, save):
    weather().to_zarr("group.zarr")
    Path("group.zarr/other/bad").mkdir(parents=True)
    Path("group.zarr/other/bad/zarr.json").touch()
    headrace("copy", save(VOLUME), "-o", "group.zarr::volume")
    assert_same(zarr.open_group("group.zarr")["volume"][...], VOLUME)


def edit(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


BYTES = {"name": "bytes", "configuration": {"endian": "little"}}


@pytest.mark.parametrize(
    ("version", "changes", "words"),
    [
        (2, {"compressor": {"id": "lzma"}}, "codec 'lzma'"),
        (2, {"filters": [{"id": "delta", "dtype": "<u2"}]}, "codec 'delta'"),
        (2, {"dtype": "<M8[ns]"}, "data type 'M8[ns]'"),
        (2, {"dtype": [["a", "<u2"]]}, "compound"),
        (2, {"chunks": [0, 1, 1]}, "malformed"),
        (2, {"shape": [1 << 40] * 3}, "limit"),
        (3, {"codecs": [BYTES, {"name": "numcodecs.bz2"}]}, "codec 'numcodecs.bz2'"),
        (3, {"codecs": [{"name": "numcodecs.bitround"}, BYTES]}, "codec 'numcodecs.bitround'"),
        (3, {"chunk_grid": {"name": "rectilinear"}}, "chunk grid 'rectilinear'"),
        (3, {"storage_transformers": [{"name": "manifest"}]}, "'manifest'"),
        (3, {"offset": {"must_understand": True}}, "extension 'offset'"),
        (3, {"fill_value": "much"}, "fill_value"),
        (3, {"zarr_format": 4}, "zarr_format is 4"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(headrace, version, changes, words):
    zarr.create_array("in.zarr", data=VOLUME, zarr_format=version)
    edit(f"in.zarr/{'zarr.json' if version == 3 else '.zarray'}", **changes)
    assert words in headrace.error("stats", "in.zarr")


def test_optional_extensions_and_fill_values_in_bits_are_read(headrace):
    zarr.create_array("in.zarr", shape=(3,), dtype="f4", attributes={"worst": float("nan")})
    edit("in.zarr/zarr.json", fill_value="0x3fc00000", extra={"must_understand": False})
    assert_same(headrace.array("copy", "in.zarr"), np.float32([1.5] * 3))


@pytest.mark.parametrize("shards", [None, (6, 40, 50)])
@pytest.mark.parametrize("compressors", [None, "auto"])
def test_a_damaged_file_is_an_error_and_no_fill_value(headrace, shards, compressors):
    zarr.create_array(
        "in.zarr", data=VOLUME, chunks=(2, 40, 50), shards=shards, compressors=compressors
    )
    chunk = Path("in.zarr/c/1/0/0")
    whole = chunk.read_bytes()
    for length in (len(whole) - 9, 0):
        chunk.write_bytes(whole[:length])
        message = headrace.error("stats", "in.zarr")
        assert "c/1/0/0" in message or "storage chunk at (2, 0, 0)" in message
    chunk.unlink()
    chunk.symlink_to("not yet fetched")
    assert "leads nowhere" in headrace.error("stats", "in.zarr")


def test_no_path_in_the_metadata_leads_outside_the_store(headrace):
    zarr.create_array("secret.zarr", data=np.arange(3), dimension_names=["../secret.zarr"])
    group = zarr.create_group("in.zarr")
    attributes = {"coordinates": f"../secret.zarr {Path('secret.zarr').resolve()}"}
    group.create_array(
        "x", data=np.ones(3), dimension_names=["../secret.zarr"], attributes=attributes
    )
    headrace("copy", "in.zarr", "-o", "out.zarr::x")
    assert [name for name, _ in zarr.open_group("out.zarr").arrays()] == ["x"]
    for path in ("../secret.zarr", str(Path("secret.zarr").resolve())):
        group.attrs["ome"] = {"multiscales": [{"datasets": [{"path": path}]}]}
        assert "no path within the store" in headrace.error("stats", "in.zarr")
