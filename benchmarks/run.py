"""Measures Headrace beside the machine's ceilings and its peers, and checks every result."""

import argparse
import math
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import disk
from analysis import Analysis
from applications import Applications
from checks import Checks, Reader
from command import Command
from compressed import Compressed
from cpu_steps import CpuSteps
from formats import Formats
from from_python import FromPython
from library import Library
from peers import SIGMA, Peers, Summary
from projections import Projections
from several_devices import SeveralDevices
from steps import Steps
from table import Row, Targets, compare

PLANE = (2048, 2048)


class Benchmarks:
    def __init__(self, options: argparse.Namespace, folder: Path, reader: Reader) -> None:
        self.options = options
        self.source = folder / "in.h5"
        self.destination = folder / "out.h5"
        self.shape = (options.planes, *PLANE)
        self.bytes = 4 * math.prod(self.shape)
        self.command = Command(
            options.bin / "headrace", folder, options.repeat, self.bytes, options.devices
        )
        self.library = Library(options.bin / "library_benchmarks", options.repeat, options.traces)

        shape = ",".join(map(str, self.shape))
        self.command.run(
            "generate", "--shape", shape, "--pattern", "noise", "-o", self.source, "--sync"
        )
        devices = [device["name"] for device in self.command.last_report()["devices"]]
        self.gpu = devices != ["cpu"]
        self.checks = Checks(reader, self.source)
        self.peers = Peers(self.gpu)
        print(f"({shape}) float32 on {', '.join(devices)}; medians of {options.repeat}")
        self.targets = Targets(self.gpu, self.bytes)
        if not self.targets.apply:
            print("The targets are for at least 8 GiB, so they are left out.")
        gpus = len(devices) if self.gpu else 0
        several = SeveralDevices(self.library, self.shape, gpus, self.targets)
        self.heat, self.planes, self.scaling = several.heat, several.planes, several.scaling
        counts = (2 * options.planes, *PLANE)
        files = Compressed(self.command, self.library, self.peers, reader, counts, self.targets)
        self.gzip, self.bitshuffle = files.gzip, files.bitshuffle
        self.writing, self.sinograms = files.writing, files.sinograms
        projections = Projections(self.command, self.source, files, self.targets)
        self.shares, self.fewer_cores = projections.shares, projections.fewer_cores
        steps = Steps(
            self.command, self.library, self.peers, reader, self.source, self.shape, self.targets
        )
        self.kernels, self.small_results = steps.kernels, steps.small_results
        self.sort, self.correction = steps.sort, steps.correction
        own = Applications(self.command, self.library, self.peers)
        self.fdtd, self.reductions, self.loops = own.fdtd, own.reductions, own.loops
        formats = Formats(self.command, reader, options.planes, self.targets)
        self.zarr, self.series = formats.zarr, formats.series
        analysis = Analysis(self.command, self.targets)
        self.objects, self.transforms = analysis.objects, analysis.transforms
        self.groups, self.against_scipy = analysis.groups, CpuSteps(self.command).against_scipy
        package = FromPython(self.command, self.peers, self.checks, self.source, self.targets)
        self.python = package.python

    def stats(self) -> None:
        """stats, from a cached file"""
        disk.read_all(self.source)
        ours = self._headrace_stats(before=lambda: None)
        library = self.peers.library
        loop = self._stats_peer(f"h5py + {library}", self.peers.stats_in_a_loop)
        dask = self._stats_peer(f"Dask + {library}", self.peers.stats_with_dask)
        self._stats_peer(f"preadv + {library}, tuned by hand", self.peers.stats_by_hand)
        compare(ours, loop, None)
        compare(ours, dask, self.targets.on_cpu(3))
        if self.gpu:
            compare(ours, self.library.ceiling("upload", self.shape, "0"), self.targets.on_gpu(0.8))

    def gaussian(self) -> None:
        """gaussian --sigma 2, from a cached file to a new one"""
        disk.read_all(self.source)
        trace = ["--trace", self.options.traces / "gaussian.json"] if self.options.traces else []
        job = ["gaussian", self.source, "--sigma", SIGMA, "-o", self.destination, *trace]
        ours = self.command.time(job)
        self.checks.gaussian(self.destination)
        compare(ours, self.command.time_writing(self.bytes), None)
        library = self.peers.library
        # SciPy in a loop has one core, and takes minutes.
        if self.gpu:
            loop = self._gaussian_peer(f"h5py + {library}", self.peers.gaussian_in_a_loop)
            compare(ours, loop, self.targets.on_gpu(6))
        # It comes second, or its one run would include the compiling of CuPy's kernels.
        dask = self._gaussian_peer(f"Dask + {library}", self.peers.gaussian_with_dask)
        compare(ours, dask, self.targets.on_gpu(6) or self.targets.on_cpu(3))
        self.command.remove_outputs()

    def map(self) -> None:
        """map, from memory to memory, as each part of the pipeline is added"""
        if not self.gpu:
            self._link("map/both_ways")
            return
        rows = self._link("map/|ceiling/both_ways")
        compare(rows["map/both_ways"], rows["ceiling/both_ways"], self.targets.on_gpu(0.9))

    def feed(self) -> None:
        """stats of frames that are pushed from the caller's pinned buffers"""
        rows = self._link("feed|ceiling/upload" if self.gpu else "feed")
        if self.gpu:
            compare(rows["feed"], rows["ceiling/upload"], self.targets.on_gpu(0.8))

    def cold(self) -> None:
        """stats, from the disk"""
        ours = self._headrace_stats(before=lambda: disk.evict(self.source))
        ceiling = self.command.time_other(
            "direct reads",
            lambda: disk.read_all(self.source, os.O_DIRECT),
            before=lambda: disk.evict(self.source),
        )
        compare(ours, ceiling, self.targets.on_gpu(0.9))

    def memory(self) -> None:
        """peak memory of gaussian, for a tenth of the array and for all of it"""
        for planes in (self.options.planes // 10, self.options.planes):
            self.command.remove_outputs()
            job = [
                "gaussian",
                f"{self.source}[:{planes}]",
                "--sigma",
                SIGMA,
                "-o",
                self.destination,
            ]
            self.command.run(*job, "--device-memory", self.bytes // 32)
            report = self.command.last_report()
            device, host = report["devices"][0]["peak_bytes"], report["peak_host_bytes"]
            print(f"  {planes:5} planes: device {device >> 20} MiB", end=" ")
            print(f"of {self.bytes // 32 >> 20} MiB, host {host >> 20} MiB")
        self.command.remove_outputs()

    def _headrace_stats(self, before: Callable[[], object]) -> Row:
        return self.command.time(["stats", self.source], before, self.checks.printed_stats)

    def _stats_peer(self, name: str, peer: Callable[[Path], Summary]) -> Row:
        row = self.checks.time_peer(self.command, name, peer)
        self.peers.release()
        return row

    def _gaussian_peer(self, name: str, peer: Callable[[Path, Path], None]) -> Row:
        row = self.command.time_other(
            name, lambda: peer(self.source, self.destination), self.command.remove_outputs
        )
        self.peers.release()
        self.checks.gaussian(self.destination)
        return row

    def _link(self, pattern: str) -> dict[str, Row]:
        return self.library.run(pattern, self.shape, "0" if self.gpu else "cpu", "map.json")


def main() -> None:
    names = ["stats", "gaussian", "map", "feed", "cold", "memory", "heat", "planes", "scaling"]
    names += ["shares", "fewer_cores"]
    names += ["gzip", "bitshuffle", "writing", "sinograms", "zarr", "series"]
    names += ["kernels", "small_results", "sort", "correction", "fdtd", "reductions", "loops"]
    names += ["objects", "transforms", "groups", "against_scipy", "python"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--planes", type=int, default=512, help="of 16 MiB each (512)")
    parser.add_argument("--devices", choices=["all", "cpu"], default="all")
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--folder", type=Path, default="build", help="on the disk to measure")
    parser.add_argument("--traces", type=Path, help="a folder for timelines")
    parser.add_argument("--bin", type=Path, default="build/release/bin")
    options = parser.parse_args()

    # The workers are forked before CUDA or libhdf5 has any state.
    with multiprocessing.Pool() as pool, tempfile.TemporaryDirectory(dir=options.folder) as folder:
        benchmarks = Benchmarks(options, Path(folder), Reader(pool))
        for name in options.only:
            benchmark = getattr(benchmarks, name)
            print(f"\n{benchmark.__doc__}", flush=True)
            benchmark()


if __name__ == "__main__":
    main()
