#include "alignment.hpp"

#include <algorithm>
#include <numeric>

#include "planning/schedule/schedule.hpp"

namespace headrace::detail {
namespace {

/// Returns where a source's first load begins, for a chunk of one element.
std::optional<Index> first_loaded(const PassGraph& graph, int vertex, const Index& element) {
  const Schedule schedule = schedule_chunk(graph, {element, Shape::filled(element.rank(), 1)}, 0);
  const auto load = std::ranges::find(schedule.loads, vertex, &Schedule::Load::vertex);
  if (load == schedule.loads.end()) return std::nullopt;
  return schedule.buffers[load->buffer].box.origin;
}

/// A source's storage chunks, as they appear behind steps that fold, drop or reorder axes. Each
/// axis of the pass is probed to see along which of the source's it moves, and how fast.
Shape projected_storage_chunk(PassGraph graph, int vertex) {
  Endpoint& source = graph.vertices[vertex].endpoint;
  source.coded_on_device = false;
  Shape unit = Shape::filled(graph.shape.rank(), 1);
  Index middle = graph.shape;
  for (int axis = 0; axis < middle.rank(); ++axis) middle[axis] = (middle[axis] - 1) / 2;
  const std::optional<Index> here = first_loaded(graph, vertex, middle);
  for (int axis = 0; here && axis < middle.rank(); ++axis) {
    if (graph.shape[axis] == 1) continue;
    Index next = middle;
    ++next[axis];
    const Index there = first_loaded(graph, vertex, next).value_or(*here);
    for (int other = 0; other < there.rank(); ++other) {
      const std::int64_t pace = there[other] - (*here)[other];
      const std::int64_t extent = source.layout.storage_chunk[other];
      if (pace > 0 && source.layout.offset[other] == 0)
        unit[axis] = extent / std::gcd(extent, pace);
    }
  }
  return unit;
}

/// Returns the largest source whose storage chunks are decoded whole.
std::optional<int> costliest_source(const PassGraph& graph) {
  const auto bytes_of = [](const PassGraph::Vertex& vertex) {
    const Endpoint& end = vertex.endpoint;
    return end.layout.decoded_whole ? size_of(end.shape, end.dtype) : 0;
  };
  const auto vertex = std::ranges::max_element(graph.vertices, {}, bytes_of);
  if (bytes_of(*vertex) == 0) return std::nullopt;
  return static_cast<int>(vertex - graph.vertices.begin());
}

}  // namespace

Shape grain_of(const PassGraph& graph) {
  Shape grain = Shape::filled(graph.shape.rank(), 1);
  const auto include = [&](const Shape& unit) {
    for (int axis = 0; axis < unit.rank(); ++axis)
      grain[axis] =
          std::min(std::lcm(grain[axis], unit[axis]), std::max<std::int64_t>(graph.shape[axis], 1));
  };
  for (const PassGraph::Output& output : graph.outputs) {
    if (output.endpoint.layout.decoded_whole) include(output.endpoint.layout.storage_chunk);
  }
  // Other kernels may compute more than a chunk needs, but these would count it twice.
  for (const PassGraph::Vertex& vertex : graph.vertices) {
    const Kernel* kernel = vertex.node->kernel();
    if (kernel != nullptr &&
        (vertex.node->partial_bytes() > 0 || kernel->carry.value_or(Carry{}).folds))
      include(kernel->granule);
  }
  return grain;
}

Layout leading_layout(const PassGraph& graph) {
  const Shape grain = grain_of(graph);
  const Index origin = Index::filled(grain.rank(), 0);
  const Endpoint* leader = nullptr;
  const auto consider = [&](const Endpoint& end) {
    if (!end.chunked() || end.shape != graph.shape) return;
    if (!leader || (end.layout.decoded_whole && !leader->layout.decoded_whole)) leader = &end;
  };
  for (const PassGraph::Output& output : graph.outputs) consider(output.endpoint);
  for (const PassGraph::Vertex& vertex : graph.vertices) consider(vertex.endpoint);
  if (leader && grain.product() == 1) return leader->layout;

  const std::optional<int> source = costliest_source(graph);
  Shape unit = source ? projected_storage_chunk(graph, *source) : grain;
  for (int axis = 0; axis < unit.rank(); ++axis)
    unit[axis] = std::min(std::lcm(unit[axis], grain[axis]), graph.shape[axis]);
  return {.storage_chunk = unit, .offset = origin, .decoded_whole = source.has_value()};
}

}  // namespace headrace::detail
