"""Compressed datasets, between Headrace and h5py with the codecs' own plugins."""

import os
import subprocess
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest

plugins = pytest.importorskip("hdf5plugin")

FILTERS = {
    "gzip": {"compression": "gzip", "shuffle": True},
    "checked gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf"},
    "zstd": plugins.Zstd(),
    "lz4": plugins.LZ4(),
    "lz4 in blocks": plugins.LZ4(nbytes=100),
    "bitshuffle": plugins.Bitshuffle(cname="none"),
    "bitshuffle-lz4": plugins.Bitshuffle(),
    "bitshuffle-lz4 in small blocks": plugins.Bitshuffle(nelems=24),
    "bitshuffle-zstd": plugins.Bitshuffle(cname="zstd"),
    "blosclz": plugins.Blosc(cname="blosclz"),
    "blosc-zstd": plugins.Blosc(cname="zstd", shuffle=plugins.Blosc.BITSHUFFLE),
    "blosc-lz4": plugins.Blosc(cname="lz4"),
    "blosc-lz4hc": plugins.Blosc(cname="lz4hc", shuffle=plugins.Blosc.NOSHUFFLE),
    "blosc-zlib": plugins.Blosc(cname="zlib"),
    "shuffled zstd": {**plugins.Zstd(19), "shuffle": True, "fletcher32": True},
}
ONLY_ON_THE_HOST = {"lzf", "bitshuffle", "blosclz"}
METHODS = ["gzip", "gzip:0", "zstd:1", "lz4", "bitshuffle-lz4"]


def mixed(dtype, shape=(5, 61, 203)):
    """Counts, but for a first plane that cannot be compressed."""
    random = np.random.default_rng(0)
    data = random.poisson(3, shape).astype(dtype)
    if data.dtype != bool:
        data[0] = np.frombuffer(random.bytes(data[0].nbytes), dtype).reshape(shape[1:])
    return data


def dumped(path):
    subprocess.run(
        ["h5dump", "-d", "data", "-b", "LE", "-o", "dump.bin", path],
        env=os.environ | {"HDF5_PLUGIN_PATH": plugins.PLUGIN_PATH},
        capture_output=True,
        check=True,
    )
    return Path("dump.bin").read_bytes()


def assert_same_bits(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype.newbyteorder("="))
    assert found.tobytes() == expected.astype(found.dtype).tobytes()


@pytest.mark.parametrize("dtype", ["u1", ">u2", "f4", "i8"])
@pytest.mark.parametrize("name", FILTERS)
def test_what_h5py_writes_is_read_directly(headrace, save, name, dtype):
    data = mixed(dtype)
    source = save(data, chunks=(1, 45, 199), **FILTERS[name])
    assert headrace.json("info", "in.h5")["datasets"][0]["read_path"] == "direct"
    assert_same_bits(headrace.array("copy", source), data)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "f4", ">i8"])
@pytest.mark.parametrize("name", FILTERS)
def test_a_gpu_decodes_what_h5py_writes(on_a_card, save, name, dtype):
    data = mixed(dtype)
    source = save(data, chunks=(1, 45, 199), **FILTERS[name])
    layout = h5py.VirtualLayout(data.shape, data.dtype)
    layout[...] = h5py.VirtualSource("in.h5", "data", data.shape)
    with h5py.File("all.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    assert_same_bits(on_a_card.array("copy", source, "--decode", "gpu"), data)
    assert_same_bits(on_a_card.array("copy", "all.h5[1:, 3::2]", "--decode", "gpu"), data[1:, 3::2])
    report = on_a_card.json("copy", source, "--decode", "gpu", "-o", "out.npy")
    assert report["busy_seconds"]["decode"] > 0 or name in ONLY_ON_THE_HOST


def encode_on(card, source, destination, method):
    job = ["copy", source, "-o", destination, "--compress", method, "--chunks", "2,45,199"]
    assert card.json(*job, "--plan")["passes"][0]["encodes_on_device"]
    card(*job)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "u8"])
