"""Iterating over an array in the caller's own loop."""

import collections
import itertools
import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from . import _libraries, _runtime, _sources
from ._array import Array
from ._errors import UsageError

Box = tuple[slice, ...]

SLAB_BYTES = 512 << 20
"""Smaller blocks are fetched together, since each job takes a while to fill its pipeline."""

SLABS_AHEAD = 2


def chunks(
    array: Any, shape: int | Sequence[int | None], *, library: str | None = None
) -> Iterator[tuple[Box, Any]]:
    """Yields `box, block` for each block of a shape, in row-major order, and reads ahead.

    `array[box]` is that block. It lies on the runtime's GPU if there is one, is complete, and is
    the caller's to keep. An extent of None or -1, or one that is left out, is the whole axis.

    >>> import headrace as hr
    >>> [block.tolist() for box, block in hr.chunks([1, 2, 3], (2,))]
    [[1, 2], [3]]
    """
    _runtime.refuse_in_callback()
    whole = _sources.asarray(array)
    shape = [shape] if isinstance(shape, int) else shape
    if len(shape) > whole.ndim or any(
        each is not None and each < 1 and each != -1 for each in shape
    ):
        raise UsageError(f"blocks of {tuple(shape)} do not suit an array of {whole.shape}")
    block = [
        max(extent if wanted is None or wanted == -1 else min(wanted, extent), 1)
        for wanted, extent in itertools.zip_longest(shape, whole.shape)
    ]
    return _blocks(whole, block, library, _runtime.current())


def _blocks(
    array: Array, block: list[int], library: str | None, runtime: _runtime.Runtime
) -> Iterator[tuple[Box, Any]]:
    slab = _slab_for(array, block, runtime.share_of_budgets(8, SLAB_BYTES))
    slabs = list(_tiling(array.shape, slab))
    if len(slabs) > 1 and _repeats_work(array, slabs, runtime):
        with runtime:
            array = array.persist()
    unwanted = threading.Event()

    def fetch(box: Box) -> Any:
        if unwanted.is_set():
            return None
        job, values = _libraries.job_for(array[box], library, runtime.gpu)
        runtime.run(job, unwanted=unwanted)
        return values

    coming: collections.deque[Future[Any]] = collections.deque()
    with ThreadPoolExecutor(1) as reader:
        try:
            for number, box in enumerate(slabs):
                later = slabs[number + len(coming) : number + 1 + SLABS_AHEAD]
                coming.extend(reader.submit(fetch, each) for each in later)
                values = coming.popleft().result()
                for part in _tiling(values.shape, block):
                    starts = (each.start for each in box)
                    placed = tuple(
                        slice(at + own.start, at + own.stop)
                        for at, own in zip(starts, part, strict=True)
                    )
                    yield placed, values[*part, ...]
        finally:
            unwanted.set()


def _slab_for(array: Array, block: list[int], most_bytes: int) -> list[int]:
    """Returns a box of whole blocks that follow each other in row-major order."""
    slab = list(block)
    for axis in reversed(range(array.ndim)):
        count = max(most_bytes // (math.prod(slab) * array.itemsize), 1)
        slab[axis] = max(min(count * block[axis], array.shape[axis]), 1)
        if slab[axis] < array.shape[axis]:
            break
    return slab


def _tiling(shape: Sequence[int], tile: Sequence[int]) -> Iterator[Box]:
    return itertools.product(
        *(
            [slice(start, min(start + step, extent)) for start in range(0, extent, step)]
            for extent, step in zip(shape, tile, strict=True)
        )
    )


def _repeats_work(array: Array, slabs: list[Box], runtime: _runtime.Runtime) -> bool:
    """Says whether each slab needs much of the input, as after a sort or beside a mean."""

    def bytes_read(part: Array) -> int:
        return sum(each["bytes_read"] for each in runtime.plan(part.handle)["passes"])

    if len(runtime.plan(array.handle)["passes"]) > 1:
        return True
    most = max(bytes_read(array[box]) for box in (slabs[0], slabs[-1]))
    return most * len(slabs) > 4 * max(bytes_read(array), array.nbytes)
