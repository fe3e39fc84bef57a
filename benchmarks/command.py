"""Runs and times the headrace command."""

import functools
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import disk
from table import Row, median_seconds


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """A command that starts meanwhile inherits the limit."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@dataclass
class Command:
    program: Path
    folder: Path
    repeat: int
    bytes: int
    """Of every array that is timed."""
    devices: str

    def run(self, *words: object) -> Any:
        line = [self.program, *words, "--report", self.folder / "report.json", "--json", "-q"]
        line += ["--devices", self.devices]
        return json.loads(subprocess.check_output([str(word) for word in line]))

    def last_report(self) -> Any:
        return json.loads((self.folder / "report.json").read_text())

    def remove_outputs(self) -> None:
        for path in self.folder.glob("out.h5*"):
            path.unlink()

    def time(
        self,
        job: list[Any],
        before: Callable[[], object] = lambda: None,
        check: Callable[[Any], None] = lambda _: None,
        name: str = "headrace",
        budget: bool = True,
    ) -> Row:
        """With `budget`, a device has a quarter of the array, unless the job has its own."""
        if budget and "--device-memory" not in job:
            job = [*job, "--device-memory", self.bytes // 4]
        reports, wholes = [], []
        for _ in range(self.repeat):
            self.remove_outputs()
            before()
            start = time.perf_counter()
            printed = self.run(*job)
            wholes.append(time.perf_counter() - start)
            reports.append(self.last_report())
            check(printed)
        report = sorted(reports, key=lambda report: report["seconds"])[len(reports) // 2]
        busy = ", ".join(
            f"{stage} {seconds / report['seconds']:.0%}"
            for stage, seconds in report["busy_seconds"].items()
            if seconds > 0
        )
        note = f"process {statistics.median(wholes):.2f} s; busy: {busy}"
        return Row(name, self.bytes / report["seconds"] / 1e9, note).show()

    def time_writing(self, size: int) -> Row:
        """The ceiling of a job that writes so many bytes to one file."""
        write = functools.partial(disk.write_all, self.folder / "out.h5", size)
        ceiling = self.time_other("writing alone", write, self.remove_outputs)
        self.remove_outputs()
        return ceiling

    def time_other(
        self, name: str, work: Callable[[], object], before: Callable[[], object] = lambda: None
    ) -> Row:
        """A peer or a ceiling, on an array of the same size."""
        return Row(name, self.bytes / median_seconds(work, self.repeat, before) / 1e9).show()
