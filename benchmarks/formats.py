"""The benchmarks of Zarr and of series, each beside the same values in one HDF5 file."""

import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
from checks import Checks, Reader
from command import Command
from table import Row, Targets, compare

TILES = "1,512,512"
WIDTH = 2048
CHECKSUM_BYTES = 4


@dataclass
class Formats:
    command: Command
    reader: Reader
    planes: int
    """Of 16 MiB each."""
    targets: Targets

    def zarr(self) -> None:
        """stats and copy of Zarr, with a file for each storage chunk and in shards"""
        shape = (2 * self.planes + 7, 2039, 2047)
        replace(self, command=replace(self.command, bytes=2 * math.prod(shape)))._zarr_of(shape)

    def series(self) -> None:
        """stats of 1,000 HDF5 files and of 2,000 TIFFs; the process's time includes opening them"""
        for count, ending, split in [(1000, "h5", self._split), (2000, "tif", self._to_planes)]:
            rows = max(self.command.bytes // (2 * count * WIDTH), 1)
            whole = self._generate("plain.h5", count, rows, WIDTH)
            command = replace(self.command, bytes=2 * count * rows * WIDTH)
            check = Checks(self.reader, whole).printed_stats
            folder = self.command.folder / "series"
            folder.mkdir()
            split(whole, folder)
            one = command.time(["stats", whole], check=check, name="one file")
            name = f"{count} files in .{ending}"
            many = command.time(["stats", folder / f"*.{ending}"], check=check, name=name)
            compare(many, one, self.targets.on_gpu(0.8))
            shutil.rmtree(folder)
            whole.unlink()

    def _zarr_of(self, shape: tuple[int, int, int]) -> None:
        plain = self._generate("plain.h5", *shape)
        check = Checks(self.reader, plain).printed_stats
        for compression in ("none", "gzip", "zstd"):
            storage = ["--compress", compression, "--chunks", TILES]
            written = self._copy(plain, "out.h5", storage, f"copy to HDF5, {compression}")
            # The next timing removes all outputs.
            hdf5 = (self.command.folder / "out.h5").rename(self.command.folder / "kept.h5")
            read = self.command.time(
                ["stats", hdf5], check=check, name="stats of that", budget=False
            )
            hdf5.unlink()
            chunks = 16 * shape[0]
            for kind, shards in {"files": chunks, "shards": max(chunks // 32, 1)}.items():
                name = f"copy to Zarr's {kind}, {compression}"
                ours = self._copy(plain, "out.zarr", [*storage, "--shards", str(shards)], name)
                compare(ours, written, self.targets.on_gpu(0.9))
                store = (self.command.folder / "out.zarr").rename(plain.with_name("kept.zarr"))
                ours = self.command.time(
                    ["stats", store], check=check, name="stats of that", budget=False
                )
                if (compression, kind) == ("zstd", "files"):
                    self._store_frames(store, hdf5, plain)
                    name = "stats of the same frames in HDF5"
                    read = self.command.time(["stats", hdf5], check=check, name=name, budget=False)
                    hdf5.unlink()
                compare(ours, read, self.targets.on_gpu(0.9))
                compare(ours, self._time_tensorstore(store), self.targets.on_gpu(5))
                shutil.rmtree(store)
        plain.unlink()

    def _generate(self, name: str, *shape: int) -> Path:
        path = self.command.folder / name
        extents = ",".join(map(str, shape))
        # Linux would otherwise write it back while the next job is timed.
        self.command.run(
            "generate", "--shape", extents, "--pattern", "counts", "-o", path, "--sync"
        )
        return path

    def _copy(self, source: Path, name: str, storage: list[str], title: str) -> Row:
        destination = self.command.folder / name
        return self.command.time(
            ["copy", source, "-o", destination, *storage],
            before=lambda: shutil.rmtree(destination, ignore_errors=True),
            name=title,
            budget=False,
        )

    @staticmethod
    def _store_frames(store: Path, path: Path, plain: Path) -> None:
        """Our HDF5 is shuffled before zstd and our Zarr is not, so their bytes are unlike."""
        import hdf5plugin

        with h5py.File(plain) as file:
            shape, dtype = file["data"].shape, file["data"].dtype
        tile = tuple(map(int, TILES.split(",")))
        with h5py.File(path, "w") as file:
            data = file.create_dataset("data", shape, dtype, chunks=tile, **hdf5plugin.Zstd())
            for chunk in sorted(store.glob("c/*/*/*")):
                origin = np.array(chunk.parts[-3:], int) * tile
                data.id.write_direct_chunk(tuple(origin), chunk.read_bytes()[:-CHECKSUM_BYTES])

    def _time_tensorstore(self, store: Path) -> Row:
        """It only reads, into host memory, on all cores."""
        import tensorstore

        array = tensorstore.open(
            {"driver": "zarr3", "kvstore": f"file://{store.resolve()}"}
        ).result()
        shard = array.chunk_layout.write_chunk.shape
        slab = max((shard and shard[0]) or 0, 8)

        def read(first: int) -> None:
            array[first : min(first + slab, array.shape[0])].read().result()

        def read_all() -> None:
            with ThreadPoolExecutor(4) as threads:
                list(threads.map(read, range(0, array.shape[0], slab)))

        return self.command.time_other("TensorStore, reading alone", read_all)

    @staticmethod
    def _split(whole: Path, folder: Path) -> None:
        with h5py.File(whole) as file:
            for number, frame in enumerate(file["data"]):
                with h5py.File(folder / f"part_{number}.h5", "w") as part:
                    part["data"] = frame[np.newaxis]

    def _to_planes(self, whole: Path, folder: Path) -> None:
        self.command.run("copy", whole, "-o", folder / "slice_%04d.tif")
