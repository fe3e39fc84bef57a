#pragma once

#include "iteration_draft.hpp"

namespace headrace::detail {

/// Plans an iteration out of core, and returns the nodes that then give its fields.
std::vector<NodePtr> plan_temporal_blocks(IterationDraft& draft);

}  // namespace headrace::detail
