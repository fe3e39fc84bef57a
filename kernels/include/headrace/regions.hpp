#pragma once

#include <optional>

#include <headrace/list.hpp>

namespace headrace {

/// A table with a row for each label but 0 that occurs, in rising order. Labels may be any
/// integers. Its columns are `label` (int64, or uint64 if the labels are) and `count`, and then for
/// each axis `centroid_0`..., `start_0`... and `stop_0`..., in indices. `Metadata::columns` says
/// where they lie, and `member` takes one.
///
/// With `values`, which are broadcast to the labels, `sum`, `mean`, `min` and `max` follow. They
/// are float64, and leave NaN out.
/// @throws UsageError unless the labels are integers or bool, or if the values do not suit them.
AnyList regions(const AnyArray& labels, const std::optional<AnyArray>& values = std::nullopt);

}  // namespace headrace
