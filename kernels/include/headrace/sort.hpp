#pragma once

#include <headrace/array.hpp>

namespace headrace {

/// `numpy.sort(axis=None)`: all elements along one axis, with NaN last. An array that is too large
/// for one chunk is kept in host memory or in scratch files between the passes.
AnyArray sort(const AnyArray& array);

template <class T>
Array<T> sort(const Array<T>& array) {
  return Array<T>(sort(static_cast<const AnyArray&>(array)));
}

}  // namespace headrace
