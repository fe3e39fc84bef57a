#include "iteration_draft.hpp"

#include <headrace/detail/network.hpp>

#include "storage/store_endpoints.hpp"

namespace headrace::detail {

IterationDraft::IterationDraft(PlanBuilder& plan, const NodePtr& iterated,
                               std::vector<NodePtr> lowered)
    : builder(plan),
      node(*iterated),
      iteration(*iterated->iteration()),
      inputs(std::move(lowered)),
      state(std::make_shared<IterationState>(IterationState{iterated})) {
  if (iteration.test && iteration.test->every <= iteration.steps) test = &*iteration.test;
}

std::int64_t IterationDraft::field_bytes() const {
  std::int64_t bytes = 0;
  for (int field = 0; field < iteration.fields; ++field) bytes += size_of(inputs[field]->dtype);
  return bytes;
}

std::int64_t IterationDraft::agreed(std::int64_t own) const {
  return least(builder.budget.cluster(), own);
}

std::shared_ptr<Store> IterationDraft::allocate(const std::string& role, const Shape& shape,
                                                DType dtype, const Site& site) {
  const auto store = std::make_shared<Store>(role + " of " + node.name, shape, dtype, site);
  builder.allocate(store, site.may_move ? state->candidates : std::vector<Split::Candidate>());
  return temporaries.emplace_back(store);
}

void IterationDraft::allocate_fields(const Site& site) {
  for (int field = 0; field < iteration.fields; ++field) {
    const auto store = [&] {
      return allocate("the state", node.shape, inputs[field]->dtype, site);
    };
    state->fields.push_back({store(), store()});
    std::erase(temporaries, state->fields.back().current);
    current.push_back(array_in(state->fields.back().current).node());
  }
}

std::vector<Target> IterationDraft::into(std::shared_ptr<Store> IterationState::Field::* store,
                                         const std::vector<NodePtr>& arrays) const {
  std::vector<Target> targets(iteration.fields);
  for (int field = 0; field < iteration.fields; ++field)
    targets[field] = {arrays[field], sink_into(state->fields[field].*store)};
  return targets;
}

void IterationDraft::add_passes(Tasks& tasks, const std::vector<Target>& targets) const {
  std::vector<PassPlan> passes = builder.plan_passes(targets);
  for (PassPlan& pass : passes) pass.iterates = true;
  append(tasks, std::move(passes));
}

std::pair<Target, Result<bool>> IterationDraft::verdict(const std::vector<NodePtr>& before,
                                                        const std::vector<NodePtr>& after) const {
  Job job;
  const Result<bool> settled = job.compute(test->settled);
  Replacements states;
  for (int field = 0; field < iteration.fields; ++field) {
    states[test->before[field].get()] = {before[field]};
    states[test->after[field].get()] = {after[field]};
  }
  std::vector<Target> targets = job.targets();
  rewrite(targets, std::move(states));
  return {targets[0], settled};
}

void IterationDraft::add_rounds(Tasks round, const Result<bool>& settled, Tasks otherwise) const {
  builder.tasks.emplace_back(
      Loop{state, std::move(round), iteration.steps / test->every, settled, std::move(otherwise)});
}

std::int64_t IterationDraft::steps_after_rounds() const {
  return iteration.steps == Iteration::endless ? 0 : iteration.steps % test->every;
}

}  // namespace headrace::detail
