"""Each step on the CPU beside SciPy or NumPy, from a cached .npy file to another."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.fft
from command import Command
from scipy import ndimage
from table import compare

SHAPE = (131, 360, 363)


@dataclass
class CpuSteps:
    command: Command

    def against_scipy(self) -> None:
        """each step on the CPU's cores, beside SciPy or NumPy with all that they use of them"""
        random = np.random.default_rng(0)
        volume = random.random(SHAPE, "f4")
        mask = ndimage.uniform_filter(volume, 5) > 0.52
        rings = np.hypot(*np.ogrid[-180:180, -181:182]).astype("i4")
        others = {
            "rings": rings,
            "months": np.arange(SHAPE[0]) % 12,
            "area": random.random((SHAPE[1], 1)),
            "kernel": random.random((5, 5, 5), "f4"),
            "cross": ndimage.generate_binary_structure(3, 1),
        }
        for name, values in others.items():
            np.save(self.command.folder / f"{name}.npy", values)
        turn = np.array([[0.95, 0, -0.3], [0, 1, 0.1], [0.3, 0, 0.95]])
        index = np.arange(rings.max() + 1)

        of_volume: dict[str, Callable[[Any], Any]] = {
            "sort": lambda x: np.sort(x, None),
            "cumsum --axis 0": lambda x: np.cumsum(x, 0),
            "calc sqrt(x)*2+x": lambda x: np.sqrt(x) * 2 + x,
            "gaussian --sigma 2": lambda x: ndimage.gaussian_filter(x, 2),
            "maximum --size 5": lambda x: ndimage.maximum_filter(x, 5),
            "uniform --size 31": lambda x: ndimage.uniform_filter(x, 31),
            "minimum --footprint cross.npy": lambda x: ndimage.minimum_filter(
                x, footprint=others["cross"]
            ),
            "rank --size 1,3,3 --rank 2": lambda x: ndimage.rank_filter(x, 2, (1, 3, 3)),
            "convolve --kernel kernel.npy": lambda x: ndimage.convolve(x, others["kernel"]),
            "fft --real": lambda x: scipy.fft.rfftn(x, workers=len(os.sched_getaffinity(0))),
            "fft --axes 1": lambda x: scipy.fft.fft(
                x, axis=1, workers=len(os.sched_getaffinity(0))
            ),
            f"affine --matrix {','.join(map(str, turn.flat))}": lambda x: ndimage.affine_transform(
                x, turn, order=1
            ),
            "zoom --factor 0.7 --order 3": lambda x: ndimage.zoom(x, 0.7, mode="mirror"),
            "reduce --op mean --axis 0": lambda x: np.nanmean(x, 0),
            "reduce --op argmax --axis 2": lambda x: np.nanargmax(x, 2),
            "reduce --op percentile --q 90 --axis 0": lambda x: np.percentile(x, 90, 0),
            "reduce --op mean --by rings.npy": lambda x: [
                ndimage.mean(frame, rings, index) for frame in x
            ],
            "reduce --op mean --by months.npy --axis 0": lambda x: [
                np.nanmean(x[i::12], 0) for i in range(12)
            ],
            "reduce --op sum --weights area.npy --axis 1,2": lambda x: np.nansum(
                x * others["area"], (1, 2)
            ),
        }
        for words, peer in of_volume.items():
            self._compare(words, volume, peer)
        self._compare("label", mask, lambda x: ndimage.label(x)[0])
        self._compare("distance", mask, ndimage.distance_transform_edt)

    def _compare(self, words: str, values: Any, peer: Callable[[Any], Any]) -> None:
        folder = self.command.folder
        source, ours, theirs = (folder / f"{name}.npy" for name in ("source", "ours", "theirs"))
        np.save(source, values)
        step, *options = (folder / word if ".npy" in word else word for word in words.split())
        command = replace(self.command, bytes=values.nbytes, devices="cpu")
        job = [step, source, *options, "-o", ours]
        row = command.time(job, lambda: ours.unlink(missing_ok=True), name=words[:40], budget=False)

        other = command.time_other(
            "NumPy or SciPy",
            lambda: np.save(theirs, peer(np.load(source))),
            lambda: theirs.unlink(missing_ok=True),
        )
        compare(row, other, 1)
        expected = np.load(theirs)
        # A transform spreads the rounding of its largest term, the sum, over the others.
        tolerance = 1e-4 * np.abs(expected).mean() + 1e-7 * np.abs(expected).max()
        np.testing.assert_allclose(np.load(ours), expected, 1e-4, tolerance)
        theirs.unlink()
