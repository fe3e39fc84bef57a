"""The benchmarks of `scale`'s projections, each beside a run on what it is for."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import disk
from command import Command, on_cores
from compressed import IN_GZIP, Compressed
from peers import SIGMA
from table import Targets, judge_projection


@dataclass
class Projections:
    command: Command
    source: Path
    files: Compressed
    targets: Targets

    def __post_init__(self) -> None:
        self.output = ["-o", self.command.folder / "out.h5"]

    def shares(self) -> None:
        """scale's projection for shares of a card, on a file in gzip, beside runs on those"""
        if not self.targets.gpu:
            print("  There is no GPU.")
            return
        counts = self.files.make(*IN_GZIP)
        for job in (
            ["stats", counts],
            ["reduce", counts, "--op", "sum", "--axis", 0, *self.output],
            ["copy", counts, "--compress", "gzip", *self.output],
        ):
            for run in self._study("0/4", job)["runs"][1:]:
                name = f"{job[0]} on {run['devices']} shares"
                judge_projection(name, run["projected_seconds"], run["seconds"], self.targets)

    def fewer_cores(self) -> None:
        """scale's projection for half of the cores, beside a run on those"""
        half = max(len(os.sched_getaffinity(0)) // 2, 1)
        device = "0" if self.targets.gpu else "cpu"
        disk.read_all(self.source)
        for job in (
            ["stats", self.source],
            ["gaussian", self.source, "--sigma", SIGMA, *self.output],
            ["copy", self.source, "--compress", "zstd:1", *self.output],
        ):
            projected = self._study(device, job)["projection_with_half_the_cores"]["seconds"]
            with on_cores(half):
                measured = self._study(device, job)["runs"][0]["seconds"]
            judge_projection(str(job[0]), projected, measured, self.targets)

    def _study(self, devices: str, job: Sequence[object]) -> Any:
        study = ["scale", "--repeat", self.command.repeat, "--", *job]
        return replace(self.command, devices=devices).run(*study)
