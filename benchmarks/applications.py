"""The benchmarks of users' own kernels, which need a GPU. Their extents are odd."""

import math
import re
import statistics
import subprocess
from dataclasses import dataclass
from typing import Any

import disk
import h5py
import numpy as np
from command import Command
from library import Library
from peers import Peers
from table import Row, compare, judge, median_seconds

FIELD = (563, 565, 567)
VOLUME = (1031, 1021, 1027)
VECTOR = (811, 813, 815)
MATRIX = (16_800_001, 64)
ITERATIONS = 20
"""As in job_loops.cu."""

OPERATOR = """
const int x = i % nx, y = i / nx % ny, z = i / nx / ny;
out = 6.1f * u[i] - (z > 0 ? u[i - nx * ny] : 0) - (z + 1 < nz ? u[i + nx * ny] : 0)
    - (y > 0 ? u[i - nx] : 0) - (y + 1 < ny ? u[i + nx] : 0)
    - (x > 0 ? u[i - 1] : 0) - (x + 1 < nx ? u[i + 1] : 0);
"""


@dataclass
class Applications:
    command: Command
    library: Library
    peers: Peers

    def fdtd(self) -> None:
        """Yee's scheme with six fields, and a user's stencils beside plain kernels"""
        if not self._has_gpu():
            return
        copy = self.library.ceiling("on_device", FIELD, "0")
        rows = self.library.run("fdtd/", FIELD, "0")
        compare(rows["fdtd/resident"], copy, 0.7)
        compare(rows["fdtd/resident_on_four"], rows["fdtd/resident"], 0.9)
        compare(rows["fdtd/in_temporal_blocks"], rows["fdtd/once_a_step"], 8)
        rows = self.library.run("stencil/", VOLUME, "0")
        for name in ("star", "cube"):
            compare(rows[f"stencil/{name}"], rows[f"stencil/{name}_plain"], 0.9)

    def reductions(self) -> None:
        """a reduction by 2,000 keys, a list of peaks and a Gram matrix, against stats"""
        if not self._has_gpu():
            return
        rows = self.library.run("keyed/", VOLUME, "0")
        compare(rows["keyed/by_key"], rows["keyed/stats"], 0.8)
        self._time_example("peaks", VOLUME, self._check_peaks, 99.99)
        self._time_example("covariance", MATRIX, self._check_covariance)

    def loops(self) -> None:
        """conjugate gradients on vectors of 2 GiB, and the cost of a small job"""
        if not self._has_gpu():
            return
        ours = self.library.run("conjugate_gradients", VECTOR, "0")["conjugate_gradients"]
        compare(ours, self._cupy_cg(), 1)
        for name, seconds in self.library.seconds("small_job/", VECTOR, "0").items():
            judge(f"{name} takes {seconds * 1e6:.0f} µs", 200, seconds < 200e-6)

    def _has_gpu(self) -> bool:
        if not self.peers.gpu:
            print("  There is no GPU.")
        return self.peers.gpu

    def _time_example(self, name: str, shape: tuple[int, ...], check: Any, *words: float) -> None:
        source, destination = self.command.folder / "example.h5", self.command.folder / "out.h5"
        self.command.run("generate", "--shape", shape, "--pattern", "noise", "-o", source, "--sync")
        disk.read_all(source)
        rates: dict[str, list[float]] = {name: [], "stats": []}
        for _ in range(self.command.repeat):
            self.command.remove_outputs()
            line = [*map(str, (self.command.program.with_name(name), source, *words, destination))]
            report = subprocess.run(line, check=True, capture_output=True, text=True).stderr
            rates[name].append(float(re.findall(r"([\d.]+) GB/s", report)[0]))
            self.command.run("stats", source)
            rates["stats"].append(
                4 * math.prod(shape) / self.command.last_report()["seconds"] / 1e9
            )
        with h5py.File(source) as given, h5py.File(destination) as found:
            check(self.peers.xp.asarray(given["data"][()]), found["data"][()], *words)
        self.peers.xp.get_default_memory_pool().free_all_blocks()
        source.unlink()
        ours, stats = (Row(job, statistics.median(each)).show() for job, each in rates.items())
        compare(ours, stats, 0.8)

    def _check_peaks(self, volume: Any, found: Any, threshold: float) -> None:
        is_peak = (volume == self.peers.ndimage.maximum_filter(volume, 3)) & (volume > threshold)
        np.testing.assert_array_equal(found, self.peers.xp.argwhere(is_peak).get())
        print(f"  {len(found)} peaks")

    def _check_covariance(self, matrix: Any, found: Any) -> None:
        expected = self.peers.xp.cov(matrix, rowvar=False, bias=True, dtype="f8").get()
        np.testing.assert_allclose(found, expected, atol=1e-9 * expected.max())

    def _cupy_cg(self) -> Row:
        from cupyx.scipy.sparse import linalg

        cupy, size = self.peers.xp, math.prod(VECTOR)
        parameters = "raw float32 u, int32 nz, int32 ny, int32 nx"
        kernel = cupy.ElementwiseKernel(parameters, "float32 out", OPERATOR)
        operator = linalg.LinearOperator(
            (size, size), lambda u: kernel(u, *VECTOR, size=size), dtype="f4"
        )
        source = cupy.random.default_rng(0).random(size, np.float32)

        def solve() -> None:
            float(linalg.cg(operator, source, atol=0, maxiter=ITERATIONS)[0][0])

        solve()
        seconds = median_seconds(solve, self.command.repeat, before=lambda: None)
        return Row("CuPy's cg", ITERATIONS * source.nbytes / seconds / 1e9).show()
