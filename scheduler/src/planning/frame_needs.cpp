#include "frame_needs.hpp"

#include <algorithm>
#include <ranges>

#include "graph/feed_source.hpp"
#include "planning/schedule/schedule.hpp"

namespace headrace::detail {

FrameNeeds::FrameNeeds(const PassGraph& graph) : graph_(graph) {
  const FrameRing& ring = graph.feed->ring();
  if (graph.shape.product() == 0) return;
  // A stream without a count has a length that stands for no end, and so does a large part of it.
  const auto is_endless = [&](std::int64_t frames) {
    return !ring.is_counted() && frames > ring.most_frames() / 4;
  };
  if (graph.shape.rank() == 0 || is_endless(needed_by(0, 1).end)) {
    throw UsageError(
        "this job's first result needs the end of " + ring.name() +
        ", as with wrapping around axis 0 or moving it; save the stream to a file first");
  }
  results_ = graph.shape[0];
  for (const std::int64_t result : {std::int64_t{0}, results_ / 2})
    span_ = std::max(span_, needed_by(result, result + 1).end - first_needed(result));
  if (is_endless(span_)) {
    throw UsageError(
        "this job's later results need the start of " + ring.name() +
        ", as with subtracting its first frame; give that frame as an array of its own");
  }
}

std::int64_t FrameNeeds::ready(std::int64_t done, std::int64_t pushed) const {
  if (done == results_) return done;
  const std::int64_t spare = std::max<std::int64_t>(graph_.feed->reach() - span_, 0);
  const std::int64_t limit = std::min(pushed, first_needed(done) + span_ + spare / 2);
  const auto is_ready = [&](std::int64_t end) { return needed_by(done, end).end <= limit; };
  std::int64_t reach = 1;
  while (done + reach < results_ && is_ready(done + reach)) reach *= 2;
  const auto ends = std::views::iota(done + reach / 2 + 1, std::min(done + reach, results_) + 1);
  return done + reach / 2 + (std::ranges::partition_point(ends, is_ready) - ends.begin());
}

std::int64_t FrameNeeds::used_by(std::int64_t results) const {
  return needed_by(results - 1, results).end;
}

std::int64_t FrameNeeds::spent(std::int64_t done, std::int64_t pushed) const {
  if (done == results_) return pushed;
  // If the stream ends here, a window that reaches forward is reflected as far back.
  return std::min(first_needed(done), span_ > 1 ? pushed - span_ : pushed);
}

Box FrameNeeds::region(std::int64_t begin, std::int64_t end) const {
  Box box = Box::whole(graph_.shape);
  box.set(0, begin, end);
  return box;
}

FrameNeeds::Frames FrameNeeds::needed_by(std::int64_t begin, std::int64_t end) const {
  Frames frames{graph_.feed->shape()[0], 0};
  const Schedule schedule = schedule_chunk(graph_, region(begin, end), 0);
  for (const auto& [vertex, buffer, decoding] : schedule.loads) {
    if (graph_.vertices[vertex].node->source().get() != graph_.feed) continue;
    const Box& box = schedule.buffers[buffer].box;
    frames = {std::min(frames.begin, box.origin[0]), std::max(frames.end, box.end(0))};
  }
  return frames;
}

/// With a known end, the last results may wrap around to the first frames.
std::int64_t FrameNeeds::first_needed(std::int64_t done) const {
  return needed_by(done, graph_.feed->ring().is_counted() ? results_ : done + 1).begin;
}

}  // namespace headrace::detail
