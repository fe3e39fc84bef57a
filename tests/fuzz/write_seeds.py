"""Seeds the fuzzers of codecs and formats with sound input, which random bytes would rarely become.

It takes the folder of the corpora. Each seed begins with the bytes that its target takes first.
"""

import io
import sys
import tempfile
import zlib
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import tifffile
import xarray as xr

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
    yield "device_codecs", "to-zstd", b"\7" + size + bytes(values)
    for strategy in (zlib.Z_DEFAULT_STRATEGY, zlib.Z_FIXED):
        encoder = zlib.compressobj(strategy=strategy)
        stream = encoder.compress(values) + encoder.flush()
        yield "device_codecs", f"zlib-{strategy}", b"\4" + size + stream


def tiff_seeds(values):
    stack = values[:384].reshape(2, 2, 8, 12)
    for name, options in {
        "shaped": {"compression": "zlib", "rowsperstrip": 3},
        "imagej": {
            "imagej": True,
            "truncate": True,
            "resolution": (2, 2),
            "metadata": {"unit": "um"},
        },
        "ome": {"ome": True, "tile": (16, 16), "compression": "zstd"},
        "plain": {"metadata": None, "compression": "lzw", "predictor": True, "bigtiff": True},
        "packed": {"bitspersample": 12, "byteorder": ">"},
    }.items():
        tifffile.imwrite(file := io.BytesIO(), stack, photometric="minisblack", **options)
        yield "tiff", name, file.getvalue()


def zarr_seeds(values):
    image = {
        "axes": [{"name": "x", "unit": "nm"}, {"name": "y"}],
        "datasets": [
            {
                "path": "a",
                "coordinateTransformations": [
                    {"type": "scale", "scale": [2, 3]},
                    {"type": "translation", "translation": [1, 0]},
                ],
            }
        ],
    }
    files = {
        2: ".zgroup .zattrs a/.zarray a/.zattrs a/0.0 x/.zarray x/.zattrs x/0",
        3: "zarr.json - a/zarr.json - a/c/0/0 x/zarr.json - x/c/0",
    }
    for name, version, labels, encoding, attributes in [
        (
            "packed",
            2,
            np.array(["p", "q"], object),
            {"scale_factor": 2, "_FillValue": 7, "dtype": "u2"},
            {},
        ),
        ("shards", 3, ["p", "q"], {"chunks": (1, 4), "shards": (2, 8)}, {}),
        ("image", 3, [0.5, 1], {"compressors": None}, {"ome": {"multiscales": [image]}}),
    ]:
        dataset = xr.Dataset(
            {"a": (("x", "y"), values[:16].reshape(2, 8) * 2.0)}, {"x": labels}, attributes
        )
        with tempfile.TemporaryDirectory() as store:
            dataset.to_zarr(
                store, mode="w", zarr_format=version, consolidated=False, encoding={"a": encoding}
            )
            paths = [Path(store, file) for file in files[version].split()]
            contents = [path.read_bytes() if path.exists() else b"" for path in paths]
        yield "zarr", name, str(version).encode() + b"\n----\n".join(contents)


random = np.random.default_rng(0)
kinds = {"counts": random.poisson(2, BYTES // 2), "runs": random.integers(0, 9, 128).repeat(32)}
for kind, numbers in kinds.items():
    for seeds in (seeds_of, tiff_seeds, zarr_seeds):
        for target, name, seed in seeds(numbers.astype("u2")):
            folder = Path(sys.argv[1], target)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{kind}-{name}").write_bytes(seed)
