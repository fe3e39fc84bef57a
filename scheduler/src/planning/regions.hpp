#pragma once

#include <vector>

#include <headrace/cluster.hpp>

#include "planning/schedule/pass_graph.hpp"

namespace headrace::detail {

/// Slabs of an array, one for each rank as far as they go. There is one at least.
/// @param unit what they are made of, or empty for elements.
std::vector<Box> shares_of(const Shape& shape, int ranks, const Shape& unit = {});

/// An empty box for a rank that has none.
Box share_of(const std::vector<Box>& shares, int rank);

/// Sets what a pass is to give: this rank's share, or of a feed the first or the last results.
/// @throws UsageError if the pass cannot be divided so.
void set_region(PassGraph& graph, const Cluster& cluster);

}  // namespace headrace::detail
