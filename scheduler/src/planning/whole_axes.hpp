#pragma once

#include <vector>

#include "plan_builder.hpp"

namespace headrace::detail {

/// A chunk that holds the whole axes of several steps, or those of a step and a sink's storage
/// chunk, may be all of the array. Where it does not fit, or costs far more, the earlier step's
/// results are stored by a pass of their own, and the targets are changed to read those.
/// @return the stores, which the caller frees after the targets' passes.
std::vector<std::shared_ptr<Store>> plan_passes_between_steps(PlanBuilder& builder,
                                                              std::vector<Target>& targets);

}  // namespace headrace::detail
