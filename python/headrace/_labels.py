"""Coordinates and attributes as NumPy's and xarray's objects."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core


def to_numpy(values: _core.HostArray) -> NDArray[Any]:
    if values.dtype is None:
        return np.array(values.to_texts(), str).reshape(values.shape)
    return np.frombuffer(values.to_bytes(), values.dtype).reshape(values.shape).copy()


def from_numpy(given: Any) -> _core.HostArray:
    values = np.asarray(given)
    if values.dtype.kind in "SUO":
        return _core.HostArray.of_texts(values.astype(str).ravel().tolist(), values.shape)
    return _core.HostArray.of_numbers(
        values.astype(values.dtype.name).tobytes(), values.shape, values.dtype.name
    )


def attributes_in(pairs: Iterable[tuple[str, _core.HostArray]]) -> dict[str, Any]:
    arrays = {name: to_numpy(values) for name, values in pairs}
    return {
        name: values
        if values.size > 1
        else values.item()
        if values.dtype.kind == "U"
        else values.flat[0]
        for name, values in arrays.items()
    }


def dims_of(metadata: _core.Metadata) -> tuple[str, ...]:
    return tuple(name or f"dim_{axis}" for axis, name in enumerate(metadata.axis_names))


def to_xarray(values: Any, metadata: _core.Metadata) -> Any:
    import xarray

    dims = dims_of(metadata)
    coordinates = {
        each.name: (
            [dims[axis] for axis in each.axes if axis is not None],
            to_numpy(each.read()),
            attributes_in(each.attributes),
        )
        for each in metadata.coordinates
        if None not in each.axes
    }
    # Only the coordinates are decoded, since the values are unpacked already or not meant to be.
    durations = xarray.coders.CFTimedeltaCoder(decode_via_units=False)
    decoded = xarray.decode_cf(
        xarray.Dataset(coords=coordinates), decode_timedelta=durations
    ).coords
    attributes = attributes_in(metadata.attributes)
    attributes.pop("coordinates", None)
    return xarray.DataArray(values, decoded, dims, metadata.name or None, attributes)


def metadata_of(labelled: Any) -> _core.Metadata:
    import xarray

    def attributes_of(variable: Any) -> dict[str, _core.HostArray]:
        return {name: from_numpy(value) for name, value in variable.attrs.items()}

    dims = [str(name) for name in labelled.dims]
    name = "" if labelled.name is None else str(labelled.name)
    metadata = _core.Metadata.named(labelled.shape, name, dims, attributes_of(labelled))
    for name, coordinate in labelled.coords.items():
        stored = xarray.conventions.encode_cf_variable(coordinate.variable)
        axes = labelled.get_axis_num(stored.dims)
        metadata.add_coordinate(str(name), axes, from_numpy(stored.values), attributes_of(stored))
    return metadata
