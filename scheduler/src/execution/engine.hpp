#pragma once

#include <future>
#include <mutex>
#include <string>
#include <vector>

#include "link.hpp"
#include "open_sinks.hpp"
#include "planning/job_plan.hpp"
#include "resuming/journal.hpp"

namespace headrace::detail {

/// All that is behind a Runtime.
class Engine {
 public:
  Engine(Devices devices, const RuntimeOptions& options);

  [[nodiscard]] Plan plan(const Job& job, const RunOptions& options);
  Report run(const Job& job, const RunOptions& options);

 private:
  /// Opens the stations, and pins the slots. Returns any warnings.
  std::vector<std::string> start();

  /// Runs a plan's phases, and commits its sinks, or else abandons them.
  Report execute(const JobPlan& plan, InputWatch& inputs, Journal& journal,
                 const RunOptions& options, Clock::time_point start);

  /// On a thread of its own, since it changes the thread's GPU. Returns the steps taken.
  std::int64_t run_phases(const JobPlan& plan, const RunContext& run, const OpenSinks& results,
                          Journal& journal);

  Resources resources_;
  Stations stations_;
  Routes routes_;
  IoPool pool_;
  std::mutex turn_;
  std::shared_future<std::vector<std::string>> warnings_;  ///< Last, since its destructor waits.
};

}  // namespace headrace::detail
