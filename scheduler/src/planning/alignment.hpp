#pragma once

#include "planning/schedule/pass_graph.hpp"

namespace headrace::detail {

/// The smallest chunk that cuts no storage chunk which a sink takes whole, and no whole axis of a
/// reduction.
Shape grain_of(const PassGraph& graph);

/// The storage chunk that a pass's chunks had best be multiples of, in the pass's own coordinates.
/// It is a multiple of the grain. Cutting one costs most if it is decoded whole.
Layout leading_layout(const PassGraph& graph);

}  // namespace headrace::detail
