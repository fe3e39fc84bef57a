#pragma once

#include "filters/windows.hpp"

namespace headrace::kernels {

/// Selects the value that has `lower` others before it in each window.
/// @param skips_nan may be false only for the lowest and the highest, which are then NaN if any is.
/// @throws UsageError, naming the step, for a window of more than 2^15 elements.
AnyArray select_rank(const std::string& step, const AnyArray& array, const CheckedWindow& window,
                     std::int64_t lower, bool skips_nan, const Boundary& boundary);

}  // namespace headrace::kernels
