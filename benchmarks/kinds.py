"""Synthetic arrays that compress as instruments' data does, stored by h5py and hdf5plugin."""

import io
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Index = tuple[slice, ...]
Values = Callable[[np.random.Generator, Array, Array, Array], Array]

STORAGES: dict[str, dict[str, Any]] = {
    "contiguous": {},
    "gzip": {"compression": "gzip"},
    "shuffle + gzip": {"compression": "gzip", "shuffle": True},
    "shuffle + gzip 1": {"compression": "gzip", "compression_opts": 1, "shuffle": True},
    "shuffle + zstd": {**hdf5plugin.Zstd(), "shuffle": True},
    "shuffle + LZ4": {**hdf5plugin.LZ4(), "shuffle": True},
    "Blosc's LZ4": {**hdf5plugin.Blosc("lz4")},
    "Blosc's zstd": {**hdf5plugin.Blosc("zstd", 3)},
    "bitshuffle-LZ4": {**hdf5plugin.Bitshuffle()},
}


def _waves(z: Array, y: Array, x: Array, length: float) -> Array:
    """A smooth field between -1 and 1, with features of several sizes."""
    field = np.zeros((z.size, y.size, x.size), np.float32)
    for number, weight in enumerate((0.55, 0.27, 0.12, 0.06)):
        pace = 2.3**number / length
        across = np.sin(pace * y + 1.7 * np.sin(0.6 * pace * x + number) + 0.05 * z, dtype="f4")
        field += weight * across * np.cos(pace * (x + 0.3 * z) + number, dtype="f4")
    return field


def _projections(random: np.random.Generator, z: Array, y: Array, x: Array) -> Array:
    return random.poisson(5000 + 3500 * _waves(z, y, x, 200))


def _weather(random: np.random.Generator, z: Array, y: Array, x: Array) -> Array:
    field = 280 + 25 * _waves(z, y, x, 90)
    return np.round((field + random.normal(0, 0.1, field.shape)) * 256) / 256


def _tissue(random: np.random.Generator, z: Array, y: Array, x: Array) -> Array:
    field = 128 + 60 * _waves(z, y, x, 25)
    return np.clip(field + random.normal(0, 28, field.shape), 0, 255)


def _simulation(_: np.random.Generator, z: Array, y: Array, x: Array) -> Array:
    return _waves(z, y, x, 40)


