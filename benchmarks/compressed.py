"""The benchmarks of compressed files, on uint16 counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import disk
import h5py
import numpy as np
from checks import Checks, Reader
from command import Command
from library import Library
from peers import Peers, Summary, rechunk_with_dask
from table import Row, Targets, compare, in_turn, judge

TILES = "1,512,512"
IN_GZIP = ("--compress", "gzip", "--chunks", TILES)
REPEATS = 16
PEERS_PART = 4


@dataclass
class Compressed:
    command: Command
    library: Library
    peers: Peers
    reader: Reader
    shape: tuple[int, ...]
    targets: Targets

    def __post_init__(self) -> None:
        self.destination = self.command.folder / "out.h5"

    def gzip(self) -> None:
        """stats, from shuffle and gzip"""
        source = self.make(*IN_GZIP)
        ours = self.command.time(["stats", source], check=Checks(self.reader, source).printed_stats)
        loop, dask, _ = self._time_peers(
            IN_GZIP,
            {
                "h5py + {}": self.peers.stats_in_a_loop,
                "Dask + {}": self.peers.stats_with_dask,
                "zlib + {}, tuned by hand": self.peers.gzip_stats_by_hand,
            },
        )
        compare(ours, loop, None)
        compare(ours, dask, self.targets.on_cpu(3))
        compare(ours, self._ceiling("inflating"), self.targets.on_gpu(0.7))

    def bitshuffle(self) -> None:
        """stats, from bitshuffle and LZ4"""
        options = ["--compress", "bitshuffle-lz4", "--chunks", self._frames]
        source = self.make(*options)
        checks = Checks(self.reader, source)
        ours = self.command.time(["stats", source], check=checks.printed_stats)
        compare(ours, self._time_peers(options, {"h5py + {}": self.peers.stats_in_a_loop})[0], None)
        if not self.peers.gpu:
            return
        on_cpu = ["stats", source, "--decode", "cpu"]
        self.command.time(on_cpu, check=checks.printed_stats, name="decoded on the CPU")
        link = self._ceiling("upload")
        compare(ours, link, self.targets.on_gpu(2))
        compare(self._time_repeated(checks), link, self.targets.on_gpu(2))

    def _time_peers(
        self, options: Sequence[str], peers: dict[str, Callable[[Path], Summary]]
    ) -> list[Row]:
        """They would take minutes, so they get a part of the array."""
        shape = (self.shape[0] // PEERS_PART, *self.shape[1:])
        command = replace(self.command, bytes=self.command.bytes // PEERS_PART)
        part = replace(self, command=command, shape=shape).make(*options, name="part.h5")
        checks = Checks(self.reader, part)
        rows = [
            checks.time_peer(command, name.format(self.peers.library), peer)
            for name, peer in peers.items()
        ]
        self.peers.release()
        return rows

    def _time_repeated(self, checks: Checks) -> Row:
        """A virtual dataset that maps the file many times, and is larger than a GPU's memory."""
        layout = h5py.VirtualLayout((REPEATS * self.shape[0], *self.shape[1:]), np.uint16)
        for first in range(0, layout.shape[0], self.shape[0]):
            source = h5py.VirtualSource(checks.source.name, "data", self.shape)
            layout[first : first + self.shape[0]] = source
        master = self.command.folder / "master.h5"
        with h5py.File(master, "w") as file:
            file.create_virtual_dataset("data", layout)

        def check(found: Any) -> None:
            checks.stats((found["min"], found["max"], found["sum"] / REPEATS))

        command = replace(self.command, repeat=1, bytes=REPEATS * self.command.bytes)
        return command.time(["stats", master], check=check, name=f"{command.bytes >> 30} GiB")

    def writing(self) -> None:
        """copy, to one file, to zstd, and to eight shards"""
        source = self._plain
        disk.read_all(source)
        rows = {}
        ways: dict[str, list[str]] = {
            "one file": [],
            "zstd:1": ["--compress", "zstd:1", "--chunks", TILES],
            "eight shards": ["--shards", "8"],
        }
        for name, options in ways.items():
            rows[name] = self.command.time(
                ["copy", source, "-o", self.destination, *options], name=name
            )
            self._check_copy()
        compare(rows["zstd:1"], self._ceiling("encoding_zstd"), self.targets.on_gpu(0.6))
        compare(rows["eight shards"], rows["one file"], self.targets.on_gpu(1.3))

    def sinograms(self) -> None:
        """frames in gzip to sinograms in zstd, with budgets of an eighth"""
        source = self.make("--compress", "gzip", "--chunks", self._frames)
        budget = self.command.bytes // 8
        job = ["copy", source, "-o", self.destination, "--compress", "zstd:1"]
        job += ["--chunks", f"{self.shape[0]},1,{self.shape[2]}", "--scratch", self.command.folder]
        job += ["--device-memory", budget, "--host-memory", budget]
        decoded = self.command.run(*job, "--plan")["passes"][0]["amplification"]
        judge(f"the plan decodes each storage chunk {decoded:.2f} times", 1, decoded == 1)
        ours = self.command.time(job)
        self._check_copy()
        compare(ours, in_turn(self._ceiling("inflating"), self._ceiling("encoding_zstd")), None)
        peer = self.command.time_other(
            "Dask's rechunk",
            lambda: rechunk_with_dask(source, self.destination),
            self.command.remove_outputs,
        )
        self._check_copy()
        compare(ours, peer, self.targets.on_gpu(10))

    @property
    def _frames(self) -> str:
        return f"1,{self.shape[1]},{self.shape[2]}"

    @cached_property
    def _plain(self) -> Path:
        return self.make(name="plain.h5")

    def make(self, *options: str, name: str = "counts.h5") -> Path:
        """Returns a cached file of counts, which `generate` has written with these options."""
        path = self.command.folder / name
        path.unlink(missing_ok=True)
        self.command.run(
            "generate", "--shape", self.shape, "--pattern", "counts", "-o", path, "--sync", *options
        )
        disk.read_all(path)
        print(f"  {self.shape} uint16, stored in 1/{self.command.bytes / path.stat().st_size:.1f}")
        return path

    def _check_copy(self) -> None:
        self.reader.check_equal(self.destination, self._plain)
        self.command.remove_outputs()

    def _ceiling(self, name: str) -> Row:
        devices = "0" if self.peers.gpu else "cpu"
        shape = (self.shape[0] // 2, *self.shape[1:])
        return self.library.ceiling(name, shape, devices)
