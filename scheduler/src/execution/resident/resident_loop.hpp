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

  /// Afterwards the spare generation holds the state of one step earlier. Errors go to the run's
  /// Failure, or are thrown.
  /// @return how many of the steps it took. It ends with the first one after `deadline`.
  std::int64_t advance(std::int64_t steps, Clock::time_point deadline);

 private:
  /// The same, but it also ends when the split is to be judged.
  std::int64_t advance_on_one_split(std::int64_t steps, Clock::time_point deadline);

  void add_to_pace(const std::vector<Clock::duration>& kernels, Clock::duration whole);
  void move_to(const Split& split);
  void move(Store& store, const Split& split) const;

  const RunContext& run_;
  const IterationState& stores_;
  std::int64_t steps_taken_ = 0;
  bool introduced_ = false;   ///< Whether the halos of this split have been filled.
  std::optional<Pace> pace_;  ///< It covers the steps since the split was last judged.
  Clock::duration patience_ = std::chrono::milliseconds(50);  ///< How long until it is judged next.
  Clock::duration since_judged_{};
};

}  // namespace headrace::detail
