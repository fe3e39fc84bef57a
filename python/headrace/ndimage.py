"""Lazy filters, resampling and labelling, with the names and arguments of `scipy.ndimage`.

Functions that do arithmetic turn integers into floats, unless `output` names a type.

>>> import headrace as hr
>>> hr.ndimage.median_filter([1, 9, 2, 3], size=3).compute()
array([1, 2, 3, 3])
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _core, _elementwise, _labels, _reductions
from ._array import Array
from ._boundaries import Modes, boundary_of
from ._errors import UsageError
from ._reductions import Axes
from ._sources import asarray

Integers = int | Sequence[int]
Floats = float | Sequence[float]


class _Input:
    """An array, and the axes along which a function works."""

    def __init__(self, values: Any, axes: Axes = None, output: Any = None) -> None:
        self.array = asarray(values)
        if self.array.dtype.kind == "c":
            raise TypeError("complex numbers are not supported; take .real and .imag apart")
        if isinstance(output, np.ndarray | Array):
            raise TypeError("the result is lazy, so `output` can only name its type")
        self.axes = _reductions.axes_in(self.array, axes)
        self.output = None if output is None else np.dtype(output)

    @property
    def for_arithmetic(self) -> _core.Array:
        """It is float64 if the output needs that."""
        is_wide = self.output is not None and self.output.char not in "ef"
        return (self.array.astype(float) if is_wide else self.array).handle

    def spread(self, given: Any, rest: Any) -> list[Any]:
        """Returns a value for every axis, given one, or one for each of the chosen axes."""
        values = list(given) if np.ndim(given) > 0 else [given] * len(self.axes)
        if len(values) != len(self.axes):
            raise UsageError(f"{given} has {len(values)} values, for {len(self.axes)} axes")
        chosen = dict(zip(self.axes, values, strict=True))
        return [chosen.get(axis, rest) for axis in range(self.array.ndim)] or [rest]

    def boundary(self, mode: Modes, cval: Any) -> _core.Boundary:
        return boundary_of(mode if isinstance(mode, str) else self.spread(mode, "reflect"), cval)

    def lined_up(self, window: Any) -> Any:
        """SciPy pairs a window's axes with the chosen ones in their rising order."""
        if window.ndim != len(self.axes):
            raise UsageError(f"a window of {window.shape} does not suit {len(self.axes)} axes")
        extents = iter(window.shape)
        return window.reshape(
            [next(extents) if axis in self.axes else 1 for axis in range(self.array.ndim)]
        )

    def window(self, size: Integers | None, footprint: Any, origin: Integers) -> _core.Window:
        origins = self.spread(origin, 0)
        if footprint is not None:
            taps = self.lined_up(np.asarray(footprint, bool))
            return _core.Window.of_footprint(_labels.from_numpy(taps), origins)
        if size is None:
            raise UsageError("a filter needs a size or a footprint")
        return _core.Window.of_size(self.spread(size, 1), origins)

    def result(self, handle: _core.Array, rounds: bool = False) -> Array:
        """SciPy's filters cut fractions off for an integer output, and its interpolation rounds."""
        result = Array(handle)
        if self.output is None:
            return result
        if rounds and self.output.kind in "iu" and result.dtype.kind == "f":
            limits = np.iinfo(self.output)
            away = _elementwise.where(result > 0, result + 0.5, result - 0.5)
            result = away.clip(float(limits.min), np.nextafter(limits.max + 1.0, 0))
        elif self.output.kind in "iu" and result.dtype.kind == "f":
            # A flat area of 100 may come out a rounding error lower, and must not become 99.
            result = result * (1 + 1e-14)
        return result.astype(self.output)


def gaussian_filter(
    input: Any,
    sigma: Floats,
    order: Integers = 0,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Axes = None,
) -> Array:
    """Smooths with a Gaussian, or with its derivatives."""
    given = _Input(input, axes, output)
    radii = given.spread(radius, None)
    if any(each is not None and (each < 0 or each != int(each)) for each in radii):
        raise UsageError(f"a radius is a whole number from 0 up, and not {radius}")
    sigmas = given.spread(sigma, 0)
    orders = [
        each if width > 0 else 0 for each, width in zip(given.spread(order, 0), sigmas, strict=True)
    ]
    ends = [-1 if each is None else int(each) for each in radii]
    boundary = given.boundary(mode, cval)
    return given.result(
        _core.gaussian(given.for_arithmetic, sigmas, orders, ends, truncate, boundary)
    )


def gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Array:
    """`gaussian_filter` along one axis."""
    return gaussian_filter(
        input, sigma, order, output, mode, cval, truncate, radius=radius, axes=axis
    )


def _derivatives(
    given: _Input, order: int, sigma: Floats, mode: Modes, cval: float, options: Any
) -> list[Array]:
    values = Array(given.for_arithmetic)
    return [
        gaussian_filter(
            values,
            sigma,
            [order * (each == axis) for each in given.axes],
            None,
            own,
            cval,
            axes=given.axes,
            **options,
        )
        for axis, own in enumerate(given.spread(mode, "reflect"))
        if axis in given.axes
    ]


