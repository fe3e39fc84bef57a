"""What people run instead: h5py and Dask with CuPy, or with SciPy where there is no GPU."""

import contextlib
import functools
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import dask.array
import h5py
import hdf5plugin
import numpy as np

SIGMA = 2
RADIUS = 4 * SIGMA
SLAB_BYTES = 1 << 30
DASK_CHUNK_BYTES = 1 << 29
SLOT_BYTES = 4 << 20

Summary = tuple[float, float, float]
"""The minimum, the maximum and the sum."""


class Peers:
    def __init__(self, gpu: bool) -> None:
        self.gpu = gpu
        self.library = "CuPy" if gpu else "SciPy"
        if gpu:
            import cupy
            import cupyx
            import cupyx.scipy.ndimage

            self.xp: Any = cupy
            self.ndimage: Any = cupyx.scipy.ndimage
            self.empty_host: Any = cupyx.empty_pinned
        else:
            import scipy.ndimage

            self.xp, self.ndimage, self.empty_host = np, scipy.ndimage, np.empty

    def release(self) -> None:
        """Gives back the memory that CuPy's pools hold."""
        if self.gpu:
            self.xp.get_default_memory_pool().free_all_blocks()
            self.xp.get_default_pinned_memory_pool().free_all_blocks()

    def stats_in_a_loop(self, source: Path) -> Summary:
        with h5py.File(source) as file:
            data = file["data"]
            planes = planes_in(data, SLAB_BYTES)
            slab = self.empty_host((planes, *data.shape[1:]), data.dtype)
            parts = []
            for first in range(0, len(data), planes):
                part = slab[: len(data) - first]
                data.read_direct(part, np.s_[first : first + len(part)])
                parts.append(self._summary(part))
        return merged(parts)

    def stats_with_dask(self, source: Path) -> Summary:
        with h5py.File(source) as file:
            blocks = self._dask_array(file["data"]).to_delayed().ravel()
            return merged(dask.compute(*map(dask.delayed(self._summary), blocks)))

    def stats_by_hand(self, source: Path) -> Summary:
        """An expert's version: threads that `preadv` into pinned slots, on a stream each."""
        with h5py.File(source) as file:
            begin = file["data"].id.get_offset()
            end = begin + file["data"].nbytes
        threads = len(os.sched_getaffinity(0))
        slots_per_block = 16

        def read_share(descriptor: int, thread: int) -> list[Summary]:
            items = SLOT_BYTES // 4
            slots = self.empty_host((2, items), np.float32)
            block = self.xp.empty(slots_per_block * items, np.float32)
            offsets = range(begin + thread * SLOT_BYTES, end, threads * SLOT_BYTES)
            parts, filled = [], 0
            with self._own_stream() as stream:
                for turn, offset in enumerate(offsets):
                    slot = slots[turn % 2, : (end - offset) // 4]
                    os.preadv(descriptor, [slot], offset)
                    target = block[filled : filled + len(slot)]
                    if stream is None:
                        target[:] = slot
                    else:
                        # The other slot's copy ran during this read, and it is filled next.
                        stream.synchronize()
                        target.set(slot, stream)
                    filled += len(slot)
                    if filled == len(block) or offset == offsets[-1]:
                        parts.append(self._summary(block[:filled]))
                        filled = 0
            return parts

        with source.open("rb") as raw, ThreadPoolExecutor(threads) as pool:
            shares = pool.map(functools.partial(read_share, raw.fileno()), range(threads))
            return merged([part for share in shares for part in share])

    def gzip_stats_by_hand(self, source: Path) -> Summary:
        """An expert's version: threads that inflate whole planes, and unshuffle on the device."""
        with h5py.File(source) as file:
            data = file["data"]
            rows, columns = (range(0, data.shape[axis], data.chunks[axis]) for axis in (1, 2))

            def summary_of(plane: int) -> Summary:
                stored = [
                    data.id.read_direct_chunk((plane, y, x))[1] for y in rows for x in columns
                ]
                inflated = np.frombuffer(b"".join(map(zlib.decompress, stored)), np.uint8)
                with self._own_stream():
                    halves = self.xp.asarray(inflated).reshape(len(stored), 2, -1)
                    return self._summary(halves[:, 0] | halves[:, 1].astype(np.uint16) << 8)

            with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
                return merged(pool.map(summary_of, range(len(data))))

    def gaussian_in_a_loop(self, source: Path, destination: Path) -> None:
        with h5py.File(source) as file, h5py.File(destination, "w") as new_file:
            data = file["data"]
            result = new_file.create_dataset("data", data.shape, data.dtype)
            planes = planes_in(data, SLAB_BYTES)
            slab = self.empty_host((planes + 2 * RADIUS, *data.shape[1:]), data.dtype)
            for first in range(0, len(data), planes):
                last = min(first + planes, len(data))
                low, high = max(first - RADIUS, 0), min(last + RADIUS, len(data))
                data.read_direct(slab[: high - low], np.s_[low:high])
                smooth = self._smooth(slab[: high - low])[first - low : last - low]
                on_host = smooth.get(out=slab[: last - first])
                result.write_direct(on_host, dest_sel=np.s_[first:last])

    def gaussian_with_dask(self, source: Path, destination: Path) -> None:
        def smooth(block: Any) -> Any:
            return self._smooth(block).get() if self.gpu else self._smooth(block)

        with h5py.File(source) as file, h5py.File(destination, "w") as new_file:
            data = file["data"]
            result = self._dask_array(data).map_overlap(
                smooth, depth={0: RADIUS}, boundary="none", meta=np.empty((0, 0, 0), data.dtype)
            )
            result.store(new_file.create_dataset("data", data.shape, data.dtype))

    def _own_stream(self) -> Any:
        return self.xp.cuda.Stream(non_blocking=True) if self.gpu else contextlib.nullcontext()

    def _dask_array(self, data: Any) -> Any:
        return dask.array.from_array(data, chunks=(planes_in(data, DASK_CHUNK_BYTES), -1, -1))

    def _summary(self, block: Any) -> Summary:
        values = self.xp.asarray(block)
        return float(values.min()), float(values.max()), float(values.sum(dtype=np.float64))

    def _smooth(self, block: Any) -> Any:
        return self.ndimage.gaussian_filter(self.xp.asarray(block), SIGMA)


def rechunk_with_dask(source: Path, destination: Path) -> None:
    with h5py.File(source) as file, h5py.File(destination, "w") as new_file:
        data = file["data"]
        sinogram = (len(data), 1, data.shape[2])
        result = new_file.create_dataset(
            "data", data.shape, data.dtype, chunks=sinogram, shuffle=True, **hdf5plugin.Zstd(1)
        )
        dask.array.from_array(data, chunks=("auto", -1, -1)).rechunk((-1, "auto", -1)).store(result)


def planes_in(data: Any, limit: int) -> int:
    return max(min(int(len(data) * limit // data.nbytes), len(data)), RADIUS)


def merged(parts: Any) -> Summary:
    lows, highs, sums = zip(*parts, strict=True)
    return min(lows), max(highs), sum(sums)
