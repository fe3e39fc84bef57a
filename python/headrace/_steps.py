"""The command's steps that NumPy and SciPy have no name for."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _labels, _reductions, _runtime
from ._array import Array
from ._errors import UsageError
from ._sources import asarray


def _named(choices: Any, name: str) -> Any:
    if name not in choices.__members__:
        raise UsageError(f"{name!r} is not one of {', '.join(choices.__members__)}")
    return choices[name]


def reduce(
    array: Any,
    op: str,
    axis: _reductions.Axes = None,
    *,
    by: Any = None,
    weights: Any = None,
    q: float | Sequence[float] = (),
    keepdims: bool = False,
) -> Array:
    """The command's `reduce`, which leaves NaN out, and takes weights and groups.

    `by` is an array of keys, which is read at once for their count, or text such as "time.month".

    >>> import headrace as hr
    >>> hr.reduce([1.0, 2.0, 4.0], "sum", by=[0, 1, 0]).compute()
    array([5., 2.])
    """
    values, groups = asarray(array), None
    if isinstance(by, str):
        coordinate, _, period = by.replace(".dt.", ".").rpartition(".")
        if not coordinate:
            raise UsageError(
                f"{by!r} is not a coordinate and a part of its dates, such as 'time.month'"
            )
        groups = _core.Groups.of_dates(values.handle, coordinate, _named(_core.Period, period))
    elif by is not None:
        job, keys = _core.Job(), asarray(by).handle
        count = job.group_count(keys)
        _runtime.current().run(job)
        groups = _core.Groups.of_keys(keys, count())
    return Array(
        _core.project(
            values.handle,
            _named(_core.Statistic, op),
            None if axis is None else _reductions.axes_in(values, axis),
            keepdims,
            q=np.atleast_1d(q).tolist(),
            weights=None if weights is None else asarray(weights).handle,
            by=groups,
        )
    )


def bin(array: Any, factor: int | Sequence[int] | Mapping[str, int], op: str = "mean") -> Array:
    """A statistic of each block. What is left over along an axis is dropped.

    >>> import headrace as hr
    >>> hr.bin([1.0, 3.0, 5.0, 7.0, 9.0], 2).compute()
    array([2., 6.])
    """
    factors = dict(factor) if isinstance(factor, Mapping) else np.atleast_1d(factor).tolist()
    return Array(_core.bin(asarray(array).handle, factors, _named(_core.Statistic, op)))


def flatfield(frames: Any, dark: Any, flat: Any) -> Array:
    """`(frames - dark) / (flat - dark)`. A reference of several frames is averaged."""
    return Array(_core.flatfield(*(asarray(each).handle for each in (frames, dark, flat))))


def regions(labels: Any, values: Any = None) -> dict[str, NDArray[Any]]:
    """Runs the command's `regions`, and returns the columns of its table.

    >>> import headrace as hr
    >>> hr.regions([0, 2, 2, 5])["count"]
    array([2, 1])
    """
    job = _core.Job()
    rows = _core.regions(asarray(labels).handle, None if values is None else asarray(values).handle)
    table = job.collect_table(rows)
    _runtime.current().run(job)
    return {name: _labels.to_numpy(column) for name, column in table()}
