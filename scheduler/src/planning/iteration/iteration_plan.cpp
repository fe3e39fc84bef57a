#include "iteration_plan.hpp"

#include "resident_plan.hpp"
#include "storage/store_endpoints.hpp"
#include "temporal_plan.hpp"

namespace headrace::detail {

std::shared_ptr<Store> checkpoint_of(const Node& iterated, int field) {
  return std::make_shared<Store>("a checkpoint of " + iterated.name, iterated.shape,
                                 iterated.inputs[field]->dtype, Site{Site::Place::scratch});
}

std::vector<NodePtr> plan_iteration(PlanBuilder& builder, const NodePtr& iterated,
                                    std::vector<NodePtr> inputs) {
  IterationDraft draft(builder, iterated, std::move(inputs));
  const Iteration& iteration = draft.iteration;
  if (!draft.test) builder.untested_steps += iteration.steps;
  builder.has_nested_jobs = builder.has_nested_jobs || !iteration.observers.empty();
  for (const NodePtr& input : draft.inputs) {
    const FeedSource* feed = feed_of(input);
    if (!feed) continue;
    if (draft.is_watched() || iteration.steps > max_temporal_block_steps) refuse_second_pass(*feed);
    return temporal_block_of(*iterated, draft.inputs, iteration.steps, draft.state->counter);
  }

  const std::vector<NodePtr> results =
      plan_resident_steps(draft) ? draft.current : plan_temporal_blocks(draft);
  if (!draft.current.empty() && builder.options.resume) {
    std::vector<Target> saves;
    saves.reserve(iteration.fields);
    for (int field = 0; field < iteration.fields; ++field)
      saves.push_back({draft.current[field], sink_into(draft.state->checkpoints.emplace_back(
                                                 checkpoint_of(*iterated, field)))});
    draft.state->save = builder.plan_passes(saves).front();
  }
  for (const auto& store : draft.temporaries) builder.free(store);
  return results;
}

}  // namespace headrace::detail
