#pragma once

#include <headrace/array.hpp>

namespace headrace {

struct CastOptions {
  /// Whether a value that an integer type cannot hold becomes the nearest one that it can.
  bool saturate{false};
};

/// Converts each element. To an integer it rounds to nearest, with ties to even, and to `bool` it
/// tests for non-zero. A rounded value that does not fit fails the run with a ValueError.
///
/// If the integers are written straight to a sink that declares fill values, as HDF5's does, NaN
/// becomes the `FillValue`, and a valid value that equals it is then a ValueError too. `saturate`
/// keeps clear of it instead, and reads floats once more to learn whether it must; on a stream it
/// always does. Anywhere else NaN is a ValueError, or 0 with `saturate`.
AnyArray cast(const AnyArray& array, DType dtype, const CastOptions& options = {});

/// The same for a C++ type. Nothing converts to a struct or to complex numbers, but the integers in
/// which a file holds a struct are taken for it.
template <Element T>
Array<T> cast(const AnyArray& array, const CastOptions& options = {}) {
  return Array<T>(Number<T> ? cast(array, dtype_of<T>, options) : array);
}

}  // namespace headrace