def _segmentation(_: np.random.Generator, z: Array, y: Array, x: Array) -> Array:
    """Cells with wavy walls, each with a label of 40 bits."""
    bend = 9 * _waves(z, y, x, 9)
    cells = [((c + s * bend + 99) // 33).astype(np.uint64) for c, s in ((z, 1), (y, -1), (x, 1.4))]
    return (cells[0] * 1000003 + cells[1] * 1009 + cells[2]) * np.uint64(2654435761) % 2**40


def _counts(random: np.random.Generator, z: Array, y: Array, x: Array) -> Array:
    rings = 1 + 0.8 * np.cos(np.hypot(y - 1081, x - 1034) / 25)
    return random.poisson(np.broadcast_to(0.28 * rings, (z.size, y.size, x.size)))


@dataclass(frozen=True)
class Kind:
    name: str
    dtype: str
    shape: tuple[int, int, int]
    storage_chunk: tuple[int, int, int]
    period: int
    """The planes repeat after so many, which makes the files quick to write."""
    values: Values

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


KINDS = {
    kind.name: kind
    for kind in (
        Kind("projections", "u2", (1031, 1448, 1447), (1, 1448, 1447), 32, _projections),
        Kind("weather", "f4", (1041, 721, 1441), (1, 721, 1441), 32, _weather),
        Kind("tissue", "u1", (1103, 1901, 2050), (64, 64, 64), 64, _tissue),
        # This storage chunk is h5py's own choice for the shape.
        Kind("simulation", "f4", (1031, 1021, 1027), (33, 32, 65), 33, _simulation),
        Kind("segmentation", "u8", (819, 811, 813), (64, 64, 64), 64, _segmentation),
        Kind("counts", "u4", (241, 2162, 2068), (1, 2162, 2068), 16, _counts),
        Kind("volume", "f8", (819, 811, 813), (32, 64, 64), 32, _simulation),
    )
}


def _rows(kind: Kind) -> Iterator[Index]:
    """The rows of storage chunks in one period."""
    depth, height, _ = kind.storage_chunk
    for z, y in itertools.product(range(0, kind.period, depth), range(0, kind.shape[1], height)):
        yield np.s_[z : z + depth, y : min(y + height, kind.shape[1]), 0 : kind.shape[2]]


def _generate(kind: Kind, row: Index) -> Array:
    random = np.random.default_rng([row[0].start, row[1].start])
    z, y, x = (axis.astype(np.float32) for axis in np.ogrid[row])
    return kind.values(random, z, y, x).astype(kind.dtype)


def _encode(kind: Kind, storage: str, values: Array) -> list[tuple[int, bytes]]:
    """Returns each storage chunk of a row as the library stores it, after its mask of filters."""
    shape = (*kind.storage_chunk[:2], kind.shape[2])
    with h5py.File(io.BytesIO(), "w") as file:
        dataset = file.create_dataset(
            "data", shape, kind.dtype, chunks=kind.storage_chunk, **STORAGES[storage]
        )
        dataset[:, : values.shape[1]] = values
        file.flush()
        places = range(0, shape[2], kind.storage_chunk[2])
        return [dataset.id.read_direct_chunk((0, 0, x)) for x in places]


@dataclass
class Data:
    """An array of one kind. Indexing it gives the values that a result is checked against."""

    kind: Kind
    pool: Pool

    @cached_property
    def period(self) -> Array:
        rows = list(_rows(self.kind))
        period = np.empty((self.kind.period, *self.kind.shape[1:]), self.kind.dtype)
        made = self.pool.starmap(_generate, [(self.kind, row) for row in rows])
        for row, values in zip(rows, made, strict=True):
            period[row] = values
        return period

    @cached_property
    def summary(self) -> tuple[float, float, float]:
        """The minimum, the maximum and the mean."""
        means = np.resize(self.period.mean(axis=(1, 2), dtype=np.float64), self.kind.shape[0])
        return float(self.period.min()), float(self.period.max()), float(means.mean())

    def __getitem__(self, index: Index) -> Array:
        planes = np.arange(self.kind.shape[0])[index[0]] % self.kind.period
        return self.period[:, index[1], index[2]][planes]

    def encoded(self, storage: str) -> Iterator[tuple[tuple[int, int, int], int, bytes]]:
        """Yields the origin, the mask and the bytes of each storage chunk in one period."""
        rows = list(_rows(self.kind))
        tasks = [(self.kind, storage, self.period[row]) for row in rows]
        for row, chunks in zip(rows, self.pool.starmap(_encode, tasks), strict=True):
            for number, (mask, stored) in enumerate(chunks):
                yield (
                    (row[0].start, row[1].start, number * self.kind.storage_chunk[2]),
                    mask,
                    stored,
                )

    def write(self, path: Path, storage: str) -> Path:
        kind = self.kind
        chunks = None if storage == "contiguous" else kind.storage_chunk
        encoded = list(self.encoded(storage)) if chunks else []
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset(
                "data", kind.shape, kind.dtype, chunks=chunks, **STORAGES[storage]
            )
            for first in range(0, kind.shape[0], kind.period):
                if not chunks:
                    dataset[first : first + kind.period] = self.period[: kind.shape[0] - first]
                for (z, y, x), mask, stored in encoded:
                    if first + z < kind.shape[0]:
                        dataset.id.write_direct_chunk((first + z, y, x), stored, mask)
        return path
