#pragma once

#include "schedule.hpp"

namespace headrace::detail {

/// Gives each buffer its offset in its area, and sets the footprint. Work buffers that are never
/// needed at the same time share memory, so a long chain takes no more than a short one.
void place_buffers(Schedule& schedule);

}  // namespace headrace::detail
