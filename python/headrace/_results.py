"""Running jobs for their values."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _array, _core, _functions, _labels, _reductions, _runtime


def compute(*results: _array.Array | _functions.Reduction) -> tuple[Any, ...]:
    """Runs one job for several results, which share the reading of their inputs where they can.

    >>> import headrace as hr
    >>> x = hr.asarray([3.0, 1.0, 2.0])
    >>> hr.compute(x.min(), x.max())
    (np.float64(1.0), np.float64(3.0))
    """
    job = _core.Job()
    stats_of = functools.cache(job.stats)

    def added(result: _array.Array | _functions.Reduction) -> Callable[[], Any]:
        if isinstance(result, _functions.Reduction):
            totals = job.reduce(result.handle)
            return lambda: _labels.to_numpy(totals())
        if not isinstance(result, _array.Array):
            raise TypeError(f"compute takes lazy arrays, and not a {type(result).__name__}")
        if result.whole:
            array, name, skip_nan = result.whole
            stats = stats_of(array)
            return lambda: _reductions.from_stats(stats(), name, skip_nan, result.dtype)
        values = np.empty(result.shape, result.dtype)
        job.write_to_memory(result.handle, values.ctypes.data, False)
        return lambda: values

    getters = [added(result) for result in results]
    if getters:
        _runtime.current().run(job)
    return tuple(values if values.ndim else values[()] for values in (get() for get in getters))


def persist_list(rows: _core.List) -> _array.Array:
    """The data decides a list's length, so it is computed at once."""
    job = _core.Job()
    kept = job.persist_list(rows)
    _runtime.current().run(job)
    return _array.Array(kept())
