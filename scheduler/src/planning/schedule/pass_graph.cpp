#include "pass_graph.hpp"

#include <algorithm>

#include <headrace/detail/assertion.hpp>

#include "storage/store_endpoints.hpp"

namespace headrace::detail {
namespace {

const Store* if_on_devices(const Store* store) {
  return store && store->site().place == Site::Place::devices ? store : nullptr;
}

/// Returns the kernel's node, if an array is one of the results of a fold.
const Node* fold_behind(const Node& array) {
  const Node& step =
      std::holds_alternative<LaterOutput>(array.operation) ? *array.inputs[0] : array;
  const Kernel* kernel = step.kernel();
  return kernel && kernel->carry && kernel->carry->folds ? &step : nullptr;
}

Shape shape_tiled_for(const Node& step) {
  const Carry carry = step.kernel()->carry.value_or(Carry{});
  Shape shape = step.shape;
  if (carry.folds) shape[carry.axis] = carry.extent.value_or(0);
  return shape;
}

void add_runs(PassGraph& graph, const Node& step, const Carry& carry) {
  const Shape tiled = shape_tiled_for(step);
  const CarriedRuns runs{carry.axis, tiled[carry.axis], carry.folds ? step.shape[carry.axis] : 1,
                         carry.folds};
  if (tiled != graph.shape || graph.runs.value_or(runs) != runs)
    throw CannotCarry(step.name, "the steps after it have other chunks");
  graph.runs = runs;
}

int add_vertex(PassGraph& graph, const Node& node) {
  // Two arrays made of one source are one array, and read once.
  const auto known = std::ranges::find_if(graph.vertices, [&](const PassGraph::Vertex& vertex) {
    return vertex.node == &node || (node.source() && vertex.node->source() == node.source());
  });
  if (known != graph.vertices.end()) return static_cast<int>(known - graph.vertices.begin());

  HEADRACE_ASSERT(!node.needs_passes());
  PassGraph::Vertex vertex{&node, {}, {}, {}};
  if (node.source()) {
    vertex.endpoint = Endpoint(*node.source());
    vertex.rearranged = dynamic_cast<const Rearrangement*>(node.source().get());
    const Store* store =
        store_behind(vertex.rearranged ? vertex.rearranged->original() : *node.source());
    vertex.held = if_on_devices(store);
    if (store && !store->site().shares.empty()) vertex.shared = store;
  } else if (std::holds_alternative<Placeholder>(node.operation)) {
    throw UsageError(node.name +
                     " can be used only within the test or the job that it was given to");
  }
  if (const Kernel* kernel = node.kernel(); kernel && kernel->carry)
    add_runs(graph, node, *kernel->carry);
  for (const NodePtr& input : node.inputs) vertex.inputs.push_back(add_vertex(graph, *input));
  const auto number = static_cast<int>(graph.vertices.size());
  const auto* later = std::get_if<LaterOutput>(&node.operation);
  vertex.value =
      later ? PassGraph::Value{vertex.inputs[0], later->number} : PassGraph::Value{number};
  graph.vertices.push_back(std::move(vertex));
  return number;
}

}  // namespace

std::int64_t PassGraph::array_bytes() const {
  std::int64_t stored = 0;
  std::int64_t any = 0;
  for (int vertex = 0; vertex < std::ssize(vertices); ++vertex) {
    const Node& node = *vertices[vertex].node;
    if (node.partial_bytes() > 0) continue;
    const std::int64_t bytes = size_of(node.shape, node.dtype);
    any = std::max(any, bytes);
    if (node.source() || is_output(vertex)) stored = std::max(stored, bytes);
  }
  return stored > 0 ? stored : any;
}

double PassGraph::weight() const {
  std::int64_t steps = 0;
  for (const Vertex& vertex : vertices) {
    if (const Kernel* kernel = vertex.node->kernel()) steps += kernel->steps;
  }
  return static_cast<double>(array_bytes()) * static_cast<double>(std::max<std::int64_t>(steps, 1));
}

double PassGraph::fraction() const {
  return region.empty() ? 0
                        : static_cast<double>(region.size()) / static_cast<double>(shape.product());
}

int PassGraph::home_of(const Box& chunk) const {
  const auto holds = [&](const Split::Slab& slab) { return slab.box.contains(chunk); };
  return homes ? std::ranges::find_if(homes->slabs, holds)->device : -1;
}

bool PassGraph::touches_held() const {
  const auto is_held = [](const auto& end) { return end.held != nullptr; };
  return std::ranges::any_of(vertices, is_held) || std::ranges::any_of(outputs, is_held);
}

bool PassGraph::decodes_on_device() const {
  return std::ranges::any_of(vertices, &Endpoint::coded_on_device, &Vertex::endpoint);
}

bool PassGraph::places_on_device() const {
  return std::ranges::any_of(vertices, [](const Vertex& vertex) {
    return vertex.endpoint.coded_on_device && !vertex.endpoint.layout.decoded_whole;
  });
}

bool PassGraph::encodes_on_device() const {
  return std::ranges::any_of(outputs, &Endpoint::coded_on_device, &Output::endpoint);
}

bool PassGraph::is_output(int vertex) const {
  return std::ranges::find(outputs, vertex, &Output::vertex) != outputs.end();
}

Endpoint endpoint_of(const Target& target) {
  const Node& node = *target.node;
  const Shape shape = node.partial_bytes() > 0 ? Shape{1, node.partial_bytes()} : node.shape;
  return {*target.sink, target.sink->layout(shape, node.dtype), shape, node.dtype};
}

std::vector<PassGraph> graphs_of(const std::vector<Target>& targets) {
  std::vector<PassGraph> graphs;
  for (const Target& target : targets) {
    const NodePtr& node = target.node;
    const Node* fold = fold_behind(*node);
    const Shape shape = fold ? shape_tiled_for(*fold) : node->shape;
    auto graph = std::ranges::find(graphs, shape, &PassGraph::shape);
    if (graph == graphs.end()) graph = graphs.insert(graph, {shape, {}, {}});
    graph->outputs.push_back({add_vertex(*graph, *node), target, endpoint_of(target),
                              if_on_devices(store_behind(*target.sink))});
    if (const FeedSource* feed = feed_of(node)) graph->feed = feed;
  }
  for (const PassGraph& graph : graphs) {
    if (!graph.runs.value_or(CarriedRuns{}).folds) continue;
    for (const PassGraph::Output& output : graph.outputs) {
      const bool is_stored_fold =
          fold_behind(*output.target.node) != nullptr && !output.endpoint.layout.decoded_whole;
      if (!is_stored_fold) throw CannotCarry("a fold", "its results are not stored as they are");
    }
  }
  return graphs;
}

}  // namespace headrace::detail
