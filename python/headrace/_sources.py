"""Arrays from files, and from other libraries' memory."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _array, _core, _labels, _runtime

Location = str | os.PathLike[str]


def open(
    location: Location | Iterable[Location], *, decode: bool = True, stack: bool = False
) -> _array.Array:
    """Opens any source of the command: `FILE::DATASET[SLICES]`, a pattern, or a list of files.

    With `decode`, packed values are unpacked and missing ones become NaN. With `stack`, several
    files are joined along a new first axis.
    """
    _runtime.require_usable()
    locations = [location] if isinstance(location, str | os.PathLike) else location
    handle = _core.open([os.fspath(each) for each in locations], decode, stack)
    if handle.dtype == "bfloat16":
        handle = _core.cast(handle, "float32")
    if handle.dtype not in np.sctypeDict:
        raise TypeError(f"{location} is a table; name one of its members, as in FILE::TABLE/MEMBER")
    return _array.Array(handle)


def asarray(values: Any) -> _array.Array:
    """Wraps an array of NumPy, CuPy, PyTorch or xarray, and keeps it alive.

    One that is dense and in the machine's byte order is not copied, so later changes to it show.

    >>> import headrace as hr
    >>> hr.asarray([[1, 2, 3]]).shape
    (1, 3)
    """
    if isinstance(values, _array.Array):
        return values
    _runtime.require_usable()
    library = type(values).__module__.partition(".")[0]
    if isinstance(values, list | tuple) and _holds_lazy_arrays(values):
        stacked: Any = np.stack([asarray(each) for each in values])
        return asarray(stacked)
    if library == "xarray" and not hasattr(values, "dtype"):
        raise TypeError("a Dataset is several arrays; take one of its variables")
    if library == "xarray" and not values.chunks:
        bare = asarray(values.data)
        return _array.Array(bare.handle.with_metadata(_labels.metadata_of(values)))
    if library == "torch":
        values = values.detach().resolve_conj().resolve_neg().contiguous()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
        values = values if values.is_cuda and values.numel() > 0 else values.cpu().numpy()
    elif library == "cupy":
        values = values.astype(values.dtype, "C", copy=False) if values.size else values.get()
    elif library == "headrace":
        raise TypeError(f"this {type(values).__name__} is no array; compute it first")
    elif isinstance(values, np.ma.MaskedArray):
        raise TypeError("the mask would be lost; use its filled(numpy.nan)")
    elif not isinstance(
        values, np.ndarray | np.generic | list | tuple | range | int | float | complex
    ):
        raise TypeError(
            f"this {type(values).__name__} would be loaded whole; give its file to headrace.open, "
            "or load it with numpy.asarray"
        )
    if hasattr(values, "__cuda_array_interface__"):
        interface = values.__cuda_array_interface__
        name = np.dtype(interface["typestr"]).name
        return _array.Array(
            _core.in_memory(interface["data"][0], interface["shape"], name, True, values)
        )
    return _from_host(np.asarray(values))


def _holds_lazy_arrays(values: Any) -> bool:
    is_nested = isinstance(values, list | tuple)
    return any(map(_holds_lazy_arrays, values)) if is_nested else isinstance(values, _array.Array)


def _from_host(values: Any) -> _array.Array:
    if values.dtype.kind not in "biufc":
        raise TypeError(f"Headrace computes on numbers, and not on {values.dtype}")
    if values.flags.f_contiguous and not values.flags.c_contiguous:
        return _from_host(values.T).T
    dense = np.require(values, values.dtype.name, ["C", "A"])
    return _array.Array(
        _core.in_memory(dense.ctypes.data, dense.shape, dense.dtype.name, False, dense)
    )
