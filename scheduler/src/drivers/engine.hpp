#pragma once

// A driver takes one kind of job from its graph to its committed results: `run_batch` an ordinary
// one, `run_resumable` one with a journal, and `run_stream` one on a feed. Runtime picks the driver
// and calls it within `Engine::take_turn`. The driver plans, begins the sinks, has the engine run
// the plan `on_devices`, and commits.

#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "execution/context/worker_context.hpp"
#include "planning/job_plan.hpp"

namespace headrace::detail {

class Engine;

/// A driver's sole use of the engine, for one job.
struct Turn {
  Engine& engine;
  const RunOptions& options;
  Clock::time_point start;
};

/// Owns what a Runtime keeps from job to job: the devices, their streams and the I/O threads.
class Engine {
 public:
  /// Returns at once, and starts the devices in the background.
  Engine(Devices devices, const RuntimeOptions& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  [[nodiscard]] const Resources& resources() const { return resources_; }

  /// Calls `body` once the engine has started and is free.
  Plan plan_in_turn(const RunOptions& options, const std::function<Plan()>& body);

  /// The same for a run, whose report it completes.
  Report take_turn(const RunOptions& options, const std::function<Report(const Turn&)>& body);

  /// Is `Runtime::measure`.
  Report measure(const std::function<void()>& loop);

  /// Tells of the cards that are left out, and of budgets that could not be had.
  void warn_of(const JobPlan& plan, Recorder& recorder) const;

  /// Calls `body` on a thread of its own, since that changes the thread's GPU. It returns once no
  /// device has work left, and throws the first failure of any thread.
  void on_devices(const JobPlan& plan, InputWatch& inputs, Recorder& recorder,
                  const RunOptions& options, const std::function<void(const RunContext&)>& body);

 private:
  /// Opens the device contexts, and pins the staging buffers. Returns any warnings.
  std::vector<std::string> start();

  /// @throws UsageError on a thread of a run, where it would wait for ever.
  std::unique_lock<std::mutex> wait_for_turn();

  Resources resources_;
  DeviceContexts device_contexts_;
  Routes routes_;
  IoPool pool_;
  ThreadKeeper thread_;
  std::mutex turn_;
  std::list<Report> tallies_;  ///< Each call of `measure` has one, to which all runs are added.
  /// It comes last, since its destructor waits for `start`.
  std::shared_future<std::vector<std::string>> warnings_;
};

}  // namespace headrace::detail
