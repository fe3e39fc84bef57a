#pragma once

#include <vector>

#include "execution/context/worker_context.hpp"
#include "open_sinks.hpp"
#include "planning/job_plan.hpp"

namespace headrace::detail {

/// A job that is made while another one runs: what an observer wants of an iteration's state, or
/// what becomes of a list. It has the budgets that the outer job's stores leave, and fails with
/// that job.
class NestedJob {
 public:
  /// Plans it. No pass may be running.
  /// @throws what `plan_job` does.
  NestedJob(const RunContext& outer, const std::vector<Target>& targets);

  NestedJob(const NestedJob&) = delete;
  NestedJob& operator=(const NestedJob&) = delete;
  ~NestedJob();

  [[nodiscard]] const JobPlan& plan() const { return plan_; }

  /// Begins its sinks among these, and writes them. It may run beside an iteration's resident
  /// steps.
  void run(OpenSinks& sinks);

  /// The same with sinks of its own, which it commits.
  void run_and_commit();

  /// Adds its report to the outer job's. Neither may be running a pass.
  void report() &&;

 private:
  const RunContext& outer_;
  RunOptions options_;
  JobPlan plan_;
  InputWatch inputs_;
  Recorder recorder_;
};

/// Sorts the lists that the results of a plan have filled, and runs what is wanted of their rows.
void use_lists(const RunContext& run, const JobPlan& plan, OpenSinks& sinks);

}  // namespace headrace::detail
