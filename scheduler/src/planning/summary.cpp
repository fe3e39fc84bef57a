#include "graph/temporal_block.hpp"
#include "job_plan.hpp"

namespace headrace::detail {
namespace {

Plan::Pass summary_of(const ResidentSteps& resident) {
  const IterationState& stores = *resident.state;
  const Store& state = *stores.current;
  const Split& split = state.site().split;
  Plan::Pass pass;
  pass.steps = {name_of_steps(*stores.iterated, resident.steps)};
  pass.sinks = {state.name()};
  pass.shape = state.shape();
  pass.chunk_shape = split.slabs[0].box.shape;
  pass.chunks = std::ssize(split.slabs);
  pass.resident = true;
  pass.device_bytes = resident.held_bytes;
  for (int slab = 0; slab < pass.chunks; ++slab) {
    for (const auto& [to, part, shift] :
         split.halo_copies_from(slab, stores.iterated->iteration()->boundary)) {
      if (to != slab) pass.exchange_bytes += size_of(part.shape, state.dtype());
    }
  }
  return pass;
}

}  // namespace

Plan JobPlan::summary(const Resources& resources) const {
  Plan plan;
  const auto add = [&](Plan::Pass pass, const Repetition& repetition) {
    const Loop::Exit* exit = repetition.exit;
    const bool endless = exit && exit->state->iterated->iteration()->steps == Iteration::endless;
    pass.may_end_early = exit != nullptr;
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
