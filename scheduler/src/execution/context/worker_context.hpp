#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "failure.hpp"
#include "input_watch.hpp"
#include "io_pool.hpp"
#include "recorder.hpp"
#include "routes.hpp"
#include "storage/resources.hpp"

namespace headrace::detail {

/// What all threads of a run share.
struct RunContext {
  /// Calls `body(worker_index)` for each of the devices, on a thread that is bound to it, and
  /// waits. Either all are called or, if the run has failed, none. What they throw goes to
  /// `failure`.
  void on_each(const std::vector<int>& devices,
               const std::function<void(int worker_index)>& body) const;

  const Resources& resources;
  const std::vector<int>& job_devices;  ///< The devices that can run all of the job's kernels.
  DeviceContexts& device_contexts;
  const Routes& routes;
  IoPool& pool;
  Recorder& recorder;
  Failure& failure;
  InputWatch& inputs;
  Overlap overlap;
  std::int64_t sinks_bytes = 0;  ///< What the sinks of the job's results hold of the host budget.
};

/// One device's part in a task.
struct WorkerContext {
  [[nodiscard]] Stream& download() const {
    return run.overlap == Overlap::both_ways ? *device_context.download : *device_context.upload;
  }

  [[nodiscard]] Stream& upload_for(const IoThread& thread) const {
    if (run.overlap != Overlap::both_ways) return *device_context.upload;
    return device_context.upload_stream(thread.number, decodes);
  }

  /// Waits for an operation of the device's, and adds it to the report.
  // NOLINTNEXTLINE(modernize-use-nodiscard): few callers need the time that it took.
  Clock::duration finish(Stage stage, std::int64_t number, const Event& event) const {
    const Interval interval = event.result();
    run.recorder.add_span({stage, device_context.number, number}, sharers, interval);
    return interval.end - interval.begin;
  }

  /// Runs `body`, and says in what it throws which chunk or step and which device it was for.
  template <class Body>
  void during(std::int64_t number, const Body& body) const {
    locate_errors<Error>(
        [&] { return unit + (" " + std::to_string(number)) + " on " + device_context.info().name; },
        body);
  }

  /// Calls a step's kernel, and says in what it throws which step that was.
  /// @param state serves unless the step has a KeptState.
  void call(const Node& step, Call call, StepState& state,
            const std::function<void(Chunk&)>& kernel) const;

  const RunContext& run;
  DeviceContext& device_context;
  int sharers;           ///< The devices that take part.
  const char* unit;      ///< What the task counts: chunks or steps.
  bool decodes = false;  ///< Whether the task has the device decode storage chunks.
};

}  // namespace headrace::detail
