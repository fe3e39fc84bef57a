#pragma once

#include <memory>

#include "cuts.hpp"

namespace headrace::kernels {

/// The same elements in buckets: each holds, in no order, exactly those that belong there once the
/// runs are merged. Splitting by rank rather than by value keeps the buckets equal whatever the
/// keys.
AnyArray in_buckets(const std::shared_ptr<const Source>& runs, const Merge& merge,
                    CutAfter cut_after);

}  // namespace headrace::kernels
