"""The benchmarks of `scale`'s projections, each beside a run on what it is for."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import disk
from command import Command
from peers import SIGMA
from table import Targets, judge

TOLERANCE = 0.15


@dataclass
class Projections:
    command: Command
    source: Path
    counts_shape: tuple[int, ...]
    targets: Targets

    def __post_init__(self) -> None:
        self.output = ["-o", self.command.folder / "out.h5"]

    def shares(self) -> None:
        """scale's projection for shares of a card, on a file in gzip, beside runs on those"""
        if not self.targets.gpu:
            print("  There is no GPU.")
            return
        counts = self.command.folder / "shared.h5"
        generate = ["generate", "--shape", self.counts_shape, "--pattern", "counts", "--sync"]
        self.command.run(*generate, "--compress", "gzip", "--chunks", "1,512,512", "-o", counts)
        disk.read_all(counts)
        for job in (
            ["stats", counts],
            ["reduce", counts, "--op", "sum", "--axis", 0, *self.output],
            ["copy", counts, "--compress", "gzip", *self.output],
        ):
            for run in self._study("0/4", job)["runs"][1:]:
                name = f"{job[0]} on {run['devices']} shares"
                self._judge(name, run["projected_seconds"], run["seconds"])
        counts.unlink()

    def fewer_cores(self) -> None:
        """scale's projection for half of the cores, beside a run on those"""
        cores = os.sched_getaffinity(0)
        device = "0" if self.targets.gpu else "cpu"
        disk.read_all(self.source)
        for job in (
            ["stats", self.source],
            ["gaussian", self.source, "--sigma", SIGMA, *self.output],
            ["copy", self.source, "--compress", "zstd:1", *self.output],
        ):
            projected = self._study(device, job)["projection_with_half_the_cores"]["seconds"]
            os.sched_setaffinity(0, sorted(cores)[: max(len(cores) // 2, 1)])
            try:
                measured = self._study(device, job)["runs"][0]["seconds"]
            finally:
                os.sched_setaffinity(0, cores)
            self._judge(str(job[0]), projected, measured)

    def _study(self, devices: str, job: Sequence[object]) -> Any:
        self.command.remove_outputs()
        study = ["scale", "--repeat", self.command.repeat, "--", *job]
        return replace(self.command, devices=devices).run(*study)

    def _judge(self, name: str, projected: float, measured: float) -> None:
        error = projected / measured - 1
        finding = f"{name}: {projected:.3f} s projected and {measured:.3f} measured, {error:+.0%}"
        judge(finding, self.targets.on_gpu(TOLERANCE), abs(error) <= TOLERANCE)
