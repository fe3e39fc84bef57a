"""A user's own function on every chunk."""

from __future__ import annotations

import gc
import math
import operator
import traceback
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _array, _boundaries, _core, _libraries, _reductions, _results, _runtime, _sources
from ._errors import BudgetError, UsageError

Scratch = int | str | Callable[[tuple[int, ...]], int] | None
Halo = int | Sequence[int] | Mapping[str, int]
Pairing = list[int | None]

DEFAULT_COPIES = 16
"""A function that declares no scratch may hold so many temporaries of a block's size."""

SPARE_BYTES = 64 << 10
"""Allocators round up, and a function has small arrays besides."""


def map_chunks(
    function: Callable[..., Any],
    *arrays: Any,
    halo: Halo = 0,
    boundary: str | float | Sequence[str] = "reflect",
    whole_axes: _reductions.Axes = (),
    dtype: Any = None,
    shape: Sequence[int] | None = None,
    scratch: Scratch = None,
    library: str = "cupy",
) -> Any:
    """Applies a function to each chunk of some arrays, lazily.

    The function takes a block of each array, with `halo` neighbours on either side, and returns a
    block with or without them. It must neither change its blocks nor keep them.

    Args:
        boundary: One of SciPy's modes, one for each axis, or a constant.
        whole_axes: Axes that are never split.
        dtype: The result's type, by default the first array's. A list of types makes a tuple of
            arrays, from a function that returns a tuple.
        shape: The result's shape. An axis that differs from the first array's is never split.
            With another number of axes, they are paired from the first.
        scratch: The bytes of the function's temporaries, or a function of a block's shape that
            gives them. By default they are 16 times the block.
        library: "cupy" gives CuPy's arrays on a GPU and NumPy's on the CPU, "torch" gives tensors
            on either, and "numpy" gives NumPy's on either.

    >>> import headrace as hr, numpy as np
    >>> hr.map_chunks(lambda x: x[2:] - x[:-2], np.arange(4.0), halo=1).compute()
    array([1., 2., 2., 1.])
    """
    inputs = _aligned(arrays)
    is_many = isinstance(dtype, list | tuple)
    dtypes = [
        np.dtype(inputs[0].dtype if each is None else each)
        for each in (dtype if is_many else [dtype])
    ]
    step = _Step.of(function, inputs, halo, whole_axes, shape, dtypes, scratch, library)
    handles = _core.map_function(
        lambda gpu, stream: _Calls(step, gpu, stream, is_many, converts=dtype is not None),
        step.allowed_bytes,
        step.name,
        [each.handle for each in inputs],
        [each.name for each in dtypes],
        step.halo,
        _boundary_of(boundary, inputs),
        step.whole_axes,
        step.shape,
        [] if shape is None else step.pairings,
    )
    results = tuple(map(_array.Array, handles))
    return results if is_many else results[0]


class Reduction:
    """The lazy result of `reduce_chunks`. `headrace.compute` takes it beside arrays."""

    def __init__(self, handle: _core.Reduction) -> None:
        self.handle = handle
        _runtime.engine_objects.add(handle)

    def compute(self) -> Any:
        """Returns the total as NumPy's array, or as its scalar."""
        return _results.compute(self)[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.compute(), dtype)


def reduce_chunks(
    function: Callable[..., Any],
    *arrays: Any,
    combine: Callable[[Any, Any], Any] = np.add,
    identity: float | None = None,
    shape: int | Sequence[int] = (),
    dtype: Any = float,
    halo: Halo = 0,
    boundary: str | float | Sequence[str] = "reflect",
    whole_axes: _reductions.Axes = (),
    scratch: Scratch = None,
    library: str = "cupy",
) -> Reduction:
    """Reduces each chunk to an array of `shape`, and combines those element by element, lazily.

    `combine` is associative and commutative, and needs an `identity` unless it is `numpy.add`,
    `minimum` or `maximum`. Totals are int64 for an integer `dtype`, and else float64. The function
    leaves any halo out itself. The rest is as in `map_chunks`.

    >>> import headrace as hr, numpy as np
    >>> hr.reduce_chunks(lambda x: (x * x).sum(), np.arange(4.0)).compute()
    np.float64(14.0)
    """
    if np.dtype(dtype).kind not in "biuf" or np.dtype(dtype) == np.uint64:
        raise TypeError(f"totals are int64 or float64, which cannot hold {np.dtype(dtype)}")
    is_whole = np.dtype(dtype).kind != "f"
    low, high = (-(2**63), 2**63 - 1) if is_whole else (-math.inf, math.inf)
    identities: dict[Any, float] = {np.add: 0, np.minimum: high, np.maximum: low}
    if identity is None and combine not in identities:
        raise UsageError("this way to combine needs an identity")
    inputs = _aligned(arrays)
    total = np.dtype(int if is_whole else float)
    extents = np.atleast_1d(shape).tolist()
    step = _Step.of(function, inputs, halo, whole_axes, None, [total], scratch, library)
    reduce: Any = _core.reduce_to_integers if is_whole else _core.reduce_to_floats
    step.result_bytes = math.prod(extents) * total.itemsize

    def combined(a: Any, b: Any) -> Any:
        with _runtime.calling_back():
            return total.type(combine(a, b)).item()

    return Reduction(
        reduce(
            lambda gpu, stream: _Calls(step, gpu, stream, is_many=False, converts=True),
            step.allowed_bytes,
            step.name,
            [each.handle for each in inputs],
            step.halo,
            _boundary_of(boundary, inputs),
            step.whole_axes,
            extents,
            total.type(identities[combine] if identity is None else identity).item(),
            combine if combine in identities else combined,
        )
    )


