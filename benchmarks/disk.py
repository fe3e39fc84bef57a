"""The page cache, and the ceilings of the file system."""

import mmap
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

BLOCK_BYTES = 4 << 20
THREADS = 16


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_all(path: Path, flags: int = 0) -> None:
    """Reads a file on many threads: into the cache, or past it with `os.O_DIRECT`."""
    size = path.stat().st_size

    def read_share(thread: int) -> None:
        descriptor = os.open(path, os.O_RDONLY | flags)
        with mmap.mmap(-1, BLOCK_BYTES, mmap.MAP_PRIVATE) as block:
            block.madvise(mmap.MADV_HUGEPAGE)
            for offset in range(thread * BLOCK_BYTES, size, THREADS * BLOCK_BYTES):
                os.preadv(descriptor, [block], offset)
        os.close(descriptor)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(read_share, range(THREADS)))


def write_all(path: Path, size: int) -> None:
    """Fills a new file from memory on many threads, through a mapping of huge pages."""
    block = np.random.default_rng(0).integers(256, size=BLOCK_BYTES, dtype=np.uint8)
    with path.open("x+b") as file:
        os.posix_fallocate(file.fileno(), 0, size)

        def write_share(thread: int) -> None:
            with mmap.mmap(file.fileno(), size) as pages:
                pages.madvise(mmap.MADV_HUGEPAGE)
                for offset in range(thread * BLOCK_BYTES, size, THREADS * BLOCK_BYTES):
                    count = min(BLOCK_BYTES, size - offset)
                    np.frombuffer(pages, np.uint8, count, offset)[:] = block[:count]

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(write_share, range(THREADS)))