def gaussian_laplace(
    input: Any,
    sigma: Floats,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    *,
    axes: Axes = None,
    **options: Any,
) -> Array:
    """The sum of the Gaussian second derivatives."""
    given = _Input(input, axes, output)
    terms = _derivatives(given, 2, sigma, mode, cval, options) or [given.array]
    return given.result(functools.reduce(operator.add, terms).handle)


def gaussian_gradient_magnitude(
    input: Any,
    sigma: Floats,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    *,
    axes: Axes = None,
    **options: Any,
) -> Array:
    """The length of the Gaussian gradient."""
    given = _Input(input, axes, output)
    squares = [each**2 for each in _derivatives(given, 1, sigma, mode, cval, options)]
    return given.result(
        (functools.reduce(operator.add, squares) ** 0.5 if squares else given.array).handle
    )


def uniform_filter(
    input: Any,
    size: Integers = 3,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """The mean of each window."""
    given = _Input(input, axes, output)
    window = given.window(np.maximum(size, 1).tolist(), None, origin)
    return given.result(
        _core.uniform_filter(given.for_arithmetic, window, given.boundary(mode, cval))
    )


def _selecting(select: Callable[..., _core.Array], name: str) -> Callable[..., Array]:
    def apply(
        input: Any,
        size: Integers | None = None,
        footprint: Any = None,
        output: Any = None,
        mode: Modes = "reflect",
        cval: float = 0.0,
        origin: Integers = 0,
        *,
        axes: Axes = None,
    ) -> Array:
        given = _Input(input, axes, output)
        window = given.window(size, footprint, origin)
        return given.result(select(given.array.handle, window, given.boundary(mode, cval)))

    apply.__name__ = apply.__qualname__ = f"{name}_filter"
    apply.__doc__ = f"The {name} of each window."
    return apply


minimum_filter = _selecting(_core.minimum_filter, "minimum")
maximum_filter = _selecting(_core.maximum_filter, "maximum")
median_filter = _selecting(_core.median_filter, "median")


def rank_filter(
    input: Any,
    rank: int,
    size: Integers | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """The value of each window that has `rank` lower ones."""
    given = _Input(input, axes, output)
    window, boundary = given.window(size, footprint, origin), given.boundary(mode, cval)
    return given.result(
        _core.rank_filter(given.array.handle, operator.index(rank), window, boundary)
    )


def percentile_filter(
    input: Any,
    percentile: float,
    size: Integers | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """The value of each window at a percentile."""
    given = _Input(input, axes, output)
    window, boundary = given.window(size, footprint, origin), given.boundary(mode, cval)
    return given.result(_core.percentile_filter(given.array.handle, percentile, window, boundary))


def _along_one_axis(function: Callable[..., Array]) -> Callable[..., Array]:
    def apply(
        input: Any,
        size: int,
        axis: int = -1,
        output: Any = None,
        mode: str = "reflect",
        cval: float = 0.0,
        origin: int = 0,
    ) -> Array:
        return function(input, size, output=output, mode=mode, cval=cval, origin=origin, axes=axis)

    apply.__name__ = apply.__qualname__ = f"{function.__name__}1d"
    apply.__doc__ = f"`{function.__name__}` along one axis."
    return apply


uniform_filter1d = _along_one_axis(uniform_filter)
minimum_filter1d = _along_one_axis(minimum_filter)
maximum_filter1d = _along_one_axis(maximum_filter)


def _weighted(
    apply: Any, given: _Input, weights: Any, mode: str, cval: float, origin: Integers
) -> Array:
    kernel = given.lined_up(_Input(weights).array.by_position()).handle
    origins = given.spread(origin, 0)
    return given.result(apply(given.for_arithmetic, kernel, origins, given.boundary(mode, cval)))


def convolve(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Convolves with any kernel, by FFT if that is large."""
    return _weighted(_core.convolve, _Input(input, axes, output), weights, mode, cval, origin)


def correlate(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """`convolve` without mirroring the kernel."""
    return _weighted(_core.correlate, _Input(input, axes, output), weights, mode, cval, origin)


def convolve1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Array:
    """`convolve` along one axis."""
    return convolve(input, weights, output, mode, cval, origin, axes=axis)


def correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Array:
    """`correlate` along one axis."""
    return correlate(input, weights, output, mode, cval, origin, axes=axis)


def _edges(given: _Input, axis: int, across: list[int], mode: Modes, cval: float) -> Array:
    (along,) = _reductions.axes_in(given.array, axis)
    modes = given.spread(mode, "reflect")
    result = correlate1d(Array(given.for_arithmetic), [-1, 0, 1], along, None, modes[along], cval)
    for other in given.axes:
        if other != along:
            result = correlate1d(result, across, other, None, modes[other], cval)
    return given.result(result.handle)


def sobel(
    input: Any, axis: int = -1, output: Any = None, mode: Modes = "reflect", cval: float = 0.0
) -> Array:
    """A difference along one axis, smoothed along the others with the weights 1, 2, 1."""
    return _edges(_Input(input, None, output), axis, [1, 2, 1], mode, cval)


def prewitt(
    input: Any, axis: int = -1, output: Any = None, mode: Modes = "reflect", cval: float = 0.0
) -> Array:
    """A difference along one axis, summed over three neighbours along the others."""
    return _edges(_Input(input, None, output), axis, [1, 1, 1], mode, cval)


def laplace(
    input: Any, output: Any = None, mode: Modes = "reflect", cval: float = 0.0, *, axes: Axes = None
) -> Array:
    """The sum of the second differences."""
    given = _Input(input, axes, output)
    values, modes = Array(given.for_arithmetic), given.spread(mode, "reflect")
    terms = [correlate1d(values, [1, -2, 1], axis, None, modes[axis], cval) for axis in given.axes]
    return given.result(functools.reduce(operator.add, terms or [values]).handle)


def _spline(
    given: _Input, order: int, mode: str, cval: float, prefilter: bool
) -> tuple[_core.Array, _core.Boundary]:
    if order in (2, 4, 5) or (order == 3 and not prefilter):
        raise TypeError("the orders that are supported are 0, 1, and 3 with its prefilter")
    if mode in ("grid-wrap", "grid-constant"):
        raise TypeError(f"the mode {mode!r} is not supported in interpolation")
    return given.for_arithmetic if order > 0 else given.array.handle, boundary_of(mode, cval)


def affine_transform(
    input: Any,
    matrix: Any,
    offset: Floats = 0.0,
    output_shape: Sequence[int] | None = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Array:
    """The result at `p` is the input at `matrix @ p + offset`."""
    given = _Input(input, None, output)
    values, boundary = _spline(given, order, mode, cval, prefilter)
    numbers = np.asarray(matrix, float)
    shape = given.array.shape if output_shape is None else output_shape
    if len(shape) != given.array.ndim:
        raise TypeError("a result with another number of axes is not supported")
    # SciPy takes the offset of a homogeneous matrix in place of the argument.
    shift = given.spread(0 if numbers.shape[1:] == (len(shape) + 1,) else offset, 0)
    return given.result(
        _core.affine(values, numbers.ravel().tolist(), shift, shape, order, boundary), rounds=True
    )


def shift(
    input: Any,
    shift: Floats,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Array:
    """Moves the values by any distance."""
    given = _Input(input)
    offset = [-each for each in given.spread(shift, 0)]
    return affine_transform(
        given.array, np.ones(len(offset)), offset, None, output, order, mode, cval, prefilter
    )


def zoom(
    input: Any,
    zoom: Floats,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Array:
    """Multiplies each extent by a factor. Coordinates and voxel sizes follow."""
    given = _Input(input, None, output)
    values, boundary = _spline(given, order, mode, cval, prefilter)
    factors = given.spread(zoom, 1)
    if not grid_mode:
        return given.result(_core.zoom(values, factors, order, boundary), rounds=True)
    shape = [
        round(extent * factor) for extent, factor in zip(given.array.shape, factors, strict=True)
    ]
    steps = np.divide(given.array.shape, np.maximum(shape, 1))
    return affine_transform(
        given.array, steps, list(steps / 2 - 0.5), shape, output, order, mode, cval
    )


def label(input: Any, structure: Any = None, output: Any = None) -> tuple[Array, Array]:
    """Numbers the connected components. Their count is lazy too; `int` computes it."""
    given = _Input(input, None, output)
    rank, connectivity = given.array.ndim, 1
    if structure is not None:
        taps = np.asarray(structure, bool)
        if taps.shape != (3,) * rank:
            raise UsageError(f"a structure has the shape {(3,) * rank}, and not {taps.shape}")
        away = np.abs(np.indices(taps.shape) - 1).sum(0)
        connectivity = int(away[taps].max(initial=0))
        if connectivity == 0 or not (taps == (away <= connectivity))[away > 0].all():
            raise TypeError("only the structures of generate_binary_structure are supported")
    labels = Array(_core.label(given.array.handle, connectivity))
    if given.output is not None and given.output.kind in "iu":
        # Labels that wrapped around would join objects, so those that do not fit fail the job.
        converted = Array(_core.cast(labels.handle, given.output.name))
    else:
        converted = given.result(labels.handle)
    return converted, labels.max() if labels.size else asarray(0)


def distance_transform_edt(
    input: Any,
    sampling: Floats | None = None,
    return_distances: bool = True,
    return_indices: bool = False,
) -> Array:
    """How far each element is from the nearest zero, exactly."""
    if return_indices or not return_distances:
        raise TypeError("only the distances are supported, and not the indices")
    given = _Input(input)
    return Array(
        _core.distance(given.array.handle, given.spread(1 if sampling is None else sampling, 1))
    )
