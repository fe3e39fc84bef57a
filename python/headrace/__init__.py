"""Lazy arrays that are larger than GPU memory, with NumPy's manners.

>>> import headrace as hr
>>> ramp = hr.asarray([[1.0, 2.0], [3.0, 4.0]])
>>> (ramp * 2).sum(axis=0).compute()
array([ 8., 12.])
"""

from . import _core, fft, ndimage
from ._array import Array
from ._chunks import chunks
from ._errors import (
    BudgetError,
    CancelledError,
    DataError,
    DeviceError,
    Error,
    IoError,
    UsageError,
)
from ._functions import Reduction, map_chunks, reduce_chunks
from ._results import compute
from ._runtime import Runtime, Summary
from ._sources import asarray, open
from ._steps import bin, flatfield, reduce, regions

__version__: str = _core.version

__all__ = [
    "Array",
    "BudgetError",
    "CancelledError",
    "DataError",
    "DeviceError",
    "Error",
    "IoError",
    "Reduction",
    "Runtime",
    "Summary",
    "UsageError",
    "asarray",
    "bin",
    "chunks",
    "compute",
    "fft",
    "flatfield",
    "map_chunks",
    "ndimage",
    "open",
    "reduce",
    "reduce_chunks",
    "regions",
]
