"""The lazy array."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import (
    _core,
    _elementwise,
    _indexing,
    _labels,
    _libraries,
    _numpy,
    _reductions,
    _results,
    _runtime,
)
from ._errors import UsageError

if TYPE_CHECKING:
    from ._reductions import Axes

Operator = Callable[["Array", Any], "Array"]


def _binary(ufunc: np.ufunc) -> Operator:
    return lambda self, other: _elementwise.apply_ufunc(ufunc, (self, other))


def _operators(ufunc: np.ufunc) -> tuple[Operator, Operator, Operator]:
    def reflected(self: Array, other: Any) -> Array:
        return _elementwise.apply_ufunc(ufunc, (other, self))

    return _binary(ufunc), reflected, _in_place(ufunc)


def _in_place(ufunc: np.ufunc) -> Operator:
    """`x += y` names a new array, which has the type and the shape of the old one."""

    def apply(self: Array, other: Any) -> Array:
        result = _elementwise.apply_ufunc(ufunc, (self, other))
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(
                f"{ufunc.__name__} gives {result.dtype}, which {self.dtype} cannot hold"
            )
        if result.shape != self.shape:
            raise ValueError(f"{ufunc.__name__} gives {result.shape}, and not {self.shape}")
        return result.astype(self.dtype)

    return apply


def _unary(ufunc: np.ufunc) -> Callable[[Array], Array]:
    return lambda self: _elementwise.apply_ufunc(ufunc, (self,))


class Array:
    """An immutable array that is computed only when its values are asked for, chunk by chunk.

    `headrace.open` and `headrace.asarray` make one. Operators, indexing and NumPy's functions give
    further ones. `compute`, `write`, `to_xarray`, `to_device` and `numpy.asarray` run a job.

    >>> import headrace as hr, numpy as np
    >>> x = hr.asarray(np.arange(6, dtype="uint8").reshape(2, 3))
    >>> np.sqrt(x[::-1] * 4.0).max(axis=1)
    <headrace.Array (2,) float64, 16 B>
    """

    def __init__(
        self,
        handle: _core.Array,
        formula: _elementwise.Formula | None = None,
        whole: tuple[_core.Array, str, bool] | None = None,
    ) -> None:
        self.handle = handle
        self.formula = formula
        """A further elementwise operation takes this in place of the handle."""
        self.whole = whole
        """A statistic of all of an array has that array, its name, and whether it skips NaN."""
        self.shape = tuple(handle.shape)
        self.dtype: np.dtype[Any] = np.dtype(handle.dtype)
        _runtime.engine_objects.add(handle)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def dims(self) -> tuple[str, ...]:
        """The names of the axes. One that has none is `dim_0` or the like."""
        return _labels.dims_of(self.handle.metadata())

    @property
    def coords(self) -> dict[str, NDArray[Any]]:
        """The coordinates, by name. Times are numbers in their units; `to_xarray` gives dates."""
        coordinates = self.handle.metadata().coordinates
        return {each.name: _labels.to_numpy(each.read()) for each in coordinates}

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy of the attributes. `assign_attrs` changes them."""
        return _labels.attributes_in(self.handle.metadata().attributes)

    def assign_attrs(self, **attributes: Any) -> Array:
        """Returns the array with these attributes set, or dropped if they are None."""
        metadata = self.handle.metadata()
        for name, value in attributes.items():
            metadata.set_attribute(name, None if value is None else _labels.from_numpy(value))
        return Array(self.handle.with_metadata(metadata))

    def copy(self) -> Array:
        """An immutable array is its own copy."""
        return self

    def by_position(self) -> Array:
        """Returns the array without names and coordinates, so that it broadcasts as in NumPy."""
        return Array(_core.by_position(self.handle))

    def __repr__(self) -> str:
        names = self.handle.metadata().axis_names
        extents = ", ".join(f"{name}: {n}" for name, n in zip(self.dims, self.shape, strict=True))
        shape = f"({extents})" if any(names) else self.shape
        return f"<headrace.Array {shape} {self.dtype}, {_core.format_bytes(self.nbytes)}>"

    # Running

    def compute(self) -> Any:
        """Returns the values as NumPy's array, or as its scalar."""
        return _results.compute(self)[0]

    def to_xarray(self) -> Any:
        """Returns the values as an `xarray.DataArray`, with their labels."""
        return _labels.to_xarray(self.compute(), self.handle.metadata())

    def to_device(self, library: str | None = None) -> Any:
        """Returns the values as an array of "cupy" or "torch", on the GPU if there is one."""
        runtime = _runtime.current()
        job, values = _libraries.job_for(self, library, runtime.gpu)
        runtime.run(job)
        return values

    def persist(self) -> Array:
        """Computes the array now, and keeps it on the devices, or else on the host or a disk."""
        job = _core.Job()
        kept = job.persist(self.handle)
        _runtime.current().run(job)
        return Array(kept())

    def plan(self) -> _runtime.Summary:
        """Returns the passes, chunks and memory that computing the array would take."""
        return _runtime.current().plan(self.handle)

    def write(
        self,
        destination: str | os.PathLike[str],
        *,
        compress: str | None = None,
        chunks: Sequence[int | None] | None = None,
        shards: int | None = None,
        force: bool = False,
        sync: bool = False,
        resume: bool | str = False,
        zarr_format: int | None = None,
        levels: int | None = None,
    ) -> _runtime.Summary:
        """Writes to any destination of the command, with its options, and returns the report.

        An extent of None or -1 in `chunks` is the whole axis. A job with a Python function or an
        array in memory is resumed only if `resume` is a text, which stands for those and must
        change when they do.
        """
        runtime, job, location = _runtime.current(), _core.Job(), os.fspath(destination)
        # A chunk holds whole storage chunks, and a budget holds several chunks with their halos.
        most = runtime.share_of_budgets(64, 1 << 20)
        extents: Any = chunks
        if not isinstance(compress, str | None) or (extents is not None and np.ndim(extents) != 1):
            raise TypeError(
                "compress is a text such as 'zstd', and chunks has an extent for each axis"
            )
        if extents is not None:
            if len(extents) != self.ndim:
                raise UsageError(f"chunks has {len(extents)} extents, for {self.ndim} axes")
            pairs = zip(extents, self.shape, strict=True)
            extents = [max(whole, 1) if own in (None, -1) else own for own, whole in pairs]
        storage = extents, compress or "none", shards, most, zarr_format, levels
        job.write(self.handle, location, force, sync, *storage)
        signature = resume if isinstance(resume, str) else ""
        return runtime.run(job, (location, signature) if resume else None)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a lazy array has no memory to share")
        return np.asarray(self.compute(), dtype)

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError(
                f"an array of {self.shape} is not one value; use any(), all() or compute()"
            )
        return self.compute().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __index__(self) -> int:
        if self.ndim > 0 or self.dtype.kind not in "iu":
            raise TypeError("only a single integer is an index")
        return operator.index(self.item())

    # Elementwise operations

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"dtype"}:
            return NotImplemented
        return _elementwise.apply_ufunc(ufunc, values, **options)

    def __array_function__(self, function: Any, _: Any, values: Any, options: Any) -> Any:
        own = _numpy.FUNCTIONS.get(function)
        return own(*values, **options) if own else NotImplemented

    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __pow__, __rpow__, __ipow__ = _operators(np.power)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift)
    __lt__ = _binary(np.less)
    __le__ = _binary(np.less_equal)
    __gt__ = _binary(np.greater)
    __ge__ = _binary(np.greater_equal)
    __eq__ = _binary(np.equal)  # type: ignore[assignment]
    __ne__ = _binary(np.not_equal)  # type: ignore[assignment]
    __neg__ = _unary(np.negative)
    __pos__ = _unary(np.positive)
    __abs__ = _unary(np.absolute)
    __invert__ = _unary(np.invert)
    conj = _unary(np.conjugate)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """Converts as NumPy does, but a NaN has no integer and fails the job."""
        return _elementwise.astype(self, np.dtype(np.dtype(dtype).name))

    @property
    def real(self) -> Array:
        return self._part("real") if self.dtype.kind == "c" else self

    @property
    def imag(self) -> Array:
        is_complex = self.dtype.kind == "c"
        return self._part("imag") if is_complex else _elementwise.unary("imag", self, self.dtype)

    def _part(self, name: str) -> Array:
        return _elementwise.unary(name, self, np.finfo(self.dtype).dtype)

    def clip(self, min: Any = None, max: Any = None) -> Array:
        result = self
        for bound, ufunc in ((min, np.maximum), (max, np.minimum)):
            if type(bound) is int and self.dtype.kind in "iu":
                limits = np.iinfo(self.dtype)
                is_idle = bound < limits.min if ufunc is np.maximum else bound > limits.max
                bound = None if is_idle else bound
            result = result if bound is None else _elementwise.apply_ufunc(ufunc, (result, bound))
        return result

    def round(self, decimals: int = 0) -> Array:
        if self.dtype.kind in "iu" and decimals >= 0:
            return self
        scale = 10.0 ** abs(decimals)
        whole = _elementwise.apply_ufunc(np.rint, [self * scale if decimals >= 0 else self / scale])
        return (whole / scale if decimals >= 0 else whole * scale).astype(self.dtype)

    # Moving elements

    def __getitem__(self, key: Any) -> Array:
        return _indexing.index(self, key)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[i] for i in range(len(self)))

    def reshape(self, shape: int | Sequence[int], *more: int) -> Array:
        return Array(_core.reshape(self.handle, [*np.atleast_1d(shape).tolist(), *more]))

    def ravel(self) -> Array:
        return self.reshape(self.size)

    flatten = ravel

    def transpose(self, axes: Axes = None, *more: int | str) -> Array:
        given: Any = (axes, *more) if more else axes
        order = _reductions.axes_in(self, given)
        return Array(_core.transpose(self.handle, order[::-1] if axes is None else order))

    @property
    def T(self) -> Array:  # noqa: N802
        return self.transpose()

    def swapaxes(self, axis1: int | str, axis2: int | str) -> Array:
        (first,), (second,) = (_reductions.axes_in(self, each) for each in (axis1, axis2))
        order = list(range(self.ndim))
        order[first], order[second] = second, first
        return self.transpose(order)

    def squeeze(self, axis: Axes = None) -> Array:
        axes = [
            each
            for each in _reductions.axes_in(self, axis)
            if axis is not None or self.shape[each] == 1
        ]
        if any(self.shape[each] != 1 for each in axes):
            raise ValueError("only an axis of length 1 can be squeezed out")
        return self[tuple(0 if each in axes else slice(None) for each in range(self.ndim))]

    # Reductions. An axis may be given by its name.

    def sum(self, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
        return _reductions.statistic(self, "sum", axis, dtype, keepdims)

    def mean(self, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
        return _reductions.statistic(self, "mean", axis, dtype, keepdims)

    def var(
        self, axis: Axes = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
    ) -> Array:
        return _reductions.statistic(self, "var", axis, dtype, keepdims, ddof)

    def std(
        self, axis: Axes = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
    ) -> Array:
        return _reductions.statistic(self, "std", axis, dtype, keepdims, ddof)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _reductions.statistic(self, "min", axis, None, keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _reductions.statistic(self, "max", axis, None, keepdims)

    def argmin(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _reductions.extreme_index(self, "argmin", axis, keepdims)

    def argmax(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _reductions.extreme_index(self, "argmax", axis, keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _reductions.truth(self, "max", axis, keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return _reductions.truth(self, "min", axis, keepdims)

    def cumsum(self, axis: int | str | None = None, dtype: Any = None) -> Array:
        return _reductions.cumsum(self, axis, dtype)
