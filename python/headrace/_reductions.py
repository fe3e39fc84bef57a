"""Reductions with NumPy's types, and its treatment of NaN."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from . import _array, _core, _elementwise
from ._errors import DataError

Axes = int | str | Sequence[int | str] | None


def axes_in(array: _array.Array, axes: Axes) -> list[int]:
    """An axis may be given by its name."""
    if axes is None:
        return list(range(array.ndim))
    given = np.array(axes, object, ndmin=1).tolist()
    numbers = [array.handle.axis(each) if isinstance(each, str) else each for each in given]
    return list(normalize_axis_tuple(numbers, array.ndim))


def _project(
    array: _array.Array, name: str, axis: Axes, keepdims: bool, **options: Any
) -> _array.Array:
    if array.dtype.kind == "c":
        raise TypeError(f"the {name} of complex numbers is not supported")
    axes = axes_in(array, axis)
    return _array.Array(
        _core.project(array.handle, _core.Statistic[name], axes, keepdims, **options)
    )


def _type_for(name: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.asarray(getattr(np, name)(np.ones(1, dtype))).dtype


def statistic(
    array: _array.Array,
    name: str,
    axis: Axes = None,
    dtype: Any = None,
    keepdims: bool = False,
    ddof: float = 0,
    skip_nan: bool = False,
) -> _array.Array:
    """A `sum`, `mean`, `min`, `max`, `var` or `std`."""
    wanted = _type_for(name, array.dtype) if dtype is None else np.dtype(dtype)
    if array.dtype.kind == "c" and name in ("sum", "mean"):
        known = (
            _elementwise.where(np.isnan(array), math.nan * (1 + 1j), array) if skip_nan else array
        )
        real, imaginary = (
            statistic(part, name, axis, None, keepdims, 0, skip_nan)
            for part in (known.real, known.imag)
        )
        return (real + 1j * imaginary).astype(wanted)
    if dtype is not None and wanted.kind != "f":
        array = array.astype(wanted)
    terms = math.prod(array.shape[each] for each in axes_in(array, axis))
    if name == "mean" and array.dtype.kind in "biu" and array.itemsize <= 2:
        return (statistic(array, "sum", axis, None, keepdims) / terms).astype(wanted)

    values = array.astype(wanted) if wanted == np.float64 and array.itemsize < 8 else array
    if array.dtype.kind in "iu" and array.itemsize == 8 and wanted.kind == "f" and name == "sum":
        values = array.astype(float)
    result = _project(values, name, axis, keepdims, skip_nan=skip_nan or array.dtype.kind != "f")
    if ddof:
        count = _project(array, "count", axis, keepdims) if skip_nan else np.float64(terms)
        with np.errstate(divide="ignore", invalid="ignore"):
            factor = count / np.maximum(count - ddof, 0)
        return (result * (factor if name == "var" else np.sqrt(factor))).astype(wanted)
    result = result.astype(wanted)
    if result.ndim == 0 and array.size > 0 and (wanted.kind == "f" or dtype is None):
        result = _array.Array(result.handle, whole=(array.handle, name, skip_nan))
    return result


def from_stats(stats: dict[str, Any], name: str, skip_nan: bool, dtype: np.dtype[Any]) -> Any:
    if stats["nan_count"] > 0 and not skip_nan:
        return np.array(math.nan, dtype)
    value = stats["std"] ** 2 if name == "var" else stats[name]
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
        raise DataError(f"the {name} {value} overflows {dtype}")
    return np.array(value, dtype)


def extreme_index(
    array: _array.Array, name: str, axis: Axes, keepdims: bool, skip_nan: bool = False
) -> _array.Array:
    found = _project(array, name, axis, keepdims)
    if math.prod(array.shape[each] for each in axes_in(array, axis)) == 0:
        raise ValueError(f"an empty sequence has no {name}")
    if array.dtype.kind != "f":
        return found
    if skip_nan:
        # NaN has no integer, so a slice that is all NaN fails the job, as it does in NumPy.
        return _elementwise.where(found < 0, math.nan, found).astype(found.dtype)
    places = _elementwise.where(np.isnan(array), np.float32(1), np.float32("nan"))
    first_nan = _project(places, "argmax", axis, keepdims)
    return _elementwise.where(first_nan < 0, found, first_nan)


def percentile(
    array: _array.Array, q: Any, axis: Axes, keepdims: bool, skip_nan: bool = False
) -> _array.Array:
    percents = np.asarray(q, float)
    if percents.ndim > 1:
        raise TypeError("q is a number or a flat list")
    wanted = np.asarray(np.percentile(np.ones(1, np.result_type(array.dtype, 0)), q)).dtype
    values = array.astype(wanted) if wanted == np.float64 and array.itemsize < 8 else array
    result = _project(values, "percentile", axis, keepdims, q=percents.ravel().tolist())
    if not skip_nan and array.dtype.kind == "f":
        result = _elementwise.where(truth(np.isnan(array), "max", axis, keepdims), math.nan, result)
    return (result[None] if percents.shape == (1,) else result).astype(wanted)


def truth(array: Any, name: str, axis: Axes, keepdims: bool) -> _array.Array:
    """`any` is the `max` of the truth values, and `all` their `min`."""
    flags = array.astype(bool)
    if array.size > 0:
        return statistic(flags, name, axis, None, keepdims)
    counts = statistic(flags, "sum", axis, None, keepdims)
    return counts > 0 if name == "max" else counts == 0


def cumsum(array: _array.Array, axis: int | str | None, dtype: Any) -> _array.Array:
    wanted = _type_for("sum", array.dtype) if dtype is None else np.dtype(dtype)
    line = array.ravel() if axis is None else array
    values = line if dtype is None else line.astype(wanted)
    (along,) = axes_in(line, 0 if axis is None else axis)
    return _array.Array(_core.cumsum(values.handle, along)).astype(wanted)
