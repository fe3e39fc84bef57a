"""The benchmarks of the Python package, beside the command and Dask."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import disk
from checks import Checks
from command import Command
from peers import RADIUS, SIGMA, Peers
from table import Targets, compare


@dataclass
class FromPython:
    command: Command
    peers: Peers
    checks: Checks
    source: Path
    targets: Targets

    def python(self) -> None:
        """built-in steps, a function on chunks and a loop over them, from Python"""
        hr = importlib.import_module("headrace")
        command, destination = self.command, self.command.folder / "out.h5"
        disk.read_all(self.source)
        stats = command.time(["stats", self.source], name="the command's stats")
        job = ["gaussian", self.source, "--sigma", SIGMA, "-o", destination]
        gaussian = command.time(job, name="the command's gaussian")

        def written(name: str, write: Any) -> Any:
            row = command.time_other(name, write, command.remove_outputs)
            self.checks.gaussian(destination)
            command.remove_outputs()
            return row

        def smooth(block: Any) -> Any:
            return self.peers.ndimage.gaussian_filter(block, SIGMA)

        def loop() -> None:
            totals = [block.max() for _, block in hr.chunks(scan, (64, None, None))]
            assert max(map(float, totals)) == highest

        with hr.Runtime(command.devices, device_memory=command.bytes // 4):
            scan = hr.open(self.source)
            highest = scan.max().compute()
            ours = command.time_other("hr.compute", lambda: hr.compute(scan.min(), scan.std()))
            compare(ours, stats, self.targets.on_gpu(0.95))
            built_in = hr.ndimage.gaussian_filter(scan, SIGMA)
            ours = written("gaussian_filter", lambda: built_in.write(destination))
            compare(ours, gaussian, self.targets.on_gpu(0.95))
            compare(command.time_other("chunks", loop), stats, self.targets.on_gpu(0.8))

            # The first call compiles CuPy's kernels, for the peer too.
            hr.map_chunks(smooth, scan[:32], halo=RADIUS).max().compute()
            mapped = hr.map_chunks(smooth, scan, halo=RADIUS)
            ours = written(
                f"map_chunks with {self.peers.library}", lambda: mapped.write(destination)
            )
        name = f"Dask + {self.peers.library}"
        dask = written(name, lambda: self.peers.gaussian_with_dask(self.source, destination))
        compare(ours, dask, self.targets.on_gpu(5))
        self.peers.release()
