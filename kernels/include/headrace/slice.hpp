#pragma once

#include <cstdint>

#include <headrace/array.hpp>

namespace headrace {

/// A box of an array. Only that much is read or computed.
/// @throws UsageError unless the array contains it.
AnyArray slice(const AnyArray& array, const Box& box);

/// Every so many elements along each axis. The box's origin is the first of them, and its shape
/// says how many there are. A step may be negative.
/// @throws UsageError for a step of 0, or unless the array has all of those elements.
AnyArray slice(const AnyArray& array, const Box& box, const Index& steps);

/// What lies at one index of an axis, without that axis. Negative ones count from the last.
/// @throws UsageError if there is no such axis or index.
AnyArray plane(const AnyArray& array, int axis, std::int64_t index);

template <class T>
Array<T> slice(const Array<T>& array, const Box& box) {
  return Array<T>(slice(static_cast<const AnyArray&>(array), box));
}

template <class T>
Array<T> plane(const Array<T>& array, int axis, std::int64_t index) {
  return Array<T>(plane(static_cast<const AnyArray&>(array), axis, index));
}

}  // namespace headrace
