#pragma once

#include <functional>

#include <headrace/array.hpp>
#include <headrace/boundary.hpp>

namespace headrace::kernels {

using AveragingFilter = std::function<AnyArray(const AnyArray&, const Boundary&)>;

/// Applies a filter whose weights are positive and add up to 1, to the values that are not NaN.
/// The result is NaN only where all of a window is.
AnyArray average_skipping_nan(const AnyArray& array, const Boundary& boundary,
                              const AveragingFilter& filter);

}  // namespace headrace::kernels
