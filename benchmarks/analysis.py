"""The benchmarks of objects, transforms and groups, on arrays with odd extents."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import disk
import h5py
import numpy as np
import scipy.fft
from command import Command
from scipy import ndimage
from table import Row, Targets, compare

CORNER = 160
"""The side of the cube at the far end of a result that is checked, and that SciPy is timed on."""


@dataclass
class Analysis:
    command: Command
    targets: Targets

    def __post_init__(self) -> None:
        self.source = self.command.folder / "analysed.h5"
        self.destination = self.command.folder / "out.h5"

    def objects(self) -> None:
        """label, regions and distance of a mask, from file to file"""
        import cc3d

        shape = self._odd_shape(1621, 1627, 1631)
        for kind, steps in [("noise", "calc x<30"), ("blobs", "gaussian --sigma 2 then calc x>51")]:
            command = self._generate(shape, 1, "noise", steps)
            # No component crosses this plane, so the peer's labels are those of the rest.
            first = shape[0] - min(shape[0] // 2, 48)
            with h5py.File(self.source, "r+") as file:
                file["data"][first - 1] = False
                last = file["data"][first:]
            ours = self._to_file(command, f"label of {kind}", "label")
            peer, expected = once(
                "cc3d, in memory", cc3d.connected_components, last, connectivity=6
            )
            compare(ours, peer, self.targets.on_gpu(10))
            found = self._read(np.s_[first:])
            earlier = found[last].min() - 1
            np.testing.assert_array_equal(found[last] - earlier, expected[last])
            assert not found[~last].any()
            print(f"  {found.max()} components")

        command.time(
            ["label", self.source, "then", "regions", "-o", self.destination], name="regions"
        )
        table = self._read(np.s_[earlier:])
        np.testing.assert_array_equal(table["count"], np.bincount(expected.ravel())[1:])

        ours = self._to_file(command, "distance", "distance")
        corner = (slice(-CORNER, None),) * 3
        mask = self._read(corner, self.source)
        peer, expected = once("SciPy, in memory", ndimage.distance_transform_edt, mask)
        compare(ours, peer, self.targets.on_gpu(100))
        inside = (slice(math.ceil(expected.max()), None),) * 3
        np.testing.assert_array_equal(self._read(corner)[inside], expected[inside].astype("f4"))
        self._clean_up()

    def transforms(self) -> None:
        """fft --real, convolve and affine of float32, from file to file"""
        for shape in (self._odd_shape(1024, 1024, 1024), self._odd_shape(1031, 1021, 1027)):
            command = self._generate(shape, 4, "noise", "copy")
            ours = self._to_file(command, f"fft --real of {shape}", "fft", "--real")
            values = self._read((), self.source)
            peer, expected = once("SciPy, in memory", scipy.fft.rfftn, values, workers=-1)
            compare(ours, peer, self.targets.on_gpu(1))
            tolerance = 1e-3 * np.abs(expected[1]).mean()
            np.testing.assert_allclose(self._read(np.s_[1::97]), expected[1::97], 0, tolerance)

        floor = command.time_writing(command.bytes)
        corner = (slice(-CORNER, None),) * 3
        kernel = np.random.default_rng(0).random((5, 5, 5), "f4") / 60
        np.save(path := self.command.folder / "kernel.npy", kernel)
        ours = self._to_file(command, "convolve with 5x5x5", "convolve", "--kernel", path)
        compare(ours, floor, self.targets.on_gpu(0.7))
        expected = ndimage.convolve(values[corner], kernel)[2:, 2:, 2:]
        np.testing.assert_allclose(self._read(corner)[2:, 2:, 2:], expected, 1e-5)

        cos, sin = math.cos(0.3), math.sin(0.3)
        for name, matrix in [
            ("a shear", np.array([[1, 0, 0], [0, 1, 0], [-0.37, 0, 1]])),
            ("a turn about y", np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])),
        ]:
            middle = np.array(shape) // 2
            offset = middle - matrix @ middle + 0.3
            numbers = [f"--matrix={matrix.tolist()}", f"--offset={offset.tolist()}"]
            self._in_both_budgets(command, floor, f"affine, {name}", "affine", *numbers)
            expected = ndimage.affine_transform(
                values, matrix, offset + matrix @ middle, (9, 9, 9), order=1
            )
            np.testing.assert_allclose(
                self._read(tuple(map(slice, middle, middle + 9))), expected, 1e-4
            )
        self._clean_up()

    def groups(self) -> None:
        """reduce by keys and with weights, against stats"""
        shape = self._odd_shape(1031, 1448, 1447)
        command = self._generate(shape, 2, "counts", "copy")
        y, x = np.ogrid[: shape[1], : shape[2]]
        rings = np.hypot(y - 700.3, x - 711.6).astype("i4")
        frame = self._read(-1, self.source)
        stats = command.time(["stats", self.source], name="stats of uint16 frames")
        found = self._reduced(command, stats, "their rings", rings, "--by")
        np.testing.assert_allclose(
            found[-1], ndimage.mean(frame, rings, range(rings.max() + 1)), 1e-5
        )
        annulus = (rings > 100) & (rings < 400)
        found = self._reduced(command, stats, "their annulus", annulus, "--weights", "--axis=1,2")
        np.testing.assert_allclose(found[-1], frame[annulus].mean(), 1e-5)

        shape = self._odd_shape(1041, 721, 1441)
        command = self._generate(shape, 4, "noise", "copy")
        stats = command.time(["stats", self.source], name="stats of float32 fields")
        months = np.arange(shape[0]) // 30 % 12
        found = self._reduced(command, stats, "their months", months, "--by", "--axis=0")
        column = self._read(np.s_[:, -1], self.source)
        np.testing.assert_allclose(found[0, -1], column[months == 0].mean(0, "f8"), 1e-5)
        area = np.cos(np.linspace(-1.5, 1.5, shape[1]))[:, None]
        found = self._reduced(command, stats, "their area", area, "--weights", "--axis=1,2")
        rows = self._read(-1, self.source).mean(1, "f8")
        np.testing.assert_allclose(found[-1], np.average(rows, weights=area[:, 0]))
        self._clean_up()

    def _odd_shape(self, frames: int, *rest: int) -> tuple[int, ...]:
        """The extents are for about 4.3 GB, and the first follows a smaller or larger run."""
        return (max(frames * self.command.bytes >> 33, 4), *rest)

    def _generate(self, shape: tuple[int, ...], item: int, pattern: str, steps: str) -> Command:
        self._clean_up()
        words = ["generate", "--shape", shape, "--pattern", pattern, "then", *steps.split()]
        self.command.run(*words, "-o", self.source, "--sync")
        disk.read_all(self.source)
        return replace(self.command, bytes=item * math.prod(shape))

    def _to_file(self, command: Command, name: str, step: str, *options: object) -> Row:
        row = command.time([step, self.source, *options, "-o", self.destination], name=name)
        peak = command.last_report()["devices"][0]["peak_bytes"]
        assert peak <= command.bytes // 4
        return row

    def _in_both_budgets(
        self, command: Command, pace: Row, name: str, step: str, *options: object
    ) -> None:
        """The target is for the default budget. A small one cuts the files into shorter runs."""
        job = [step, self.source, *options, "-o", self.destination]
        compare(command.time(job, name=name, budget=False), pace, self.targets.on_gpu(0.7))
        compare(self._to_file(command, "the same in a quarter", step, *options), pace, None)

    def _reduced(
        self, command: Command, stats: Row, name: str, other: Any, option: str, *more: str
    ) -> Any:
        np.save(path := self.command.folder / "other.npy", other)
        words = ("--op=mean", option, path, *more)
        self._in_both_budgets(command, stats, f"the mean of {name}", "reduce", *words)
        return self._read(())

    def _read(self, where: Any, path: Path | None = None) -> Any:
        with h5py.File(path or self.destination) as file:
            return file["data"][where]

    def _clean_up(self) -> None:
        self.command.remove_outputs()
        self.source.unlink(missing_ok=True)


def once(name: str, peer: Callable[..., Any], values: Any, **options: object) -> tuple[Row, Any]:
    """Times a peer, whose result then checks ours."""
    start = time.perf_counter()
    result = peer(values, **options)
    return Row(name, values.nbytes / (time.perf_counter() - start) / 1e9).show(), result
