#pragma once

#include <cstdint>
#include <span>

#include <headrace/array.hpp>

namespace headrace {

/// Lays all elements along one axis, in row-major order.
AnyArray flatten(const AnyArray& array);

/// The planes at some indices of axis 0, in their order.
/// @throws UsageError for an index that is outside the axis, or past 4,096 runs of neighbours.
AnyArray take(const AnyArray& array, std::span<const std::int64_t> indices);

template <class T>
Array<T> flatten(const Array<T>& array) {
  return Array<T>(flatten(static_cast<const AnyArray&>(array)));
}

template <class T>
Array<T> take(const Array<T>& array, std::span<const std::int64_t> indices) {
  return Array<T>(take(static_cast<const AnyArray&>(array), indices));
}

}  // namespace headrace
