#pragma once

#include "pass_plan.hpp"
#include "storage/staging.hpp"

namespace headrace::detail {

/// Returns the bytes that a pass reads of its sources, with storage chunks that are decoded whole
/// counted whole each time. It plays the pass through, as one device and one I/O thread would run
/// it.
double bytes_touched(const PassPlan& plan, const Staging& staging);

}  // namespace headrace::detail
