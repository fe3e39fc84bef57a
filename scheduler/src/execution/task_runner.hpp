#pragma once

// Execution runs a plan, and decides nothing that would change its results. The calls nest so:
//
//   run_tasks            walks the plan's tree on one thread
//     run_pass           starts a thread for each device, and deals out the chunks
//       Worker           keeps a device's pipeline slots full
//         InFlightChunk  loads, computes and stores one chunk
//           Transfer     moves one box in pieces, on the threads of the IoPool
//     ResidentLoop       takes an iteration's steps on the devices
//     NestedJob          plans and runs what an observer wants of those steps
//
// No function here lets an error of another thread escape. The first one goes to the run's Failure,
// which makes all the others return early.

#include <cstdint>
#include <span>

#include "execution/context/worker_context.hpp"
#include "planning/tasks.hpp"

namespace headrace::detail {

/// Is told how far each iteration has come, on the thread that runs the tasks. By default it does
/// nothing. Steps are counted from the start of the run.
class IterationObserver {
 public:
  virtual ~IterationObserver() = default;

  /// Says from when on `pause` is wanted.
  [[nodiscard]] virtual Clock::time_point pause_due(const IterationState& /*state*/) const {
    return Clock::time_point::max();
  }

  /// Comes between steps, while no device uses the state.
  virtual void pause(const RunContext& /*run*/, const IterationState& /*state*/,
                     std::int64_t /*steps*/) {}

  /// Comes when an iteration's test has passed.
  virtual void settled(const IterationState& /*state*/, std::int64_t /*steps*/) {}
};

/// Runs tasks in order, until one fails. It may change the thread's current GPU.
/// @return the steps that iterations with a test have taken.
std::int64_t run_tasks(const RunContext& run, std::span<const Task> tasks,
                       IterationObserver& observer);

}  // namespace headrace::detail
