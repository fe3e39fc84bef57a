"""Results are checked against NumPy and SciPy on the CPU, whoever computed them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from command import Command
from peers import RADIUS, SIGMA, Summary, merged
from scipy import ndimage
from table import Row

SLAB_ELEMENTS = 1 << 24

Slab = tuple[slice, ...]


def slabs_of(path: Path) -> list[Slab]:
    """Across the first axis, or the second if that cuts fewer storage chunks."""
    with h5py.File(path) as file:
        shape, chunks = file["data"].shape, file["data"].chunks
    axis = 1 if chunks and chunks[0] > 1 else 0
    step = max(SLAB_ELEMENTS * shape[axis] // math.prod(shape), 1)
    return [(slice(None),) * axis + (slice(i, i + step),) for i in range(0, shape[axis], step)]


def read(path: Path, slab: Slab) -> Any:
    with h5py.File(path) as file:
        return file["data"][slab]


def summarise(path: Path, slab: Slab) -> Summary:
    values = read(path, slab)
    return float(values.min()), float(values.max()), float(values.sum(dtype=np.float64))


def compare_slab(found: Path, expected: Path, slab: Slab, tolerance: float) -> None:
    ours, theirs = read(found, slab), read(expected, slab)
    if not np.array_equal(ours, theirs):
        np.testing.assert_allclose(ours, theirs, tolerance)


@dataclass
class Reader:
    """Reads whole files with h5py, in processes, since it has one lock for all threads."""

    pool: Pool

    def summary(self, path: Path) -> Summary:
        return merged(self.pool.starmap(summarise, [(path, slab) for slab in slabs_of(path)]))

    def check_equal(self, found: Path, expected: Path, tolerance: float = 0) -> None:
        with h5py.File(found) as file, h5py.File(expected) as other:
            np.testing.assert_equal(file["data"].shape, other["data"].shape)
        tasks = [(found, expected, slab, tolerance) for slab in slabs_of(found)]
        self.pool.starmap(compare_slab, tasks)


class Checks:
    def __init__(self, reader: Reader, source: Path) -> None:
        self.reader = reader
        self.source = source
        self.expected = reader.summary(source)

    def stats(self, found: Summary) -> None:
        np.testing.assert_allclose(found, self.expected, rtol=1e-10)

    def printed_stats(self, found: Any) -> None:
        self.stats((found["min"], found["max"], found["sum"]))

    def time_peer(self, command: Command, name: str, stats: Callable[[Path], Summary]) -> Row:
        return command.time_other(name, lambda: self.stats(stats(self.source)))

    def gaussian(self, destination: Path) -> None:
        """Compares a beam along each axis, which crosses every seam between chunks there.

        Reflection keeps the sum, so that tells whether anything was missed elsewhere.
        """
        with h5py.File(self.source) as file, h5py.File(destination) as result:
            for axis in range(3):
                beam = tuple(slice(None if other == axis else 4) for other in range(3))
                wider = tuple(slice(None if other == axis else 4 + RADIUS) for other in range(3))
                expected = ndimage.gaussian_filter(file["data"][wider], SIGMA)[beam]
                np.testing.assert_allclose(result["data"][beam], expected, rtol=1e-5)
        total = self.reader.summary(destination)[2]
        np.testing.assert_allclose(total, self.expected[2], rtol=1e-6)
