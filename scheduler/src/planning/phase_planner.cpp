#include "phase_planner.hpp"

namespace headrace::detail {
namespace {

/// Two keep every stage busy if all chunks take equally long. The third absorbs the differences.
constexpr int overlapped_lanes = 3;

/// What an earlier run chose next, if it came so far.
template <class Choice>
const Choice* precedent(PhasePlanner& planner, std::vector<Choice> StepChoices::* kind) {
  if (!planner.earlier || !planner.earlier->contains(planner.owner)) return nullptr;
  const std::vector<Choice>& all = planner.earlier->at(planner.owner).*kind;
  const std::size_t made = (planner.choices[planner.owner].*kind).size();
  return made < all.size() ? &all[made] : nullptr;
}

void add_pass(Room& room, std::vector<Task>& tasks, PassPlan pass) {
  room.lend(pass.host_bytes);
  tasks.push_back({std::move(pass), room.most_on_a_device()});
}

}  // namespace

void PhasePlanner::add_passes(std::vector<Task>& tasks, const std::vector<Target>& targets) {
  for (const Graph& graph : room.graphs(targets)) {
    add_pass(room, tasks, plan_pass(graph, machine(), chunk_shape_for(graph.shape)));
  }
}

void PhasePlanner::add_chosen_passes(std::vector<Task>& tasks, const std::vector<Target>& targets) {
  for (const Graph& graph : room.graphs(targets)) {
    const Cut* cut = precedent(*this, &StepChoices::cuts);
    PassPlan pass = cut ? repeat_pass(graph, machine(), *cut)
                        : plan_pass(graph, machine(), chunk_shape_for(graph.shape));
    choices[owner].cuts.push_back({pass.grid.cell(), pass.grid.sweep()});
    add_pass(room, tasks, std::move(pass));
  }
}

std::int64_t PhasePlanner::choose_chunk_bytes(std::int64_t bytes) {
  const std::int64_t* answer = precedent(*this, &StepChoices::chunk_bytes);
  return choices[owner].chunk_bytes.emplace_back(answer ? *answer : bytes);
}

std::optional<std::vector<Chunking>> PhasePlanner::estimate(
    const std::vector<Target>& targets) const {
  std::vector<Chunking> passes;
  for (const Graph& graph : room.graphs(targets)) {
    const auto pass = estimate_pass(graph, machine(), chunk_shape_for(graph.shape));
    if (!pass) return std::nullopt;
    passes.push_back(*pass);
  }
  return passes;
}

Machine PhasePlanner::machine() const {
  Machine machine = room.machine(options.overlap == Overlap::none ? 1 : overlapped_lanes);
  machine.stop = options.stop;
  return machine;
}

std::optional<Shape> PhasePlanner::chunk_shape_for(const Shape& shape) const {
  const std::optional<Shape>& asked = options.chunk_shape;
  return asked && asked->rank() == shape.rank() ? asked : std::nullopt;
}

NodePtr rewritten(const NodePtr& node, Replacements& replacements,
                  const std::function<NodePtr(const NodePtr&, std::vector<NodePtr>)>& lower) {
  if (const auto known = replacements.find(node.get()); known != replacements.end()) {
    return known->second;
  }
  std::vector<NodePtr> inputs;
  inputs.reserve(node->inputs.size());
  for (const NodePtr& input : node->inputs) inputs.push_back(rewritten(input, replacements, lower));

  NodePtr result = node;
  if (node->needs_passes()) {
    result = lower(node, std::move(inputs));
  } else if (inputs != node->inputs) {
    Node copy = *node;
    copy.inputs = std::move(inputs);
    result = std::make_shared<const Node>(std::move(copy));
  }
  return replacements[node.get()] = result;
}

}  // namespace headrace::detail
