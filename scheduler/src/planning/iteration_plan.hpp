#pragma once

#include <vector>

#include "phase_planner.hpp"

namespace headrace::detail {

/// Fills `phase` with the tasks of an iteration, and returns the node that then gives its result.
/// @param inputs the state and the side arrays, which hold no iterations.
NodePtr plan_iteration(PhasePlanner& planner, const NodePtr& iterated, std::vector<NodePtr> inputs,
                       Phase& phase);

/// A store for an iteration's state, to be opened in a file that has a name.
std::shared_ptr<Store> snapshot_of(const Node& iterated);

}  // namespace headrace::detail
