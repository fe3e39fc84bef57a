#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <headrace/reduction.hpp>

namespace headrace {

/// A bin holds its lower edge, and the last one its upper edge too.
struct Histogram {
  std::vector<std::int64_t> counts;
  std::vector<double> edges;
};

/// `numpy.histogram`. Without a range, one more pass finds that of the finite values.
/// @throws UsageError for bins outside 1 to 2^20, or a range that is not finite or runs backwards.
Reduction<Histogram> histogram(
    const AnyArray& array, int bins,
    const std::optional<std::pair<double, double>>& range = std::nullopt);

struct WeightedHistogram {
  std::vector<double> sums;
  std::vector<double> edges;
};

/// The same with the sum of the weights in each bin. They are broadcast to the array, and one that
/// is NaN is left out. One plan always gives the same bits.
/// @throws UsageError too if the weights do not suit the array.
Reduction<WeightedHistogram> weighted_histogram(
    const AnyArray& array, const AnyArray& weights, int bins,
    const std::optional<std::pair<double, double>>& range = std::nullopt);

}  // namespace headrace
