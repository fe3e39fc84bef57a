#include "whole_axes.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <set>

#include "storage/store_endpoints.hpp"

namespace headrace::detail {
namespace {

/// Costs are rough, and a store takes room, so a pass between steps must win clearly.
constexpr double least_gain = 1.5;

constexpr double impossible = std::numeric_limits<double>::infinity();

using Steps = std::vector<NodePtr>;

bool has_whole_axes(const Node& node) {
  return node.kernel() != nullptr && node.kernel()->has_whole_axes;
}

/// Adds the steps with whole axes under a node, each after those that it depends on.
/// @param nearest leaves out those under another.
void add_steps(const NodePtr& node, bool nearest, std::set<const Node*>& seen, Steps& steps) {
  if (!seen.insert(node.get()).second) return;
  // Partial results and the layers of a fold are no array to store.
  const bool counts =
      has_whole_axes(*node) && (!nearest || (node->partial_bytes() == 0 && !node->kernel()->carry));
  for (const NodePtr& input : node->inputs) {
    if (!counts || !nearest) add_steps(input, nearest, seen, steps);
  }
  if (counts) steps.push_back(node);
}

Steps steps_under(const std::vector<NodePtr>& roots, bool nearest) {
  std::set<const Node*> seen;
  Steps steps;
  for (const NodePtr& root : roots) add_steps(root, nearest, seen, steps);
  return steps;
}

std::vector<NodePtr> roots_of(const std::vector<Target>& targets) {
  std::vector<NodePtr> roots(targets.size());
  std::ranges::transform(targets, roots.begin(), &Target::node);
  return roots;
}

/// All ranks must take the same passes, so this is the sum over them.
double cost_of(const PlanBuilder& builder, const std::vector<Target>& targets) {
  double own = 0;
  for (const PassGraph& graph : builder.budget.graphs(targets)) {
    if (graph.region.empty()) continue;
    const auto pass = estimate_pass(graph, builder.machine(), builder.chunk_shape_for(graph.shape));
    own += pass ? pass->cost : impossible;
  }
  double all = 0;
  for (const std::string& bits :
       builder.budget.cluster().gather(std::to_string(std::bit_cast<std::uint64_t>(own))))
    all += std::bit_cast<double>(std::stoull(bits));
  return all;
}

/// A pass for each of some steps, which stores its results.
struct Cuts {
  /// Each store takes its memory from the builder's budget, so that may be a copy.
  Cuts(PlanBuilder& builder, const Steps& steps) {
    for (const NodePtr& step : steps) {
      std::vector<Target>& pass = passes.emplace_back();
      for (const NodePtr& output : outputs_of(step, step->kernel()->later_dtypes)) {
        const std::int64_t width = size_of(output->dtype);
        Site site = builder.site_on_devices(step->shape, width)
                        .value_or(builder.budget.site_off_devices(step->shape, width));
        // Pinning takes longer than the one pass that it would speed up.
        if (site.place == Site::Place::pinned_host) site.place = Site::Place::host;
        const auto& store = stores.emplace_back(
            std::make_shared<Store>(step->name, step->shape, output->dtype, site));
        builder.allocate(store);
        pass.push_back({output, sink_into(store)});
        replacements[step.get()].push_back(array_in(store).node());
      }
    }
  }

  std::vector<std::shared_ptr<Store>> stores;
  std::vector<std::vector<Target>> passes;
  Replacements replacements;
};

PlanBuilder trial_for(const PlanBuilder& builder) {
  return {builder.budget, builder.options, builder.strategy};
}

double cost_with_cuts(const PlanBuilder& builder, const Steps& steps, std::vector<Target> targets) {
  PlanBuilder trial = trial_for(builder);
  const Cuts cuts(trial, steps);
  rewrite(targets, cuts.replacements);
  double cost = cost_of(trial, targets);
  for (const std::vector<Target>& pass : cuts.passes) cost += cost_of(trial, pass);
  return cost;
}

/// Returns the steps whose results had best be stored for these targets: one, all or none.
Steps best_cuts(const PlanBuilder& builder, const std::vector<Target>& targets,
                const Steps& steps) {
  if (steps.empty()) return {};
  std::vector<Steps> choices{steps};
  for (std::size_t i = 0; i < steps.size() && steps.size() > 1; ++i) choices.push_back({steps[i]});
  Steps best;
  double least = cost_of(builder, targets) / least_gain;
  for (const Steps& choice : choices) {
    if (const double cost = cost_with_cuts(builder, choice, targets); cost < least)
      std::tie(best, least) = std::pair(choice, cost);
  }
  return best;
}

/// A chain of three steps may need two passes, of which neither helps alone. So each step is judged
/// by itself first, from the earliest on.
Steps next_cuts(const PlanBuilder& builder, const std::vector<Target>& targets) {
  for (const NodePtr& step : steps_under(roots_of(targets), false)) {
    if (step->partial_bytes() > 0 || step->kernel()->carry) continue;
    const Site site = builder.budget.site_off_devices(step->shape, size_of(step->dtype));
    const Target alone{
        step, sink_into(std::make_shared<Store>(step->name, step->shape, step->dtype, site))};
    if (Steps cuts = best_cuts(builder, {alone}, steps_under(step->inputs, true)); !cuts.empty())
      return cuts;
  }
  return best_cuts(builder, targets, steps_under(roots_of(targets), true));
}

bool is_cheap_as_it_is(const PlanBuilder& builder, const std::vector<Target>& targets) {
  return builder.budget.cluster().size() == 1 &&
         cost_of(builder, targets) <= least_gain * builder.least_cost(targets);
}

}  // namespace

std::vector<std::shared_ptr<Store>> plan_passes_between_steps(PlanBuilder& builder,
                                                              std::vector<Target>& targets) {
  std::vector<std::shared_ptr<Store>> stores;
  const auto is_live = [](const Target& target) { return feed_of(target.node) != nullptr; };
  if (builder.earlier != nullptr || builder.sketches ||
      steps_under(roots_of(targets), true).empty() || std::ranges::any_of(targets, is_live) ||
      is_cheap_as_it_is(builder, targets))
    return stores;
  for (Steps steps; !(steps = next_cuts(builder, targets)).empty();) {
    const Cuts cuts(builder, steps);
    for (const std::vector<Target>& pass : cuts.passes)
      append(builder.tasks, builder.plan_passes(pass));
    rewrite(targets, cuts.replacements);
    builder.has_optional_passes = true;
    // A long chain holds only what its later steps still read.
    const std::vector<const Node*> nodes = nodes_of(targets);
    std::erase_if(stores, [&](const std::shared_ptr<Store>& store) {
      const auto reads = [&](const Node* node) {
        return node->source() && store_behind(*node->source()) == store.get();
      };
      const bool is_spent = std::ranges::none_of(nodes, reads);
      if (is_spent) builder.free(store);
      return is_spent;
    });
    std::ranges::copy(cuts.stores, std::back_inserter(stores));
  }
  return stores;
}

}  // namespace headrace::detail
