"""Lazy Fourier transforms, with the names, arguments and types of `scipy.fft`.

>>> import headrace as hr
>>> abs(hr.fft.rfft([1.0, 0.0, -1.0, 0.0])).compute()
array([0., 2., 0.])
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core, _numpy, _reductions
from ._array import Array
from ._reductions import Axes
from ._sources import asarray

Lengths = Sequence[int] | None


def fftn(
    x: Any, s: Lengths = None, axes: Axes = None, norm: str | None = None, **hints: Any
) -> Array:
    """The transform along several axes. SciPy's `overwrite_x` and `workers` do nothing."""
    return _transform(x, s, axes, norm, hints, real=False, inverse=False)


def ifftn(
    x: Any, s: Lengths = None, axes: Axes = None, norm: str | None = None, **hints: Any
) -> Array:
    """The inverse of `fftn`."""
    return _transform(x, s, axes, norm, hints, real=False, inverse=True)


def rfftn(
    x: Any, s: Lengths = None, axes: Axes = None, norm: str | None = None, **hints: Any
) -> Array:
    """The transform of real values, without the negative frequencies of the last axis."""
    return _transform(x, s, axes, norm, hints, real=True, inverse=False)


def irfftn(
    x: Any, s: Lengths = None, axes: Axes = None, norm: str | None = None, **hints: Any
) -> Array:
    """The inverse of `rfftn`."""
    return _transform(x, s, axes, norm, hints, real=True, inverse=True)


def fft2(
    x: Any, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None, **hints: Any
) -> Array:
    """`fftn` along two axes."""
    return fftn(x, s, axes, norm, **hints)


def ifft2(
    x: Any, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None, **hints: Any
) -> Array:
    """`ifftn` along two axes."""
    return ifftn(x, s, axes, norm, **hints)


def rfft2(
    x: Any, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None, **hints: Any
) -> Array:
    """`rfftn` along two axes."""
    return rfftn(x, s, axes, norm, **hints)


def irfft2(
    x: Any, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None, **hints: Any
) -> Array:
    """`irfftn` along two axes."""
    return irfftn(x, s, axes, norm, **hints)


def fft(
    x: Any, n: int | None = None, axis: int | str = -1, norm: str | None = None, **hints: Any
) -> Array:
    """`fftn` along one axis."""
    return fftn(x, None if n is None else [n], axis, norm, **hints)


def ifft(
    x: Any, n: int | None = None, axis: int | str = -1, norm: str | None = None, **hints: Any
) -> Array:
    """`ifftn` along one axis."""
    return ifftn(x, None if n is None else [n], axis, norm, **hints)


def rfft(
    x: Any, n: int | None = None, axis: int | str = -1, norm: str | None = None, **hints: Any
) -> Array:
    """`rfftn` along one axis."""
    return rfftn(x, None if n is None else [n], axis, norm, **hints)


def irfft(
    x: Any, n: int | None = None, axis: int | str = -1, norm: str | None = None, **hints: Any
) -> Array:
    """`irfftn` along one axis."""
    return irfftn(x, None if n is None else [n], axis, norm, **hints)


def fftshift(x: Any, axes: Axes = None) -> Array:
    """Moves the frequency 0 to the middle."""
    return _shifted(asarray(x), axes, 1)


def ifftshift(x: Any, axes: Axes = None) -> Array:
    """The inverse of `fftshift`."""
    return _shifted(asarray(x), axes, -1)


def _shifted(array: Array, axes: Axes, sign: int) -> Array:
    along = _reductions.axes_in(array, axes)
    return _numpy.roll(array, [sign * (array.shape[axis] // 2) for axis in along], along)


def _resized(array: Array, axis: int, length: int) -> Array:
    lacking = length - array.shape[axis]
    if lacking <= 0:
        return array[*(slice(None),) * axis, :length]
    shape = (*array.shape[:axis], lacking, *array.shape[axis + 1 :])
    zeros = _core.broadcast_to(asarray(np.zeros((), array.dtype)).handle, shape)
    return Array(_core.concatenate([array.by_position().handle, zeros], axis))


def _transform(
    x: Any,
    s: Lengths,
    axes: Axes,
    norm: str | None,
    hints: dict[str, Any],
    real: bool,
    inverse: bool,
) -> Array:
    if unknown := hints.keys() - {"overwrite_x", "workers"}:
        raise TypeError(f"there is no argument {min(unknown)!r}")
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"norm is 'backward', 'ortho' or 'forward', and not {norm!r}")
    array = asarray(x)
    if real and not inverse and array.dtype.kind == "c":
        raise TypeError("x must be real")
    array = array.astype(float) if array.dtype.kind in "biu" else array
    along = _reductions.axes_in(array, range(-len(s), 0) if axes is None and s else axes)
    lengths = [array.shape[axis] for axis in along]
    if real and inverse:
        lengths[-1] = max(2 * lengths[-1] - 2, 1)
    if s is not None:
        lengths = [own if given == -1 else given for given, own in zip(s, lengths, strict=True)]
    if min(lengths, default=1) < 1:
        raise ValueError(f"a transform cannot have the lengths {lengths}")
    for axis, length in zip(along, lengths, strict=True):
        array = _resized(
            array, axis, length // 2 + 1 if real and inverse and axis == along[-1] else length
        )

    last = lengths[-1] if real and inverse else None
    result = Array(_core.fft(array.handle, along, real, inverse, last))
    if norm in (None, "backward"):
        return result
    scale: float = math.prod(lengths) ** (0.5 if norm == "ortho" else 1)
    return result * scale if inverse else result / scale