def _aligned(arrays: Sequence[Any]) -> list[_array.Array]:
    if not arrays:
        raise TypeError("a function on chunks needs an array")
    handles = _core.align([_sources.asarray(each).handle for each in arrays])
    return [_array.Array(each) for each in handles]


def _boundary_of(
    boundary: str | float | Sequence[str], inputs: list[_array.Array]
) -> _core.Boundary:
    if isinstance(boundary, Sequence):
        return _boundaries.boundary_of(boundary, 0)
    for dtype in (each.dtype for each in inputs if each.dtype.kind in "iu"):
        limits: Any = np.iinfo(dtype)
        if not (limits.min <= boundary <= limits.max and boundary % 1 == 0):
            raise UsageError(f"{dtype} cannot hold the boundary {boundary}")
    return _boundaries.boundary_of("constant", boundary)


@dataclass
class _Step:
    """What planning and every device need to know of a function."""

    function: Callable[..., Any]
    library: str
    scratch: Scratch
    shape: tuple[int, ...]
    halo: list[int]
    whole_axes: list[int]
    input_shapes: list[tuple[int, ...]]
    pairings: list[Pairing]
    """For each axis of each input, the result's axis that it runs along. Any other is whole."""
    item_bytes: int
    output_bytes: int
    result_bytes: int | None = None
    """A reduction's result has these, for any chunk."""

    @staticmethod
    def of(
        function: Callable[..., Any],
        inputs: list[_array.Array],
        halo: Halo,
        whole_axes: _reductions.Axes,
        shape: Sequence[int] | None,
        dtypes: list[np.dtype[Any]],
        scratch: Scratch,
        library: str,
    ) -> _Step:
        if not callable(function):
            raise TypeError("the function comes first, and then the arrays")
        shapes = [each.shape for each in inputs]
        widest = max(inputs, key=lambda each: each.ndim)
        common = np.broadcast_shapes(*shapes) if shape is None else widest.shape
        result = tuple(common if shape is None else shape)
        pairings = [
            [
                axis if axis < len(result) and result[axis] == extent else None
                for axis, extent in enumerate(own, len(common) - len(own))
            ]
            for own in shapes
        ]
        paired = {axis for pairing in pairings for axis in pairing}
        whole = _reductions.axes_in(widest, whole_axes)
        if isinstance(halo, Mapping):
            named = {widest.handle.axis(name): width for name, width in halo.items()}
            halo = [named.get(axis, 0) for axis in range(len(common))]
        if np.ndim(halo) > 0 and np.size(halo) != len(common):
            raise UsageError(f"the halo has {np.size(halo)} values, for {len(common)} axes")
        widths = [operator.index(each) for each in np.broadcast_to(halo, len(common))]
        return _Step(
            function,
            _libraries.checked(library),
            scratch if callable(scratch) else _runtime.bytes_in(scratch),
            result,
            [widths[axis] if axis in paired else 0 for axis in range(len(result))],
            [axis for axis in range(len(result)) if axis in whole or axis not in paired],
            shapes,
            pairings,
            max(4, *(each.itemsize for each in inputs)),
            sum(each.itemsize for each in dtypes),
        )

    @property
    def name(self) -> str:
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    def padded(self, chunk: Sequence[int]) -> tuple[int, ...]:
        return tuple(extent + 2 * width for extent, width in zip(chunk, self.halo, strict=True))

    def block_for(self, chunk: Sequence[int]) -> tuple[int, ...]:
        """Returns the shape of the largest block that the function is given."""
        padded = self.padded(chunk)
        blocks = [
            tuple(
                extent if axis is None else padded[axis] for axis, extent in zip(*each, strict=True)
            )
            for each in zip(self.pairings, self.input_shapes, strict=True)
        ]
        return max(blocks, key=math.prod)

    def allowed_bytes(self, chunk: Sequence[int]) -> int:
        block, padded = self.block_for(chunk), math.prod(self.padded(chunk))
        results = padded * self.output_bytes if self.result_bytes is None else self.result_bytes
        if self.scratch is None:
            declared = DEFAULT_COPIES * max(
                max(math.prod(block), padded) * self.item_bytes, results
            )
        else:
            with _runtime.calling_back():
                declared = int(self.scratch(block) if callable(self.scratch) else self.scratch)
        return declared + results + SPARE_BYTES


