"""Times everyday jobs on a GPU, on files that other libraries wrote, each against its floor.

A job's floor is the longest of three times: its stored input over the link, its stored output at
the rate of writing one file, and its array at 250 GB/s.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
from command import Command, on_cores
from jobs import JOBS, STATS, Job
from kinds import KINDS, Data
from library import Library
from table import Row, compare, judge

ARRAY_RATE = 250
PEERS_BYTES = 256 << 20
WORKSTATION_CORES = 4


@dataclass
class Everyday:
    command: Command
    link: Row
    writing: Row
    with_peers: bool

    def __post_init__(self) -> None:
        self.source = self.command.folder / "in.h5"
        self.output = self.command.folder / "out.h5"
        self.shares: list[float] = []

    def run(self, data: Data) -> None:
        self.command = replace(self.command, bytes=data.kind.bytes)
        uncompressed = None
        for storage, jobs in JOBS[data.kind.name].items():
            data.write(self.source, storage)
            ratio = data.kind.bytes / self.source.stat().st_size
            print(f"\n{data.kind.name}, {storage}, stored in 1/{ratio:.1f}", flush=True)
            stats, *_ = [self._against_floor(data, job) for job in jobs]
            if uncompressed:
                compare(stats, uncompressed, None)
            if self.with_peers:
                self._on_few_cores(data)
            if self.with_peers and uncompressed:
                self._time_peers(data, storage)
            uncompressed = uncompressed or replace(stats, name="the same uncompressed")
            self.source.unlink()

    def _time(self, data: Data, job: Job, *options: str, name: str = "") -> Row:
        step, *rest = job.words.split()
        words = [step, self.source, *rest, *options, *(["-o", self.output] if job.writes else [])]
        printed: list[Any] = []
        row = self.command.time(words, check=printed.append, name=name or job.words, budget=False)
        job.check(data, printed[-1], self.output)
        return row

    def _against_floor(self, data: Data, job: Job) -> Row:
        row = self._time(data, job)
        written = self.output.stat().st_size if job.writes else 0
        self.command.remove_outputs()
        floor = max(
            self.source.stat().st_size / self.link.rate,
            written / self.writing.rate,
            data.kind.bytes / ARRAY_RATE,
        )
        self.shares.append(row.rate * floor / data.kind.bytes)
        size = f"; its output is 1/{data.kind.bytes / written:.2f}" if "copy" in job.words else ""
        print(f"  => {self.shares[-1]:.0%} of its floor{size}", flush=True)
        return row

    def _on_few_cores(self, data: Data, *options: str) -> Row:
        name = " ".join([f"on {WORKSTATION_CORES} cores", *options])
        with on_cores(WORKSTATION_CORES):
            return self._time(data, STATS, *options, name=name)

    def _time_peers(self, data: Data, storage: str) -> None:
        """They take seconds, so each runs once."""
        import cupy
        import nvcomp

        once = replace(self, command=replace(self.command, repeat=1))
        once._time(data, STATS, "--decode", "cpu", name="--decode cpu")
        once._on_few_cores(data, "--decode", "cpu")
        with h5py.File(self.source) as file:
            depth = data.kind.storage_chunk[0]
            planes = -(-PEERS_BYTES * data.kind.shape[0] // (data.kind.bytes * depth)) * depth
            cupy.ones(1, data.kind.dtype).max().get()
            start = time.perf_counter()
            part = cupy.asarray(file["data"][:planes])
            part.max().get()
            Row("h5py + CuPy", part.nbytes / (time.perf_counter() - start) / 1e9).show()
        if rate := nvcomp.decoding_rate(data, storage):
            Row("nvCOMP, decoding alone", rate).show()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(JOBS), default=list(JOBS))
    parser.add_argument("--peers", action="store_true", help="time stats in other ways too")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--folder", type=Path, default="build", help="on the disk to measure")
    parser.add_argument("--bin", type=Path, default="build/release/bin")
    options = parser.parse_args()

    # The workers are forked before CUDA or libhdf5 has any state.
    with multiprocessing.Pool() as pool, tempfile.TemporaryDirectory(dir=options.folder) as folder:
        command = Command(options.bin / "headrace", Path(folder), options.repeat, 4 << 30, "0")
        library = Library(options.bin / "library_benchmarks", options.repeat, None)
        link = library.ceiling("upload", (128, 2048, 2048), "0")
        everyday = Everyday(command, link, command.time_writing(command.bytes), options.peers)
        for name in options.only:
            everyday.run(Data(KINDS[name], pool))
    mean, least = statistics.geometric_mean(everyday.shares), min(everyday.shares)
    print(f"\n{len(everyday.shares)} jobs")
    judge(f"their geometric mean is {mean:.0%} of the floor", "55%", mean >= 0.55)
    judge(f"the least is {least:.0%}", "20%", least >= 0.2)


if __name__ == "__main__":
    main()
