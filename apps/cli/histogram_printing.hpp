#pragma once

#include <optional>
#include <string>
#include <vector>

#include <headrace/array.hpp>
#include <headrace/host_array.hpp>

namespace headrace::cli {

/// A histogram, whose heights are counts or sums of weights.
struct Bins {
  HostArray heights;
  std::vector<double> edges;
};

std::string histogram_as_bars(const Bins& bins);
std::string histogram_as_json(const Bins& bins);
std::string histogram_as_svg(const Bins& histogram);

/// The array refers to the bins. Its coordinates are their centres, beside their two edges.
AnyArray histogram_as_array(const Bins& bins, const std::optional<std::string>& units);

}  // namespace headrace::cli
