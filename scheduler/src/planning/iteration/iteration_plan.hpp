#pragma once

#include <vector>

#include "planning/plan_builder.hpp"

namespace headrace::detail {

/// Adds the tasks of an iteration to the plan, and returns the nodes that then give its fields.
/// @param inputs take the place of the node's own, and hold no iterations.
std::vector<NodePtr> plan_iteration(PlanBuilder& builder, const NodePtr& iterated,
                                    std::vector<NodePtr> inputs);

/// A store for a field of an iteration, to be opened in a file that has a name.
std::shared_ptr<Store> checkpoint_of(const Node& iterated, int field);

}  // namespace headrace::detail
