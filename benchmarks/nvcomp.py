"""NVIDIA's nvCOMP 6 as a peer: it decodes storage chunks that are on the GPU already."""

import ctypes
import importlib.metadata
import time
from typing import Any

import cupy
import numpy as np
from kinds import Data

BATCH_BYTES = 2 << 30


class _Options(ctypes.Structure):
    """Zeros are the defaults of every format."""

    _fields_ = (("words", ctypes.c_uint64 * 8),)


def _call(name: str, *arguments: Any) -> None:
    package = importlib.metadata.distribution(f"nvidia-libnvcomp-cu{_cuda_version()}")
    library = ctypes.CDLL(str(package.locate_file("nvidia/libnvcomp/lib64/libnvcomp.so.6")))
    words = [
        ctypes.c_size_t(each.data.ptr if isinstance(each, cupy.ndarray) else each)
        if isinstance(each, int | cupy.ndarray)
        else each
        for each in arguments
    ]
    if status := getattr(library, f"nvcompBatched{name}")(*words):
        raise RuntimeError(f"nvCOMP's {name} failed with {status}")


def _cuda_version() -> int:
    return int(cupy.cuda.runtime.runtimeGetVersion()) // 1000


def decoding_rate(data: Data, storage: str) -> float | None:
    """Returns GB/s, without reading, uploading, checksums or unshuffling, for gzip and zstd."""
    if "gzip" not in storage and storage != "shuffle + zstd":
        return None
    # It takes a bare deflate stream, without zlib's header and checksum.
    codec, bare = ("Deflate", slice(2, -4)) if "gzip" in storage else ("Zstd", slice(None))
    streams = [stored[bare] for _, _, stored in data.encoded(storage)]
    plain = int(np.prod(data.kind.storage_chunk)) * np.dtype(data.kind.dtype).itemsize
    count = BATCH_BYTES // plain
    padded = [stream + bytes(-len(stream) % 16) for stream in streams]
    encoded = cupy.asarray(np.frombuffer(b"".join(padded), np.uint8))
    starts = np.resize(np.cumsum([0, *map(len, padded[:-1])]), count)
    pitch = -(-plain // 16) * 16
    decoded = cupy.empty((count, pitch), np.uint8)
    inputs = cupy.asarray(encoded.data.ptr + starts)
    sizes = cupy.asarray(np.resize([len(stream) for stream in streams], count))
    outputs = decoded.data.ptr + pitch * cupy.arange(count)
    room, made = cupy.full(count, plain), cupy.zeros(count, np.int64)
    statuses = cupy.zeros(count, np.int32)

    needed = ctypes.c_size_t()
    sizing = (count, plain, _Options(), ctypes.byref(needed), count * plain, 0)
    _call(f"{codec}DecompressGetTempSize", *sizing)
    scratch = cupy.empty(needed.value, np.uint8)
    batch = (inputs, sizes, room, made, count, scratch, needed.value, outputs)
    seconds = []
    for _ in range(2):
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        _call(f"{codec}DecompressAsync", *batch, _Options(), statuses, 0)
        cupy.cuda.Device().synchronize()
        seconds.append(time.perf_counter() - start)
    np.testing.assert_array_equal(made.get(), plain)
    return float(count * plain / min(seconds) / 1e9)
