"""NumPy's indexing."""

from __future__ import annotations

import operator
from types import EllipsisType
from typing import Any

import numpy as np

from . import _array, _core, _results, _sources


def index(array: _array.Array, key: Any) -> _array.Array:
    if getattr(key, "dtype", None) == np.bool_ and key.shape == array.shape:
        return _results.persist_list(_core.select(array.handle, _sources.asarray(key).handle))
    typed = key if isinstance(key, tuple) else (key,)
    keys = _expanded(typed, array.ndim)
    given = [each for each in keys if each is not None]
    lists = [axis for axis, each in enumerate(given) if isinstance(each, np.ndarray)]
    picks = [
        place
        for place, each in enumerate(typed)
        if not isinstance(each, slice | EllipsisType | None)
    ]
    if len(lists) > 1 or (lists and picks[-1] - picks[0] >= len(picks)):
        raise TypeError("a list of indices is supported only alone, or right beside integers")

    ranges = [_range_of(each, axis, array.shape[axis]) for axis, each in enumerate(given)]
    handle = array.handle
    if ranges != [range(extent) for extent in array.shape]:
        starts = [each.start if each else 0 for each in ranges]
        steps = [each.step if len(each) > 1 else 1 for each in ranges]
        handle = _core.slice(handle, starts, [len(each) for each in ranges], steps)
    for axis in lists:
        handle = _taken(handle, axis, given[axis])
    for axis in reversed(range(array.ndim)):
        if isinstance(given[axis], int):
            handle = _core.plane(handle, axis, 0)
    if len(given) < len(keys):
        extents = iter(handle.shape)
        kept = [each for each in keys if not isinstance(each, int)]
        handle = _core.reshape(handle, [1 if each is None else next(extents) for each in kept])
    return _array.Array(handle)


def _expanded(keys: tuple[Any, ...], rank: int) -> list[Any]:
    """Returns a slice, an integer or a list for each axis, with the new axes between them."""
    gaps = [place for place, each in enumerate(keys) if each is Ellipsis]
    count = sum(each is not None and each is not Ellipsis for each in keys)
    if len(gaps) > 1:
        raise IndexError("an index can have only one ellipsis")
    if count > rank:
        raise IndexError(f"{count} indices are too many for an array of {rank} axes")
    gap = gaps[0] if gaps else len(keys)
    filled = (*keys[:gap], *[slice(None)] * (rank - count), *keys[gap + 1 :])
    return [_checked(each) for each in filled]


def _checked(key: Any) -> Any:
    if key is None or isinstance(key, slice):
        return key
    if isinstance(key, _array.Array) and key.ndim > 0:
        raise TypeError("a lazy index must be a mask of the array's shape; compute any other first")
    values = np.asarray(key)
    if values.ndim == 1 and (values.dtype.kind in "biu" or values.size == 0):
        return values
    if values.ndim > 0 or values.dtype.kind == "b":
        raise TypeError("an index is an integer, a slice, None, a flat list, or a mask")
    return operator.index(key)


def _range_of(key: Any, axis: int, extent: int) -> range:
    if isinstance(key, slice):
        return range(extent)[key]
    if isinstance(key, np.ndarray):
        return range(extent)
    if not -extent <= key < extent:
        raise IndexError(f"the index {key} is outside axis {axis}, of length {extent}")
    return range(key % extent, key % extent + 1)


def _taken(handle: _core.Array, axis: int, key: Any) -> _core.Array:
    extent = handle.shape[axis]
    if key.dtype.kind == "b" and len(key) != extent:
        raise IndexError(f"a mask of {len(key)} does not suit axis {axis}, of length {extent}")
    given = (np.flatnonzero(key) if key.dtype.kind == "b" else key).tolist()
    indices = [_range_of(each, axis, extent).start for each in given]
    if axis == 0:
        return _core.take(handle, indices)
    swapped = list(range(len(handle.shape)))
    swapped[0], swapped[axis] = axis, 0
    return _core.transpose(_core.take(_core.transpose(handle, swapped), indices), swapped)
