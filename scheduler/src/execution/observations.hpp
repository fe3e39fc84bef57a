#pragma once

#include <future>
#include <memory>

#include "nested_job.hpp"
#include "planning/tasks.hpp"

namespace headrace::detail {

/// Runs the jobs that the observers of iterations want. Only the thread that runs the tasks calls
/// it.
///
/// A job that writes arrays takes far longer than a step. If the state is on the devices, and those
/// have room for a copy of the fields that the job reads, it reads that copy while the steps go on.
class Observations {
 public:
  explicit Observations(const RunContext& run) : run_(run) {}

  /// Returns how many steps may be taken before an observer wants the state.
  [[nodiscard]] static std::int64_t steps_until_due(const IterationState& state);

  /// Runs or starts the job of the observers that want the state as it is now, if any do.
  void observe(const IterationState& state);

  /// Says whether a job is running beside the steps. No other pass may then start, and no store
  /// move.
  [[nodiscard]] bool is_busy();

  /// Waits for that job.
  void finish();

 private:
  /// Has the targets read copies of the fields, and says whether those fit.
  bool read_copies(const IterationState& state, std::vector<Target>& targets) const;

  const RunContext& run_;
  std::vector<Target> targets_;  ///< The job's plan points into their graph.
  std::unique_ptr<NestedJob> job_;
  std::future<void> running_;  ///< It comes last, since its destructor waits.
};

}  // namespace headrace::detail