class _Calls:
    """The calls of a function on one device, on that device's thread, for one pass."""

    def __init__(self, step: _Step, gpu: int, stream: int, is_many: bool, converts: bool) -> None:
        self._step = step
        self._is_many = is_many
        self._converts = converts
        self._library = _libraries.on_device(step.library, gpu, stream)
        self._allowed_bytes = 0

    def close(self) -> None:
        self._library.close()

    def __call__(self, chunk: list[int], inputs: list[Any], outputs: list[Any]) -> None:
        # The budget has room for the largest chunk, and a smaller one may use that too.
        self._allowed_bytes = max(self._allowed_bytes, self._step.allowed_bytes(chunk))
        leases: weakref.WeakSet[_libraries.Lease] = weakref.WeakSet()
        try:
            with _runtime.calling_back(), self._library.computing(self._allowed_bytes):
                self._apply(inputs, outputs, leases)
        except BaseException as error:
            # A debugger would read the frames' blocks after their memory is freed.
            link: BaseException | None = error
            while link and leases:
                traceback.clear_frames(link.__traceback__)
                link = link.__context__
            if isinstance(error, _libraries.TooMuchMemoryError):
                raise self._over_budget(error.args[0], chunk) from None
            raise
        if leases:
            gc.collect()
        if leases:
            raise UsageError(f"{self._step.name} kept a block, whose memory is reused; keep a copy")

    def _apply(self, inputs: list[Any], outputs: list[Any], leases: weakref.WeakSet[Any]) -> None:
        def lent(block: _libraries.Block) -> Any:
            leases.add(lease := _libraries.Lease(block))
            return self._library.view(block, lease)

        returned = self._step.function(*(lent(_libraries.Block(*each)) for each in inputs))
        is_map = self._step.result_bytes is None
        results = (
            returned if self._is_many or (is_map and isinstance(returned, tuple)) else (returned,)
        )
        if not isinstance(results, tuple | list) or len(results) != len(outputs):
            raise TypeError(
                f"{self._step.name} must return {len(outputs)} arrays; pass a dtype for each result"
            )
        for result, block in zip(results, map(_libraries.Block._make, outputs), strict=True):
            if result is None:
                raise TypeError(f"{self._step.name} returned None, and not an array")
            self._library.store(block, self._fitted(self._library.adopt(result), block))

    def _fitted(self, values: Any, block: _libraries.Block) -> Any:
        name, given, wanted = self._step.name, self._library.dtype_of(values), np.dtype(block.dtype)
        is_whole = given.kind in "biu" and wanted.kind in "iu"
        may_narrow = self._converts or wanted.kind in "fc"
        keeps_kind = is_whole or np.can_cast(given, wanted, "same_kind")
        if not (np.can_cast(given, wanted) or (may_narrow and keeps_kind)):
            raise TypeError(
                f"{name} returned {given}, which {wanted} cannot hold; pass dtype='{given}', or "
                "convert it in the function"
            )
        shape, core = tuple(values.shape), tuple(block.shape)
        if shape == core:
            return values
        if self._step.result_bytes is not None or shape != self._step.padded(core):
            raise UsageError(
                f"{name} returned a block of {shape} in place of {core}; "
                "if the result has another shape, pass that as `shape`; axes pair from the first"
            )
        return values[tuple(slice(w, w + n) for w, n in zip(self._step.halo, core, strict=True))]

    def _over_budget(self, needed: int, chunk: list[int]) -> BudgetError:
        block = self._step.block_for(chunk)
        return BudgetError(
            f"{self._step.name} needs at least {_core.format_bytes(needed)} for a block of "
            f"{block}, and has {_core.format_bytes(self._allowed_bytes)}; declare more, as with "
            f"scratch=lambda shape: {math.ceil(2 * needed / math.prod(block))} * math.prod(shape)"
        )
