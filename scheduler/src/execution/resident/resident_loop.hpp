#pragma once

#include <cstdint>
#include <optional>

#include "balance.hpp"
#include "execution/context/worker_context.hpp"
#include "planning/tasks.hpp"

namespace headrace::detail {

/// Takes the steps of an iteration whose state lies on the devices. At intervals that grow
/// longer, it moves planes from slow devices to fast ones.
class ResidentLoop {
 public:
  ResidentLoop(const RunContext& run, const IterationState& stores) : run_(run), stores_(stores) {}

  /// Moves planes if it is time to judge the split, and another is better. No pass may be running.
  void rebalance_if_due();

  /// Takes some of the steps, and adds them to the state's counter. It ends with the first one
  /// after `deadline`, or when the split is to be judged. The spare store of a field that a step
  /// writes once then holds the state of one step earlier. Errors go to the run's Failure, or are
  /// thrown.
  void advance(std::int64_t steps, Clock::time_point deadline);

 private:
  void add_to_pace(const std::vector<Clock::duration>& kernels, Clock::duration whole);
  void move_to(const Split& split);
  void move(Store& store, const Split& split) const;

  const RunContext& run_;
  const IterationState& stores_;
  bool introduced_ = false;   ///< Whether the halos of this split have been filled.
  std::optional<Pace> pace_;  ///< It covers the steps since the split was last judged.
  Clock::duration patience_ = std::chrono::milliseconds(50);  ///< How long until it is judged next.
  Clock::duration since_judged_{};
};

}  // namespace headrace::detail
