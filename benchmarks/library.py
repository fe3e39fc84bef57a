"""Runs the benchmarks that are written in C++."""

import json
import os
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from table import Row


@dataclass
class Library:
    program: Path
    repeat: int
    traces: Path | None

    def ceiling(self, name: str, shape: tuple[int, ...], devices: str) -> Row:
        return self.run(f"ceiling/{name}", shape, devices)[f"ceiling/{name}"]

    def run(
        self, pattern: str, shape: tuple[int, ...], devices: str, trace: str = ""
    ) -> dict[str, Row]:
        rates = self._medians("bytes_per_second", pattern, shape, devices, trace)
        return {name: Row(name, rate / 1e9).show() for name, rate in rates.items()}

    def seconds(self, pattern: str, shape: tuple[int, ...], devices: str) -> dict[str, float]:
        times = self._medians("real_time", pattern, shape, devices)
        return {name: nanoseconds / 1e9 for name, nanoseconds in times.items()}

    def _medians(
        self, field: str, pattern: str, shape: tuple[int, ...], devices: str, trace: str = ""
    ) -> dict[str, float]:
        line = [
            str(self.program),
            f"--benchmark_filter={pattern}",
            f"--benchmark_repetitions={self.repeat}",
            "--benchmark_format=json",
            *map(str, shape),
            devices,
            str(self.repeat),
            *([str(self.traces / trace)] if self.traces and trace else []),
        ]
        values: dict[str, list[float]] = {}
        # Arrays in huge pages are filled and pinned several times sooner.
        environment = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
        for run in json.loads(subprocess.check_output(line, env=environment))["benchmarks"]:
            if run.get("error_occurred"):
                raise RuntimeError(f"{run['name']}: {run['error_message']}")
            if run["run_type"] == "iteration":
                name = run["name"].split("/iterations")[0]
                values.setdefault(name, []).append(run[field])
                if "max_delay_ms" in run:
                    delays = f"{run['mean_delay_ms']:.1f} ms, and {run['max_delay_ms']:.1f} at most"
                    print(f"  a frame is delayed by {delays}")
        return {name: statistics.median(runs) for name, runs in values.items()}
