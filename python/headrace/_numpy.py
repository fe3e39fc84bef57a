"""What NumPy's functions do with an Array. NumPy raises a TypeError for any that is not here."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from . import _array, _core, _elementwise, _reductions, _results, _runtime, _sources

if TYPE_CHECKING:
    from ._reductions import Axes


def _joined(join: Any, arrays: Sequence[Any], axis: int | str | None = 0) -> _array.Array:
    parts = [_sources.asarray(each) for each in arrays]
    if axis is None:
        parts, axis = [each.ravel() for each in parts], 0
    dtype = np.result_type(*(each.dtype for each in parts))
    along = parts[0].handle.axis(axis) if isinstance(axis, str) else axis
    return _array.Array(join([each.astype(dtype).handle for each in parts], along))


def _moveaxis(a: _array.Array, source: Axes, destination: Axes) -> _array.Array:
    moved = _reductions.axes_in(a, source)
    order = [axis for axis in range(a.ndim) if axis not in moved]
    for place, axis in sorted(zip(_reductions.axes_in(a, destination), moved, strict=True)):
        order.insert(place, axis)
    return a.transpose(order)


def _expand_dims(a: _array.Array, axis: int | Sequence[int]) -> _array.Array:
    rank = a.ndim + np.size(axis)
    added = normalize_axis_tuple(axis, rank)
    return a[tuple(None if each in added else slice(None) for each in range(rank))]


def _flip(m: _array.Array, axis: Axes = None) -> _array.Array:
    axes = _reductions.axes_in(m, axis)
    return m[tuple(slice(None, None, -1 if each in axes else 1) for each in range(m.ndim))]


def roll(a: _array.Array, shift: Any, axis: Axes = None) -> _array.Array:
    if axis is None:
        return roll(a.ravel(), shift, 0).reshape(a.shape)
    # As in xarray, the values move and their coordinates stay.
    labels = a.handle.metadata()
    for count, along in np.broadcast(shift, _reductions.axes_in(a, axis)):
        if a.size > 0 and (cut := -count % a.shape[along]):
            before = (slice(None),) * along
            parts = [a[*before, cut:], a[*before, :cut]]
            a = _joined(_core.concatenate, parts, int(along))
    return _array.Array(a.handle.with_metadata(labels))


def _diff(a: _array.Array, n: int = 1, axis: int | str = -1) -> _array.Array:
    before = (slice(None),) * _reductions.axes_in(a, axis)[0]
    for _ in range(n):
        later, earlier = a[*before, 1:], a[*before, :-1].by_position()
        a = later != earlier if a.dtype == bool else later - earlier
    return a


def _where(condition: Any, *choices: Any) -> _array.Array:
    if len(choices) != 2:
        raise TypeError("where takes a condition and two choices; for indices, use argwhere")
    return _elementwise.where(condition, *choices)


def _sort(a: _array.Array, axis: int | None = -1) -> _array.Array:
    if axis is not None and a.ndim != 1:
        raise TypeError("only all elements can be sorted; pass axis=None")
    return _array.Array(_core.sort(a.handle))


def _broadcast_to(array: _array.Array, shape: int | Sequence[int]) -> _array.Array:
    return _array.Array(_core.broadcast_to(array.handle, np.atleast_1d(shape).tolist()))


def _nan_to_num(
    x: _array.Array, *, nan: float = 0, posinf: float | None = None, neginf: float | None = None
) -> _array.Array:
    if x.dtype.kind in "biu":
        return x
    most = np.finfo(x.dtype).max
    for test, value in [
        (np.isnan(x), nan),
        (x == np.inf, most if posinf is None else posinf),
        (x == -np.inf, -most if neginf is None else neginf),
    ]:
        x = _elementwise.where(test, x.dtype.type(value), x)
    return x


def _histogram(
    a: _array.Array, bins: int = 10, range: tuple[float, float] | None = None
) -> tuple[Any, Any]:
    if not isinstance(bins, int | np.integer):
        raise TypeError("only a number of equal bins is supported")
    job = _core.Job()
    result = job.histogram(a.handle, bins, range)
    _runtime.current().run(job)
    counts, edges = result()
    # Rounded to float16, the edges would not be those that the values were counted between.
    return np.array(counts), np.array(edges, np.promote_types(np.result_type(a.dtype, 0.0), "f4"))


def _skipping_nan(name: str) -> Callable[..., _array.Array]:
    def reduce(
        a: _array.Array,
        axis: Axes = None,
        dtype: Any = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> _array.Array:
        if name.startswith("arg"):
            return _reductions.extreme_index(a, name, axis, keepdims, skip_nan=True)
        return _reductions.statistic(a, name, axis, dtype, keepdims, ddof, skip_nan=True)

    return reduce


def _quantiles(prefix: str) -> dict[str, Callable[..., _array.Array]]:
    def percentile(
        a: _array.Array, q: Any, axis: Axes = None, *, keepdims: bool = False
    ) -> _array.Array:
        return _reductions.percentile(a, q, axis, keepdims, skip_nan=bool(prefix))

    def quantile(a: _array.Array, q: Any, axis: Axes = None, **options: bool) -> _array.Array:
        return percentile(
            a, np.array(q) * 100 if isinstance(q, list | tuple) else q * 100, axis, **options
        )

    return {
        prefix + "percentile": percentile,
        prefix + "quantile": quantile,
        prefix + "median": lambda a, axis=None, **options: percentile(a, 50, axis, **options),
    }


def _method(name: str) -> Callable[..., Any]:
    return lambda a, *more, **options: getattr(_sources.asarray(a), name)(*more, **options)


_STATISTICS = ["sum", "mean", "min", "max", "std", "var", "argmin", "argmax"]
_METHODS = ["any", "all", "cumsum", "astype", "copy", "round", "ravel", "squeeze", "swapaxes"]

_BY_NAME: dict[str, Callable[..., Any]] = {
    **{name: _method(name) for name in _STATISTICS + _METHODS},
    **{"nan" + name: _skipping_nan(name) for name in _STATISTICS},
    **_quantiles(""),
    **_quantiles("nan"),
    "amin": _method("min"),
    "amax": _method("max"),
    "clip": lambda a, a_min=None, a_max=None, **bounds: _sources.asarray(a).clip(
        bounds.pop("min", a_min), bounds.pop("max", a_max), **bounds
    ),
    "around": _method("round"),
    "count_nonzero": lambda a, axis=None, **options: a.astype(bool).sum(axis, **options),
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "result_type": lambda *given: np.result_type(*(getattr(each, "dtype", each) for each in given)),
    "real": lambda val: val.real,
    "imag": lambda val: val.imag,
    "angle": lambda z: np.arctan2(z.imag, z.real),
    "reshape": lambda a, shape: a.reshape(shape),
    "transpose": lambda a, axes=None: a.transpose(axes),
    "concatenate": functools.partial(_joined, _core.concatenate),
    "stack": functools.partial(_joined, _core.stack),
    "where": _where,
    "argwhere": lambda a: _results.persist_list(_core.argwhere(a.handle)),
    "moveaxis": _moveaxis,
    "expand_dims": _expand_dims,
    "flip": _flip,
    "roll": roll,
    "diff": _diff,
    "sort": _sort,
    "broadcast_to": _broadcast_to,
    "nan_to_num": _nan_to_num,
    "histogram": _histogram,
}

FUNCTIONS = {getattr(np, name): function for name, function in _BY_NAME.items()}
