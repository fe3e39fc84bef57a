#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "planning/plan_builder.hpp"

namespace headrace::detail {

/// The plan of one iteration while it is being made, on the devices or out of core.
struct IterationDraft {
  IterationDraft(PlanBuilder& plan, const NodePtr& iterated, std::vector<NodePtr> lowered);

  /// Says whether a test or an observer needs the state before the last step.
  [[nodiscard]] bool is_watched() const { return test != nullptr || !iteration.observers.empty(); }

  /// Returns the size of one element of all fields together.
  [[nodiscard]] std::int64_t field_bytes() const;

  /// Returns the least of the ranks' values, since all must take the same passes.
  [[nodiscard]] std::int64_t agreed(std::int64_t own) const;

  /// Adds a store that no task after the iteration reads.
  std::shared_ptr<Store> allocate(const std::string& role, const Shape& shape, DType dtype,
                                  const Site& site);

  /// Adds both stores of each field, and sets `current`.
  void allocate_fields(const Site& site);

  /// Pairs an array for each field with that field's current or spare store.
  [[nodiscard]] std::vector<Target> into(std::shared_ptr<Store> IterationState::Field::* store,
                                         const std::vector<NodePtr>& arrays) const;

  void add_passes(Tasks& tasks, const std::vector<Target>& targets) const;

  /// Returns the test's reduction of two states, and where its value will be.
  [[nodiscard]] std::pair<Target, Result<bool>> verdict(const std::vector<NodePtr>& before,
                                                        const std::vector<NodePtr>& after) const;

  /// Adds the loop of an iteration that has a test.
  void add_rounds(Tasks round, const Result<bool>& settled, Tasks otherwise) const;

  [[nodiscard]] std::int64_t steps_after_rounds() const;

  PlanBuilder& builder;
  const Node& node;
  const Iteration& iteration;
  const Iteration::Test* test = nullptr;  ///< It is null if the test would never run.
  std::vector<NodePtr> inputs;
  std::shared_ptr<IterationState> state;
  std::vector<NodePtr> current{};  ///< These read the fields' current stores.
  std::vector<std::shared_ptr<Store>> temporaries{};
};

}  // namespace headrace::detail