@pytest.mark.parametrize("method", ["gzip", "zstd", "bitshuffle-lz4"])
def test_h5py_and_h5dump_read_what_a_gpu_encodes(on_a_card, save, method, dtype):
    data = mixed(dtype, (5, 90, 398))
    source = save(data)
    encode_on(on_a_card, source, "out.h5", method)
    encode_on(on_a_card, source, "again.h5", method)
    with h5py.File("out.h5") as file, h5py.File("again.h5") as again:
        assert_same_bits(file["data"][()], data)
        for origin in [(0, 0, 0), (2, 45, 199), (4, 45, 0)]:
            first, second = (each["data"].id.read_direct_chunk(origin) for each in (file, again))
            assert first == second
    assert dumped("out.h5") == data.tobytes()
    assert_same_bits(on_a_card.array("copy", "out.h5", "--decode", "gpu"), data)


@pytest.mark.parametrize("method", ["gzip", "zstd"])
def test_netcdf4_reads_what_a_gpu_encodes(on_a_card, save, method):
    netcdf4 = pytest.importorskip("netCDF4")
    data = mixed("i4")
    encode_on(on_a_card, save(data), "out.nc", method)
    with netcdf4.Dataset("out.nc") as file:
        file.set_auto_mask(False)
        assert_same_bits(file["data"][:], data)


@pytest.mark.parametrize(
    "step", ["reduce --op std --axis 0", "cumsum --axis 0", "bin --factor 8,1,1"]
)
def test_ten_times_the_frames_take_no_more_memory(on_a_card, save, step):
    name, *options = step.split()
    peaks = []
    for frames in (800, 8000):
        data = mixed("u2", (frames, 32, 64))
        source = save(data, name=f"n{frames}", chunks=(1, 32, 64), **FILTERS["gzip"])
        job = [name, source, *options, "-o", f"{frames}.h5", "--decode", "gpu"]
        report = on_a_card.json(*job, "--device-memory", "2MiB")
        assert report["busy_seconds"]["decode"] > 0
        assert report["array_bytes"] >= data.nbytes
        assert report["devices"][0]["peak_bytes"] <= 2 << 20
        peaks.append(report["peak_host_bytes"])
    assert peaks[1] <= peaks[0]


def test_decoding_on_a_gpu_needs_one(headrace, save):
    job = ["stats", save(mixed("u2")), "--decode", "gpu", "--devices", "cpu"]
    assert "decoding on a GPU needs one" in headrace.error(*job, status=2)


@pytest.mark.parametrize("name", FILTERS)
def test_codecs_serve_libhdf5_too(headrace, save, name):
    data = mixed("f4")
    save(data, chunks=(1, 45, 199), **FILTERS[name])
    layout = h5py.VirtualLayout((3, data[0].size), data.dtype)
    layout[:] = h5py.VirtualSource("in.h5", "data", data.shape)[::2]
    with h5py.File("reshaped.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    assert headrace.json("info", "reshaped.h5")["datasets"][0]["read_path"] == "H5Dread"
    assert_same_bits(headrace.array("copy", "reshaped.h5"), data[::2].reshape(3, -1))


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "u8"])
@pytest.mark.parametrize("method", METHODS)
def test_h5py_reads_what_is_written(headrace, save, method, dtype):
    data = mixed(dtype)
    source = save(data)
    assert_same_bits(
        headrace.array("copy", source, "--compress", method, "--chunks", "1,45,199"), data
    )
    assert_same_bits(
        headrace.array("copy", source, "--compress", method, "--device-memory", "64KiB"), data
    )


@pytest.mark.parametrize("method", METHODS)
def test_h5dump_reads_what_is_written(headrace, save, method):
    data = mixed("u2")
    headrace("copy", save(data), "-o", "out.h5", "--compress", method)
    assert dumped("out.h5") == data.tobytes()


def test_an_installed_plugin_changes_nothing(headrace, save):
    data = mixed("u2")
    environment = os.environ | {"HDF5_PLUGIN_PATH": plugins.PLUGIN_PATH}
    for method in METHODS:
        headrace(
            "copy",
            save(data, name=method),
            "-o",
            f"out.h5::{method}",
            "--compress",
            method,
            env=environment,
        )
        with h5py.File("out.h5") as file:
            assert_same_bits(file[method][()], data)


def test_default_storage_chunks_are_whole_rows_within_a_mebibyte(headrace):
    headrace(
        "generate",
        "--shape",
        "3,700,1000",
        "--pattern",
        "counts",
        "-o",
        "out.h5",
        "--compress",
        "GZIP",
    )
    with h5py.File("out.h5") as file:
        data = file["data"]
        assert (data.dtype, data.chunks, data.shuffle) == ("u2", (1, 350, 1000), True)
        assert data.id.get_storage_size() < data.nbytes / 2


