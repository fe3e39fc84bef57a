#pragma once

#include <vector>

#include "execution/context/worker_context.hpp"
#include "graph/feed_source.hpp"
#include "planning/pass_plan.hpp"

namespace headrace::detail {

/// Runs a pass over whatever results the frames so far allow, again and again, until the feed is
/// closed. A slow producer thus waits for no chunk to fill, and a fast one gets long passes.
FeedSource::Ending follow_feed(const RunContext& run, FrameRing& ring, const PassPlan& first,
                               const RunOptions& options);

}  // namespace headrace::detail
