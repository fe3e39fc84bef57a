#pragma once

// A plan is a tree of tasks. Planning builds it, and execution walks it in order. Stores are
// allocated and freed only at its top level, so a loop's memory is the same each time round.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "graph/temporal_block.hpp"
#include "pass_plan.hpp"
#include "storage/store.hpp"

namespace headrace::detail {

struct Task;
using Tasks = std::vector<Task>;

/// The stores of one iteration.
struct IterationState {
  /// An update or a temporal block reads `current` and writes `spare`, and the two are then
  /// swapped, so that one planned pass serves every time.
  struct Field {
    std::shared_ptr<Store> current;
    std::shared_ptr<Store> spare;
  };

  /// A side array or a table on the devices.
  struct Side {
    std::shared_ptr<Store> store;
    /// If it is set, each device has all of this box in its part. Else the store is split as the
    /// fields are.
    std::optional<Box> whole{};
  };

  [[nodiscard]] const Iteration& iteration() const { return *iterated->iteration(); }
  [[nodiscard]] const Split& split() const { return fields[0].current->site().split; }

  /// Returns the size of all fields, for which a step counts in a run's progress.
  [[nodiscard]] double bytes() const {
    double sum = 0;
    for (const Field& field : fields) sum += static_cast<double>(field.current->bytes());
    return sum;
  }

  NodePtr iterated;
  std::shared_ptr<StepCounter> counter = std::make_shared<StepCounter>();
  std::vector<Field> fields{};

  /// These are empty unless the state lies on the devices.
  std::vector<Side> sides{};
  std::vector<Split::Candidate> candidates{};
  std::shared_ptr<Store>
      scratch{};  ///< It has a row of bytes for each slab, if the kernels take any.
  /// In a cluster, halos pass through these two in host memory.
  std::shared_ptr<Store> outbox{};
  std::shared_ptr<Store> inbox{};

  /// If the run may be resumed, this pass copies each field to its checkpoint.
  std::optional<PassPlan> save{};
  std::vector<std::shared_ptr<Store>> checkpoints{};
};

struct Allocate {
  std::shared_ptr<Store> store;
};

struct Free {
  std::shared_ptr<Store> store;
};

/// Takes steps out of core. The passes take up to `depth` of them at once, and write the spare
/// stores, which then become the current ones.
struct TemporalBlocks {
  std::shared_ptr<const IterationState> state;
  std::int64_t steps;
  std::int64_t depth;
  Tasks passes;
  std::int64_t times;  ///< About how often those run. An observer may end a block early.
};

/// Takes steps of a state that lies on the devices, with the exchange of halos beside the kernels.
struct ResidentSteps {
  std::shared_ptr<const IterationState> state;
  std::int64_t steps;
  std::int64_t held_bytes;  ///< What the stores take of the device that holds most.
};

/// The rounds of an iteration that has a test. Each ends with a reduction, and the first whose
/// reduction gives true is the last.
struct Loop {
  std::shared_ptr<const IterationState> state;
  Tasks body;
  std::int64_t times;
  Result<bool> settled;
  Tasks otherwise;  ///< These follow the loop if the reduction never gives true.
};

struct Task {
  template <class Work>
  explicit Task(Work given) : work(std::move(given)) {}

  std::variant<PassPlan, Loop, Allocate, Free, TemporalBlocks, ResidentSteps> work;
};

/// How often a task runs at most.
struct Repetition {
  std::int64_t times = 1;
  const Loop* loop = nullptr;  ///< The loop whose test may make it fewer, if there is one.
};

/// Calls `visit(task, repetition)` in order for each task that holds no others.
template <class Visit>
void for_each_leaf(std::span<const Task> tasks, const Visit& visit, Repetition outer = {}) {
  for (const Task& task : tasks) {
    if (const auto* loop = std::get_if<Loop>(&task.work)) {
      for_each_leaf(loop->body, visit, {outer.times * loop->times, loop});
      for_each_leaf(loop->otherwise, visit, {outer.times, loop});
    } else if (const auto* blocks = std::get_if<TemporalBlocks>(&task.work)) {
      for_each_leaf(blocks->passes, visit, {outer.times * blocks->times, outer.loop});
    } else {
      visit(task, outer);
    }
  }
}

}  // namespace headrace::detail
