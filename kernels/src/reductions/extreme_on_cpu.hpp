#pragma once

#include <cstdint>

#include "keys.hpp"

namespace headrace::kernels {

/// Returns the offset of the first element of a range that has the highest key in this order. The
/// two zeros count as equal, and a NaN is found only if there is nothing else.
std::int64_t offset_of_extreme(const ConstBlock& values, Order order, std::int64_t begin,
                               std::int64_t end);

}  // namespace headrace::kernels
