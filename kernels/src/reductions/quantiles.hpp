#pragma once

#include <cmath>
#include <vector>

#include "grouping.hpp"

namespace headrace::kernels {

/// NumPy's linear rule, for a percentile that lies between two neighbours in order.
HEADRACE_HD inline double between(double low, double high, double weight) {
  if (weight == 0 || low == high) return low;
  if (!std::isfinite(high - low)) return low * (1 - weight) + high * weight;
  return weight < 0.5 ? low + (high - low) * weight : high - (high - low) * (1 - weight);
}

/// `numpy.nanpercentile` of an array that is not empty, with an array for each percentile. Any
/// groups are an axis in the place of the first reduced one.
std::vector<AnyArray> quantiles(const AnyArray& array, const Grouping& grouping,
                                const std::vector<double>& wanted);

}  // namespace headrace::kernels
