#include "graph/temporal_block.hpp"
#include "job_plan.hpp"

namespace headrace::detail {
namespace {

Plan::Pass summary_of(const ResidentSteps& resident) {
  const IterationState& stores = *resident.state;
  const Iteration& iteration = stores.iteration();
  const Store& state = *stores.fields[0].current;
  const Split& split = stores.split();
  Plan::Pass pass;
  pass.steps = {name_of_steps(*stores.iterated, resident.steps)};
  pass.sinks = {state.name()};
  pass.shape = state.shape();
  pass.chunk_shape = split.slabs[0].box.shape;
  pass.chunks = std::ssize(split.slabs);
  pass.resident = true;
  pass.device_bytes = resident.held_bytes;
  std::int64_t elements = 0;
  for (int slab = 0; slab < pass.chunks; ++slab) {
    for (const auto& [to, part, shift] : split.halo_copies_from(slab, iteration.boundary))
      elements += to == slab ? 0 : part.size();
  }
  for (const Split::Message& message : split.messages(iteration.boundary, true))
    elements += message.part.size();
  for (int field = 0; field < iteration.fields; ++field)
    pass.exchange_bytes +=
        elements * iteration.writes_of(field) * size_of(stores.fields[field].current->dtype());
  return pass;
}

}  // namespace

Plan JobPlan::summary(const Resources& resources) const {
  Plan plan;
  const auto add = [&](Plan::Pass pass, const Repetition& repetition) {
    const Loop* loop = repetition.loop;
    const bool endless = loop && loop->state->iteration().steps == Iteration::endless;
    pass.may_end_early = loop != nullptr;
    pass.times = endless || pass.live ? 0 : repetition.times;
    plan.passes.push_back(std::move(pass));
  };
  for_each_leaf(preparation, [&](const Task& task, const Repetition& repetition) {
    if (const auto* pass = std::get_if<PassPlan>(&task.work))
      add(pass->summary(resources.staging), repetition);
    if (const auto* steps = std::get_if<ResidentSteps>(&task.work))
      add(summary_of(*steps), repetition);
  });
  for (const PassPlan& pass : results) add(pass.summary(resources.staging), {});
  for (const int number : job_devices)
    plan.devices.push_back(resources.devices[number]->info().name);
  plan.device_budget = device_budget;
  plan.host_budget = resources.host_budget;
  plan.host_bytes = peak.host;
  plan.pinned_bytes = peak.pinned;
  plan.scratch_bytes = peak.scratch;
  plan.ranks = resources.cluster.size();
  plan.threads = resources.staging.threads;
  return plan;
}

}  // namespace headrace::detail
