#include "resident_pass.hpp"

#include <algorithm>

#include <headrace/units.hpp>

#include "alignment.hpp"
#include "storage/store.hpp"
#include "traffic.hpp"

namespace headrace::detail {
namespace {

/// Chunks that need this much beside their arrays take far longer than it takes to launch them.
constexpr std::int64_t ample_bytes = 8 * GiB;

/// Halos and whole axes may make the chunks cost this much more than a single one would.
constexpr double most_waste = 1.5;

/// Returns the split that all stores of the pass's own shape share, if there is one.
const Split* common_split(const PassGraph& graph, const Machine& machine) {
  std::vector<const Store*> stores;
  for (const PassGraph::Vertex& vertex : graph.vertices) {
    if (vertex.rearranged) return nullptr;
    if (vertex.node->source()) stores.push_back(vertex.held);
  }
  for (const PassGraph::Output& output : graph.outputs) {
    if (!output.target.merge_tree) stores.push_back(output.held);
  }
  const Split* common = nullptr;
  for (const Store* store : stores) {
    if (!store || store->site().may_move) return nullptr;
    if (store->shape() != graph.shape) continue;
    if (common && common->slabs != store->site().split.slabs) return nullptr;
    common = &store->site().split;
  }
  const auto can_run = [&](const Split::Slab& slab) {
    return std::ranges::count(machine.job_devices, slab.device) > 0;
  };
  return common && std::ranges::all_of(common->slabs, can_run) ? common : nullptr;
}

/// Says whether chunks of this shape cut no grain, and none of them lies in two slabs.
bool tiles(const Shape& chunk, const Split& split, const Shape& grain) {
  const std::int64_t planes = chunk[split.axis];
  const auto begins_with_chunk = [&](const Split::Slab& slab) {
    return slab.box.origin[split.axis] % planes == 0;
  };
  return (planes % grain[split.axis] == 0 || planes == split.shape[split.axis]) &&
         std::ranges::all_of(split.slabs, begins_with_chunk);
}

double cost_of(const PassGraph& graph, const Schedule& schedule, const Machine& machine) {
  Traffic traffic;
  traffic.add(graph, schedule, nullptr);
  return traffic.cost(machine.gpu);
}

}  // namespace

std::optional<ResidentPass> resident_pass_for(const PassGraph& graph, const Machine& machine) {
  const bool is_plain =
      !graph.runs && graph.shares.empty() && graph.shape.rank() > 0 && !graph.region.empty();
  const Split* split = is_plain ? common_split(graph, machine) : nullptr;
  if (!split) return std::nullopt;
  PassGraph at_home = graph;
  at_home.homes = *split;

  const Shape grain = grain_of(graph);
  for (Shape chunk = split->slabs[0].box.shape; tiles(chunk, *split, grain);
       chunk[split->axis] = ceil_div(chunk[split->axis], 2)) {
    const Grid grid(graph.region, chunk);
    if (grid.size() > max_chunks) break;
    const std::int64_t middle = (grid.size() - 1) / 2;
    const Schedule typical = schedule_chunk(at_home, grid[middle], middle);
    const auto slots = static_cast<int>(std::min<std::int64_t>(
        machine.pipeline_slots, ceil_div(split->planes(0), chunk[split->axis])));
    const std::int64_t bytes = typical.footprint.total(slots);
    if (bytes <= std::min(machine.budget, ample_bytes)) {
      const double cost = cost_of(graph, typical, machine) *
                          static_cast<double>(graph.shape[split->axis]) /
                          static_cast<double>(chunk[split->axis]);
      if (grid.size() > 1 &&
          cost > most_waste * cost_of(graph, schedule_chunk(graph, graph.region, 0), machine))
        break;
      return ResidentPass{std::move(at_home), {grid, slots, bytes, cost}};
    }
    if (chunk[split->axis] == 1) break;
  }
  return std::nullopt;
}

}  // namespace headrace::detail
