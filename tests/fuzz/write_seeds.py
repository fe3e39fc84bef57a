"""Seeds the codecs' fuzzers with sound streams, which random bytes would rarely become.

It takes the folder of the corpora. Each seed begins with the bytes that its target takes first.
"""

import io
import sys
import zlib
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

BYTES = 8192
# Each has its place in the list of filters in codecs.cpp.
FILTERS = {
    "gzip": (0, {"compression": "gzip"}),
    "blosc-lz4": (5, hdf5plugin.Blosc("lz4")),
    "blosc-zlib": (5, hdf5plugin.Blosc("zlib")),
    "blosc-zstd": (5, hdf5plugin.Blosc("zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE)),
    "lz4": (6, hdf5plugin.LZ4()),
    "zstd": (7, hdf5plugin.Zstd()),
    "zstd-19": (7, hdf5plugin.Zstd(19)),
    "bitshuffle-lz4": (8, hdf5plugin.Bitshuffle()),
}
LZ4_HEADER_BYTES = 16


def stored(values, options):
    with h5py.File(io.BytesIO(), "w") as file:
        dataset = file.create_dataset("data", data=values, chunks=values.shape, **options)
        return dataset.id.read_direct_chunk((0,))[1]


def seeds_of(values):
    count = (values.size - 1).to_bytes(2, "little")
    for name, (place, options) in FILTERS.items():
        yield "codecs", name, b"\1" + count + bytes(8) + bytes([place, 0]) + stored(values, options)
    size = (BYTES - 1).to_bytes(2, "big")
    lz4 = stored(values, hdf5plugin.LZ4())[LZ4_HEADER_BYTES:]
    yield "device_codecs", "lz4", b"\2" + size + lz4
    for strategy in (zlib.Z_DEFAULT_STRATEGY, zlib.Z_FIXED):
        encoder = zlib.compressobj(strategy=strategy)
        stream = encoder.compress(values) + encoder.flush()
        yield "device_codecs", f"zlib-{strategy}", b"\4" + size + stream


random = np.random.default_rng(0)
kinds = {"counts": random.poisson(2, BYTES // 2), "runs": random.integers(0, 9, 128).repeat(32)}
for kind, values in kinds.items():
    for target, name, seed in seeds_of(values.astype("u2")):
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{kind}-{name}").write_bytes(seed)
