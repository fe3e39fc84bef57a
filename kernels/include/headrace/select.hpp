#pragma once

#include <cstdint>

#include <headrace/list.hpp>

namespace headrace {

/// `numpy.argwhere`: a row of indices for each element that is not zero, in row-major order.
/// @throws UsageError unless the array holds real numbers.
List<std::int64_t> argwhere(const AnyArray& array);

/// `values[mask]`: the elements of any type where a mask is not zero, in row-major order. The two
/// are broadcast together. To list more of each place, `map` it to a struct first.
/// To `Passes::consume`, a row is the element's offset in the array, and then its bytes.
/// @throws UsageError if they do not broadcast, or the mask holds no real numbers.
AnyList select(const AnyArray& values, const AnyArray& mask);

/// The same, with the values' type kept.
template <class T>
List<T> select(const Array<T>& values, const AnyArray& mask) {
  return List<T>(select(static_cast<const AnyArray&>(values), mask));
}

}  // namespace headrace