@pytest.mark.parametrize("data", [np.float32(3), np.zeros((0, 4), "i2")])
def test_scalars_and_empty_arrays_stay_plain(headrace, save, data):
    found = headrace.array("copy", save(data), "--compress", "zstd", "--shards", "2")
    assert_same_bits(found, data)


def test_storage_chunks_larger_than_a_slot_pass_through_halos(on_devices, save):
    data = mixed("u2", (4, 300, 400))
    source = save(data, chunks=(2, 300, 400), **FILTERS["zstd"])
    job = ["gaussian", source, "--sigma", "1"]
    tight = ["--host-memory", "6MiB", "--pinned-memory", "64KiB", "--device-memory", "8MiB"]
    found = on_devices.array(*job, *tight, "--compress", "lz4", "--chunks", "1,200,400")
    assert_same_bits(found, on_devices.array(*job))


@pytest.mark.parametrize("name", FILTERS)
def test_a_storage_chunk_that_is_cut_short_is_named(headrace, save, name):
    source = save(np.arange(4000, dtype="i4") % 9, chunks=(1000,), **FILTERS[name])
    with h5py.File("in.h5", "a") as file:
        _, stored = file["data"].id.read_direct_chunk((2000,))
        file["data"].id.write_direct_chunk((2000,), stored[: len(stored) // 2])
    assert "the storage chunk at (2000,)" in headrace.error("stats", source)


def test_checksums_and_sizes_are_verified(headrace, save):
    checked = save(np.arange(99, dtype="u1"), name="checked", fletcher32=True)
    packed = save(np.arange(99, dtype="u1"), name="packed", compression="gzip")
    with h5py.File("in.h5", "a") as file:
        _, stored = file["checked"].id.read_direct_chunk((0,))
        file["checked"].id.write_direct_chunk((0,), b"\1" + stored[1:])
        file["packed"].id.write_direct_chunk((0,), zlib.compress(bytes(10**5)))
    assert "fletcher32: the checksum does not match" in headrace.error("stats", checked)
    assert "longer than its storage chunk" in headrace.error("stats", packed)


@pytest.mark.parametrize("method", ["gzip", "zstd", "lz4", "bitshuffle-lz4"])
def test_every_reader_finds_a_flipped_bit_in_what_is_written(on_devices, save, method):
    on_devices("copy", save(mixed("u2")[0]), "-o", "out.h5", "--compress", method)
    with h5py.File("out.h5") as file:
        stored = file["data"].id.get_chunk_info(0)
    damaged = bytearray(Path("out.h5").read_bytes())
    damaged[stored.byte_offset + stored.size // 2] ^= 4
    Path("out.h5").write_bytes(damaged)
    assert "the storage chunk at (0, 0)" in on_devices.error("stats", "out.h5")
    with h5py.File("out.h5") as file, pytest.raises(OSError, match="read data"):
        file["data"][()]


@pytest.mark.parametrize("length", [1, 15, 16, 17, 4095, 4097, 300_001])
@pytest.mark.parametrize("value", [0, 255, None])
def test_checksums_of_any_length_are_those_of_libhdf5(headrace, save, length, value):
    noise = np.random.default_rng(length).integers(0, 256, length, "u1")
    data = noise if value is None else np.full(length, value, "u1")
    source = save(data, chunks=(length,), fletcher32=True)
    assert_same_bits(headrace.array("copy", source, "--compress", "lz4"), data)


@pytest.mark.parametrize("options", [[], ["--shards", "2"]])
def test_the_default_storage_chunk_yields_to_the_budget(on_devices, save, options):
    job = ["gaussian", save(mixed("f4", (41, 128, 128))[1:]), "--sigma", "3"]
    tight = ["--device-memory", "4MiB"]
    found = on_devices.array(*job, *tight, "--compress", "zstd", *options)
    assert_same_bits(found, on_devices.array(*job, *tight))
    asked = ["--compress", "zstd", "--chunks", "1,128,128", "-o", "out.h5"]
    assert "would do" in on_devices.error(*job, *tight, *asked)
