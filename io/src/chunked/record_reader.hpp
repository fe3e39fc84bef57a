#pragma once

#include <memory>
#include <vector>

#include "array_reader.hpp"

namespace headrace::io {

/// What is taken from each record of a table: one member, or several as a struct.
struct RecordSelection {
  /// Some numbers that lie side by side, both in the record and in the result.
  struct Field {
    std::int64_t from;
    std::int64_t to;
    DType dtype;
    std::int64_t count;
    bool big_endian;
  };

  std::int64_t record_bytes;
  DType dtype;
  Shape extents;  ///< A member that is an array adds these axes.
  std::vector<Field> fields;
};

/// Makes a reader of what is selected, in the host's byte order, from one of whole records.
std::unique_ptr<ArrayReader> record_reader(std::unique_ptr<ArrayReader> records,
                                           RecordSelection selection);

}  // namespace headrace::io
