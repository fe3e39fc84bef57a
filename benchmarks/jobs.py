"""The everyday jobs, and how each one's result is checked against NumPy and SciPy."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from kinds import Array, Data
from scipy import ndimage

Check = Callable[[Data, Any, Path], None]
"""It is given the input, what the job has printed, and its output."""

CORNER = 4
MARGIN = 12


@dataclass(frozen=True)
class Job:
    words: str
    check: Check

    @property
    def writes(self) -> bool:
        return not self.words.startswith(("stats", "histogram"))


def _times_each_plane(data: Data) -> Array:
    return np.bincount(np.arange(data.kind.shape[0]) % data.kind.period)


def _stats(data: Data, printed: Any, _: Path) -> None:
    found = [float(printed[name]) for name in ("min", "max", "mean")]
    np.testing.assert_allclose(found, data.summary, rtol=1e-9, atol=1e-12)


def _median(data: Data, printed: Any, _: Path) -> None:
    (median,) = printed["percentiles"]
    shares = (data.period <= median).mean(axis=(1, 2))
    np.testing.assert_allclose(np.average(shares, weights=_times_each_plane(data)), 0.5, atol=1e-6)


def _histogram(data: Data, printed: Any, _: Path) -> None:
    counts = [np.histogram(plane, 100, (0, 10000))[0] for plane in data.period]
    np.testing.assert_array_equal(printed["counts"], _times_each_plane(data) @ counts)


def _beam(expected_of: Callable[[Array], Array], rtol: float = 1e-5) -> Check:
    """Compares a corner of every plane, which crosses each seam between chunks along that axis."""

    def check(data: Data, _: Any, output: Path) -> None:
        expected = expected_of(data[np.s_[:, : CORNER + MARGIN, : CORNER + MARGIN]])
        with h5py.File(output) as file:
            found = file["data"][..., :CORNER, :CORNER]
        np.testing.assert_allclose(found, expected[..., :CORNER, :CORNER], rtol, atol=1e-6)

    return check


def _copied(data: Data, _: Any, output: Path) -> None:
    with h5py.File(output) as file:
        for plane in (0, data.kind.shape[0] // 2, data.kind.shape[0] - 1):
            np.testing.assert_array_equal(
                file["data"][plane], data.period[plane % data.kind.period]
            )


def _plane_means(data: Data, _: Any, output: Path) -> None:
    means = data.period.mean(axis=(1, 2), dtype=np.float64)
    with h5py.File(output) as file:
        np.testing.assert_allclose(file["data"][:], np.resize(means, data.kind.shape[0]), 1e-6)


def _rescaled(data: Data, _: Any, output: Path) -> None:
    low, high = np.percentile(data.period[:, ::3, ::3], (1, 99))
    with h5py.File(output) as file:
        found = file["data"][0]
    expected = np.clip((data.period[0] - low) / (high - low), 0, 1) * 255
    np.testing.assert_allclose(found, expected, atol=2)


def _along_frames(op: str) -> Job:
    function = getattr(np, op)
    return Job(f"reduce --op {op} --axis 0", _beam(lambda x: function(x.astype("f8"), axis=0)))


def _bin(*factor: int) -> Job:
    def binned(x: Array) -> Array:
        whole = x[tuple(slice(n // f * f) for n, f in zip(x.shape, factor, strict=True))]
        blocks = [m for n, f in zip(x.shape, factor, strict=True) for m in (n // f, f)]
        return np.asarray(whole.reshape(blocks).mean(axis=(1, 3, 5), dtype=np.float64))

    return Job(f"bin --factor {','.join(map(str, factor))}", _beam(binned))


def _filter(step: str, option: str, *sizes: int) -> Job:
    function = getattr(ndimage, f"{step}_filter")
    words = f"{step} --{option} {','.join(map(str, sizes))}"
    return Job(words, _beam(lambda x: function(x.astype("f8"), sizes)))


def _copy(method: str) -> Job:
    return Job(f"copy --compress {method}", _copied)


STATS = Job("stats", _stats)
RESCALE = Job("rescale --percentiles 1,99 --dtype uint8", _rescaled)
CUMSUM = Job("cumsum --axis 0", _beam(lambda x: np.cumsum(x, axis=0, dtype="f8")))

JOBS: dict[str, dict[str, list[Job]]] = {
    "projections": {
        "contiguous": [
            STATS,
            Job("histogram --bins 100 --range=0,10000", _histogram),
            *map(_copy, ("none", "gzip", "zstd", "bitshuffle-lz4")),
            _filter("median", "size", 1, 3, 3),
            _filter("median", "size", 1, 15, 15),
        ],
        "shuffle + gzip": [STATS, _along_frames("mean"), _bin(4, 1, 1), RESCALE],
        "shuffle + zstd": [STATS],
        "shuffle + LZ4": [STATS],
        "Blosc's LZ4": [STATS],
        "Blosc's zstd": [STATS],
    },
    "weather": {
        "contiguous": [STATS, _copy("gzip")],
        "shuffle + gzip 1": [
            STATS,
            _along_frames("std"),
            Job("reduce --op mean --axis 1,2", _plane_means),
            _filter("uniform", "size", 31, 1, 1),
            CUMSUM,
        ],
        "shuffle + zstd": [STATS],
        "Blosc's LZ4": [STATS],
    },
    "tissue": {
        "contiguous": [STATS, _copy("gzip")],
        "gzip": [STATS, _bin(2, 2, 2), _along_frames("max"), _filter("median", "size", 3, 3, 3)],
    },
    "simulation": {
        "contiguous": [STATS, _filter("median", "size", 7, 7, 7)],
        "gzip": [STATS, _filter("gaussian", "sigma", 2, 2, 2)],
    },
    "segmentation": {
        "contiguous": [STATS],
        "gzip": [STATS, _copy("gzip")],
    },
    "counts": {
        "contiguous": [STATS, _copy("bitshuffle-lz4")],
        "bitshuffle-LZ4": [STATS, _along_frames("sum"), _bin(8, 1, 1), _copy("gzip")],
    },
    "volume": {
        "contiguous": [
            STATS,
            Job("stats --percentiles 50", _median),
            RESCALE,
            _filter("median", "size", 5, 5, 5),
        ],
    },
}
