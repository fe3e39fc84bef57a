#pragma once

#include <optional>

#include "chunking.hpp"

namespace headrace::detail {

/// A pass whose chunks stay on the devices that hold their arrays, and use those where they lie.
struct ResidentPass {
  PassGraph graph;  ///< It has its `homes`.
  Chunking chunking;
};

/// Cuts a pass along the slabs of its arrays, which takes no search, so that a small job is cheap.
/// It returns nothing unless the pass moves only arrays on the devices and reductions, and such
/// chunks fit and waste little.
std::optional<ResidentPass> resident_pass_for(const PassGraph& graph, const Machine& machine);

}  // namespace headrace::detail
