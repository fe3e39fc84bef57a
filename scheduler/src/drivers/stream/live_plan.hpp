#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "execution/context/recorder.hpp"
#include "graph/feed_source.hpp"
#include "growing_sink.hpp"
#include "planning/job_plan.hpp"

namespace headrace::detail {

/// A job on a feed, which is built twice. Steps know their arrays' shapes from the start, so the
/// first build is for an array without end, and serves every result that does not depend on where
/// that is. The second is for the true length, and gives what is left.
class LivePlan {
 public:
  /// It touches no frame. All that it is given outlives it.
  /// @throws what `plan_job` does, and UsageError if the job does not suit a feed.
  LivePlan(const Feed& feed, const LiveJob& build, const Resources& resources,
           const RunOptions& options);

  [[nodiscard]] const std::vector<Target>& targets() const { return targets_; }
  [[nodiscard]] const JobPlan& plan() const { return plan_; }

  /// The pass that reads the feed, and the tasks that come before it.
  [[nodiscard]] const PassPlan& pass() const;
  [[nodiscard]] std::span<const Task> preparation() const;

  [[nodiscard]] Plan summary() const;

  /// Begins and abandons the sinks that are written only after the last frame, so that one which
  /// cannot be is found before the first.
  void try_later_sinks() const;

  /// Gives the ring its memory, unless it has the caller's, and pins that while the result lives.
  [[nodiscard]] std::vector<Pinning> open_ring(Recorder& recorder) const;

  /// Frees the first build's stores, and returns the targets of the second.
  std::vector<Target> build_ending(FeedSource::Ending ending);

  /// Has the reductions in a plan of those go on from the first build's.
  void hand_over(const JobPlan& ending) const;

 private:
  [[nodiscard]] std::vector<Target> targets_on(const std::shared_ptr<FeedSource>& source) const;

  /// Plans with no sinks and no ring, to learn which results grow and how many frames are held.
  void survey();

  [[nodiscard]] bool may_pin() const;

  std::shared_ptr<FrameRing> ring_;
  const LiveJob& build_;
  const Resources& resources_;
  const RunOptions& options_;
  std::int64_t capacity_;
  std::int64_t most_reach_ = std::numeric_limits<std::int64_t>::max();
  std::int64_t ring_bytes_ = 0;  ///< It is 0 if the ring lies in the caller's memory.
  std::int64_t totals_bytes_ = 0;
  std::shared_ptr<FeedSource> source_;
  std::vector<Target> targets_;
  std::vector<std::shared_ptr<GrowingSink>> growing_;
  JobPlan plan_;
};

}  // namespace headrace::detail
