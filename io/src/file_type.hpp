#pragma once

#include <headrace/dtype.hpp>
#include <headrace/error.hpp>

namespace headrace::io {

/// Returns the `stored_type`.
/// @throws UsageError for a struct that no integer holds.
inline DType type_in_file(DType dtype) {
  if (!is_struct(stored_type(dtype))) return stored_type(dtype);
  if (dtype == record_dtype(size_of(dtype)))
    throw UsageError(
        "a file cannot hold these records; only a table with columns goes to a .csv, .h5 or .npy "
        "file");
  throw UsageError("a file cannot hold " + to_string(dtype) +
                   "; map it to a tuple of its members, and write each of those");
}

}  // namespace headrace::io
