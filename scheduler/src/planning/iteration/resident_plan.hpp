#pragma once

#include "iteration_draft.hpp"

namespace headrace::detail {

/// Plans an iteration whose state stays on the devices, after which `draft.current` gives its
/// fields.
/// @return false, and adds nothing, unless that fits on every rank.
bool plan_resident_steps(IterationDraft& draft);

}  // namespace headrace::detail
