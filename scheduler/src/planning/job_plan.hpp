#pragma once

// Planning turns a job's graph into tasks that fit the budgets. It touches no data and runs nothing
// on a device. `plan_job` picks the devices, and then tries strategies until one fits. Each attempt
// has these stages:
//
// 1. `lower_job` replaces iterations and steps in passes by stores and the passes that fill them.
// 2. `MemoryBudget` places each store, and gives each pass its region and what memory is left.
// 3. `plan_pass` chooses that pass's chunks, and `schedule_chunk` lays out each one's buffers.
//
// The stages alternate, since a step in passes asks what memory is left before it adds each pass.
// That step may be a user's own code, so an attempt that does not fit ends by a BudgetError.

#include <cstdint>
#include <vector>

#include "memory_budget.hpp"
#include "tasks.hpp"

namespace headrace::detail {

struct JobPlan {
  /// Calls `visit(pass, repetition)` for each pass of the preparation.
  template <class Visit>
  void for_each_preparing_pass(const Visit& visit) const {
    for_each_leaf(preparation, [&](const Task& task, const Repetition& repetition) {
      if (const auto* pass = std::get_if<PassPlan>(&task.work)) visit(*pass, repetition);
    });
  }

  [[nodiscard]] Plan summary(const Resources& resources) const;

  /// Says whether the job only reads arrays that persist on the devices and gives results, as those
  /// of a loop do.
  [[nodiscard]] bool is_part_of_loop() const;

  /// Returns what the sinks of the results hold of the host budget once they have begun.
  [[nodiscard]] std::int64_t sinks_bytes() const;

  /// These three run in order. The sinks of `results` are the job's own, which the driver begins
  /// and commits.
  Tasks preparation;
  std::vector<PassPlan> results;
  Tasks cleanup;

  std::vector<int> job_devices;     ///< The devices that can run all of the job's kernels.
  std::int64_t untested_steps = 0;  ///< The steps of the iterations that cannot end early.
  std::int64_t device_budget = 0;
  MemoryBudget::Claim peak;  ///< The most that it takes of the host, pinned memory and scratch.
  bool exchanges = false;    ///< Whether a store on the devices may be read or written.
  std::optional<Choices> choices;  ///< It is empty if they would not lead to this plan again.
};

/// @param earlier holds the choices of a run that is resumed.
/// @throws BudgetError if no strategy fits, DeviceError if no device can run a step, UsageError.
JobPlan plan_job(const std::vector<Target>& targets, const Resources& resources,
                 const RunOptions& options, const Choices* earlier = nullptr);

}  // namespace headrace::detail
