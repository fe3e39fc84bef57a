#pragma once

#include <cstdint>
#include <vector>

#include <headrace/index.hpp>

namespace headrace::detail {

/// How a pass is cut into chunks, and the axis along which their numbers run fastest.
struct Cut {
  Shape chunk;
  int sweep = -1;

  bool operator==(const Cut&) const = default;
};

/// What budgets and devices decided of a plan, as far as it shows in the results' last bits or in
/// the numbers of their chunks. A run that is resumed makes the same choices, in the same order.
struct Choices {
  std::vector<std::int64_t> chunk_bytes;  ///< The answers that steps in passes were given.
  std::vector<Cut> cuts;                  ///< Of the passes, but for those of iterations.

  bool operator==(const Choices&) const = default;
};

}  // namespace headrace::detail
