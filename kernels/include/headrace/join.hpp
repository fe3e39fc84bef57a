#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <headrace/array.hpp>

namespace headrace {

/// Lays all elements along one axis, in row-major order.
AnyArray flatten(const AnyArray& array);

/// `numpy.reshape`, in which one extent may be -1. Axes that keep their elements keep their labels.
/// A chunk holds whole rows of the axes that are split or joined, but needs no more than one plane
/// of the result.
/// @throws UsageError unless the shape has as many elements as the array.
AnyArray reshape(const AnyArray& array, Shape shape);

/// The planes at some indices of axis 0, in their order.
/// @throws UsageError for an index that is outside the axis, or past 4,096 runs of neighbours.
AnyArray take(const AnyArray& array, std::span<const std::int64_t> indices);

/// Lays arrays of one type end to end along an axis, as `numpy.concatenate` does. Their coordinates
/// along it are joined too.
/// @throws UsageError past 4,096 arrays, or if they differ in their other axes or their packing.
AnyArray concatenate(const std::vector<AnyArray>& arrays, int axis = 0);

/// The same along a new axis, as `numpy.stack` does.
AnyArray stack(const std::vector<AnyArray>& arrays, int axis = 0);

/// The value that lies so many bytes into each struct of an array.
/// @throws UsageError if it does not lie within the struct.
AnyArray member(const AnyArray& records, std::int64_t offset, DType dtype);

template <class T>
Array<T> concatenate(const std::vector<Array<T>>& arrays, int axis = 0) {
  return Array<T>(concatenate(std::vector<AnyArray>(arrays.begin(), arrays.end()), axis));
}

template <class T>
Array<T> stack(const std::vector<Array<T>>& arrays, int axis = 0) {
  return Array<T>(stack(std::vector<AnyArray>(arrays.begin(), arrays.end()), axis));
}

template <class T>
Array<T> flatten(const Array<T>& array) {
  return Array<T>(flatten(static_cast<const AnyArray&>(array)));
}

template <class T>
Array<T> reshape(const Array<T>& array, const Shape& shape) {
  return Array<T>(reshape(static_cast<const AnyArray&>(array), shape));
}

template <class T>
Array<T> take(const Array<T>& array, std::span<const std::int64_t> indices) {
  return Array<T>(take(static_cast<const AnyArray&>(array), indices));
}

}  // namespace headrace
