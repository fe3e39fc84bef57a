#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include <headrace/options.hpp>

#include "memory_budget.hpp"
#include "tasks.hpp"

namespace headrace::detail {

inline constexpr std::int64_t max_temporal_block_steps = 256;

using Sources = std::vector<std::shared_ptr<const Source>>;

/// How much of the devices' memory a plan may spend on speed.
struct PlanStrategy {
  /// Whether stores may lie on the devices.
  bool resident;
  /// The most steps in one temporal block. Other steps in passes shrink their chunks with it.
  std::int64_t max_depth;
  /// How often to halve the storage chunks of the sinks that chose their own.
  int storage_chunk_halvings;
  /// Whether an iteration leaves its last temporal block to the pass that needs the result.
  bool defers_last_block = true;
  /// Whether steps in passes may carry a state from chunk to chunk.
  bool carries = false;
  /// Whether a file that several passes read stays on the devices.
  bool keeps_sources = false;
};

/// One attempt at a plan. It collects the tasks in the order in which they will run, so `budget`
/// always says what is left for the next one.
struct PlanBuilder {
  /// Takes the store's memory from the budget, and adds the task that allocates it.
  /// @param candidates are the devices among which the store's planes may move.
  void allocate(std::shared_ptr<Store> store, const std::vector<Split::Candidate>& candidates = {});

  /// Gives that memory back, and adds the task that frees it.
  void free(std::shared_ptr<Store> store);

  /// Returns a site on the devices for arrays of one shape, if the strategy and the budget allow
  /// one.
  /// @param item_bytes of one element of all of them.
  [[nodiscard]] std::optional<Site> site_on_devices(const Shape& shape,
                                                    std::int64_t item_bytes) const;

  /// Plans a pass for each shape among the targets.
  /// @throws BudgetError
  [[nodiscard]] std::vector<PassPlan> plan_passes(const std::vector<Target>& targets);

  /// The same for passes whose chunks are among the choices.
  [[nodiscard]] std::vector<PassPlan> plan_chosen_passes(const std::vector<Target>& targets);

  /// Notes an answer to a step in passes, or replaces it by that of the earlier run.
  std::int64_t choose_chunk_bytes(std::int64_t bytes);

  /// The chunks that those passes would have. Nothing, if one of them would not fit or is empty.
  [[nodiscard]] std::optional<std::vector<Chunking>> estimate(
      const std::vector<Target>& targets) const;

  /// What those passes would cost if each fitted in one chunk.
  [[nodiscard]] double least_cost(const std::vector<Target>& targets) const;

  [[nodiscard]] Machine machine() const;

  /// The one that the options ask for, if they do, and it has the rank.
  [[nodiscard]] std::optional<Shape> chunk_shape_for(const Shape& shape) const;

  MemoryBudget budget;
  const RunOptions& options;
  PlanStrategy strategy;
  const Choices* earlier = nullptr;  ///< The choices of an earlier run, if they bind this one.
  Choices choices{};
  int owner = 0;  ///< The step under which the next choices are recorded.
  Tasks tasks{};
  std::map<const Store*, MemoryBudget::Claim> claims{};
  std::int64_t untested_steps = 0;  ///< The steps of the iterations that cannot end early.
  /// Whether there are passes that only the budgets call for, which the choices do not record.
  bool has_optional_passes = false;
  bool has_nested_jobs = false;  ///< Whether an observer or a list adds a job while this one runs.
  bool reads_feed = false;
  /// The files that several passes read. Each stays on the devices if it fits, or else in the page
  /// cache.
  Sources read_again{};
  bool sketches = false;  ///< Whether only the passes are wanted, and not their chunks.
};

void append(Tasks& tasks, std::vector<PassPlan> passes);

/// @throws UsageError that says why the job cannot read a feed.
[[noreturn]] void refuse_second_pass(const FeedSource& feed);

}  // namespace headrace::detail
