#pragma once

#include <optional>

#include <headrace/array.hpp>
#include <headrace/per_axis.hpp>

namespace headrace {

struct DistanceOptions {
  /// The distance between neighbours along each axis.
  PerAxis<double> spacing{1};
  /// It is float32 or float64. By default it is the first if that holds the input exactly.
  std::optional<DType> dtype{};
};

/// `scipy.ndimage.distance_transform_edt`: how far each element is from the nearest one that is
/// zero, exactly. That is infinite if there is none. Axes that a chunk cannot hold together take
/// further passes, through host memory or scratch files.
/// @throws UsageError for a scalar, a spacing that is not positive and finite, or another type.
AnyArray distance(const AnyArray& array, const DistanceOptions& options = {});

}  // namespace headrace
