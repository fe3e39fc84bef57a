#include "job_plan.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include <fmt/format.h>

#include "lowering.hpp"
#include "storage/store_endpoints.hpp"

namespace headrace::detail {
namespace {

/// How often to halve the storage chunks that sinks have chosen, in the order of trying. A run that
/// is resumed has stored some already.
std::vector<int> halvings_for(const std::vector<Target>& targets, const Choices* earlier) {
  if (earlier) return {earlier->contains(0) ? earlier->at(0).storage_chunk_halvings : 0};
  const auto may_shrink = [](const Target& target) {
    return target.sink && endpoint_of(target).layout.may_shrink;
  };
  std::vector<int> halvings{0};
  while (std::ranges::any_of(targets, may_shrink) && halvings.back() < max_storage_chunk_halvings)
    halvings.push_back(halvings.back() + 2);
  return halvings;
}

/// Stores, temporal blocks and storage chunks are chosen before the passes around them are planned.
/// If one of those then does not fit, the whole job is planned again with the next of these.
std::vector<PlanStrategy> strategies_for(const std::vector<Target>& targets,
                                         const std::vector<const Node*>& nodes,
                                         const Choices* earlier) {
  const bool has_stores =
      std::ranges::any_of(nodes, &Node::needs_passes) ||
      std::ranges::any_of(targets, [](const Target& target) { return !target.sink; });
  std::vector<PlanStrategy> strategies;
  for (const int halvings : halvings_for(targets, earlier)) {
    strategies.push_back({true, max_temporal_block_steps, halvings});
    if (!has_stores) continue;
    for (const std::int64_t depth :
         std::array<std::int64_t, 4>{max_temporal_block_steps, 16, 4, 1}) {
      strategies.push_back({false, depth, halvings});
      // The earlier run's chunks may have been chosen for a pass with no temporal block in it.
      if (earlier) strategies.push_back({false, depth, halvings, false});
    }
  }
  return strategies;
}

/// These come before the others, for a job that has a step or a reduction in passes.
std::vector<PlanStrategy> ambitious_strategies(const std::vector<Target>& targets,
                                               const std::vector<const Node*>& nodes) {
  const auto is_in_passes = [](const Node* node) {
    return std::holds_alternative<InPasses>(node->operation);
  };
  const auto expands = [](const Target& target) { return target.expand != nullptr; };
  if (std::ranges::none_of(nodes, is_in_passes) && std::ranges::none_of(targets, expands))
    return {};
  // An iteration's state and an array that persists have the first claim to the devices.
  const bool keeps =
      std::ranges::none_of(nodes, &Node::iteration) &&
      std::ranges::none_of(targets, [](const Target& target) { return target.keep != nullptr; });
  PlanStrategy strategy{.resident = true,
                        .max_depth = max_temporal_block_steps,
                        .storage_chunk_halvings = 0,
                        .carries = true,
                        .keeps_sources = keeps};
  std::vector strategies{strategy};
  strategy.carries = false;
  if (keeps) strategies.push_back(strategy);
  return strategies;
}

std::string advice_for(const Node& step) {
  if (step.runs_on == RunsOn::gpu) return "a GPU";
  return "the CPU (to run on GPUs, compile it with nvcc, in a .cu file)";
}

std::vector<int> capable_devices(const std::vector<const Node*>& nodes, const Devices& devices) {
  std::vector<int> job_devices(devices.size());
  std::iota(job_devices.begin(), job_devices.end(), 0);
  for (const Node* node : nodes) {
    if (node->runs_on == RunsOn::any) continue;
    std::erase_if(job_devices, [&](int number) {
      return devices[number]->info().gpu != (node->runs_on == RunsOn::gpu);
    });
    if (!job_devices.empty()) continue;
    throw DeviceError(fmt::format("the step '{}' runs only on {}, and this job has no such device",
                                  node->name, advice_for(*node)));
  }
  return job_devices;
}

/// Passes of other ranks do without the shape that is asked for, but some array must have its rank.
void require_use_for(const std::optional<Shape>& chunk, const std::vector<const Node*>& nodes) {
  const auto suits = [&](const Node* node) { return node->shape.rank() == chunk->rank(); };
  if (chunk && !nodes.empty() && std::ranges::none_of(nodes, suits))
    checked_chunk(*chunk, nodes[0]->shape);
}

bool touches_stores_on_devices(const JobPlan& plan) {
  bool found = std::ranges::any_of(plan.results, &PassGraph::touches_held, &PassPlan::graph);
  plan.for_each_preparing_pass([&](const PassPlan& pass, const Repetition& /*repetition*/) {
    found = found || pass.graph.touches_held();
  });
  return found;
}

/// Returns the job's own files that its passes would read, or decode, about twice or more. To see
/// those passes, it lowers the job without choosing any chunks.
Sources read_repeatedly(PlanBuilder builder, const std::vector<Target>& targets) {
  Sources files;
  for (const Node* node : nodes_of(targets)) {
    const std::shared_ptr<const Source> source = node->source();
    if (source && !source->layout().in_memory && store_behind(*source) == nullptr &&
        std::ranges::count(files, source) == 0)
      files.push_back(source);
  }
  if (files.empty()) return files;

  builder.sketches = true;
  JobPlan sketch;
  lower_job(builder, targets, sketch);
  std::map<const Source*, double> readings;
  const auto count = [&](const PassPlan& pass, const Repetition& /*repetition*/) {
    if (pass.graph.region.empty()) return;
    const Schedule all = schedule_chunk(pass.graph, pass.graph.region, 0);
    for (const Schedule::Load& load : all.loads) {
      const Node& node = *pass.graph.vertices[load.vertex].node;
      readings[node.source().get()] += static_cast<double>(all.buffers[load.buffer].box.size()) /
                                       static_cast<double>(node.shape.product());
    }
  };
  sketch.for_each_preparing_pass(count);
  for (const PassPlan& pass : sketch.results) count(pass, {});
  std::erase_if(files, [&](const auto& source) { return readings[source.get()] <= 1.9; });
  return files;
}

}  // namespace

bool JobPlan::is_part_of_loop() const {
  const auto allocates = [](const Task& task) {
    return std::holds_alternative<Allocate>(task.work);
  };
  const auto reads_held = [](const PassPlan& pass) {
    return std::ranges::any_of(pass.graph.vertices, &PassGraph::Vertex::held);
  };
  return std::ranges::all_of(preparation, allocates) && std::ranges::any_of(results, reads_held);
}

std::int64_t JobPlan::sinks_bytes() const {
  std::int64_t bytes = 0;
  for (const PassPlan& pass : results) {
    for (const PassGraph::Output& output : pass.graph.outputs)
      bytes += output.endpoint.layout.host_bytes;
  }
  return bytes;
}

JobPlan plan_job(const std::vector<Target>& targets, const Resources& resources,
                 const RunOptions& options, const Choices* earlier) {
  const std::scoped_lock planning(resources.planning);
  const std::vector<const Node*> nodes = nodes_of(targets);
  const std::vector<int> job_devices = capable_devices(nodes, resources.devices);
  const MemoryBudget budget(resources, job_devices, targets);
  require_use_for(options.chunk_shape, nodes);
  // A rank that has failed so far must not be taken for one whose first attempt has.
  resources.cluster.gather();

  const auto attempt = [&](const PlanStrategy& strategy) {
    PlanBuilder builder{budget, options, strategy, earlier};
    const int halvings = strategy.storage_chunk_halvings;
    builder.budget.shrink_storage_chunks(halvings);
    if (halvings > 0) builder.choices[0].storage_chunk_halvings = halvings;
    if (strategy.keeps_sources) builder.read_again = read_repeatedly(builder, targets);
    JobPlan plan;
    resources.cluster.together([&] { lower_job(builder, targets, plan); });
    plan.job_devices = job_devices;
    plan.untested_steps = builder.untested_steps;
    plan.device_budget = budget.device_budget();
    plan.peak = builder.budget.peak();
    plan.exchanges = builder.has_nested_jobs || touches_stores_on_devices(plan);
    if (!builder.has_optional_passes) plan.choices = builder.choices;
    return plan;
  };
  // Ranks, journals and feeds each need the same passes whatever the devices have room for.
  const bool is_free = !options.resume && resources.cluster.size() == 1 &&
                       std::ranges::none_of(targets, [](const Target& target) {
                         return feed_of(target.node) != nullptr;
                       });
  std::vector<PlanStrategy> strategies =
      is_free ? ambitious_strategies(targets, nodes) : std::vector<PlanStrategy>();
  std::ranges::copy(strategies_for(targets, nodes, earlier), std::back_inserter(strategies));
  for (std::size_t number = 0;; ++number) {
    try {
      return attempt(strategies.at(number));
    } catch (const BudgetError&) {
      if (number + 1 == strategies.size()) throw;
    } catch (const CannotCarry&) {
      if (!strategies[number].carries) throw;
    }
  }
}

}  // namespace headrace::detail
