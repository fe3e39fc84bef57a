#include "chunking.hpp"

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include <headrace/units.hpp>

#include "alignment.hpp"
#include "traffic.hpp"

namespace headrace::detail {
namespace {

/// Launches, waits and the idle threads at a transfer's end, in the units of `Traffic::cost`.
constexpr double cost_per_chunk = 4 * MiB;

/// The estimates trust that a storage chunk which is cut is still decoded only once. That takes a
/// cache, or a copy on the device, and it fails where devices meet.
constexpr double cutting_penalty = 1.25;

/// A larger array is planned as if it were a succession of arrays of this size. Its chunks, and so
/// its peak memory, then stop growing with it.
constexpr double horizon_bytes = 8 * GiB;

/// A storage chunk's extent halved and doubled any number of times, and the whole axis. All but the
/// last are multiples of `least`.
std::vector<std::int64_t> ladder(std::int64_t extent, std::int64_t unit, std::int64_t least) {
  std::vector<std::int64_t> rungs{std::min(unit, extent)};
  while (rungs.front() > least)
    rungs.insert(rungs.begin(), ceil_div(ceil_div(rungs.front(), least), 2) * least);
  while (rungs.back() < extent) rungs.push_back(std::min(2 * rungs.back(), extent));
  return rungs;
}

/// Allocating and freeing a GPU's memory counts only against the latency of coding on the device,
/// which alone would make chunks of many gigabytes. Other chunks stay small enough without it, and
/// their kernels are faster for being no smaller. The CPU has each of its pages zeroed.
double cost_per_allocated_byte(const PassGraph& graph, const Machine& machine) {
  if (graph.decodes_on_device() || graph.encodes_on_device()) return 0.04;
  return machine.gpu ? 0 : 0.5;
}

bool has_temporal_block(const PassGraph& graph) {
  return std::ranges::any_of(graph.vertices, [](const PassGraph::Vertex& vertex) {
    return vertex.node->kernel() != nullptr && vertex.node->kernel()->steps > 1;
  });
}

double launch_cost(const PassGraph& graph) {
  double cost = 0;
  for (const PassGraph::Vertex& vertex : graph.vertices)
    cost += vertex.endpoint.coded_on_device ? vertex.endpoint.cost_per_launch : 0;
  return cost;
}

}  // namespace

ChunkingSearch::ChunkingSearch(const PassGraph& graph, Machine machine)
    : graph_(graph),
      machine_(std::move(machine)),
      grain_(grain_of(graph)),
      largest_(graph.region.shape),
      leader_(leading_layout(graph)),
      has_temporal_block_(has_temporal_block(graph)) {
  if (const auto& runs = graph.runs; runs && runs->count > 1) {
    const std::int64_t longest = runs->longest_chunk();
    const std::int64_t unit = leader_.storage_chunk[runs->axis];
    largest_[runs->axis] = longest < unit ? longest : longest - longest % unit;
  }
  for (int axis = 0; axis < graph.shape.rank(); ++axis)
    ladders_.push_back(ladder(largest_[axis], leader_.storage_chunk[axis], grain_[axis]));
}

Shape ChunkingSearch::aligned(Shape chunk) const {
  for (int axis = 0; axis < chunk.rank(); ++axis)
    chunk[axis] = std::min(round_up(chunk[axis], grain_[axis]), largest_[axis]);
  return chunk;
}

Grid ChunkingSearch::grid_of(const Shape& chunk, int sweep) const {
  Index offset = leader_.offset;
  for (int axis = 0; axis < chunk.rank(); ++axis) {
    if (chunk[axis] == graph_.region.shape[axis]) offset[axis] = -graph_.region.origin[axis];
  }
  return {graph_.region, chunk, offset, sweep};
}

Chunking ChunkingSearch::judge(const Shape& chunk) const {
  throw_if_stopped(machine_.stop);
  const Grid grid = grid_of(chunk);
  if (grid.size() > max_chunks) {
    throw UsageError(fmt::format("chunks of {} make {} of them, and a pass has at most {}",
                                 to_string(chunk), grid.size(), max_chunks));
  }
  const auto schedule_of = [&](std::int64_t number) {
    return schedule_chunk(graph_, grid[number], number);
  };
  const auto traffic_of = [&](const Schedule& schedule, const Schedule* previous) {
    Traffic traffic;
    traffic.add(graph_, schedule, previous);
    return traffic;
  };
  const auto cost_of = [&](const Schedule& schedule, const Schedule* previous) {
    return traffic_of(schedule, previous).cost(machine_.gpu);
  };

  Index middle = grid.counts();
  for (int axis = 0; axis < middle.rank(); ++axis) middle[axis] = (middle[axis] - 1) / 2;
  const Schedule typical = schedule_of(grid.number_of(middle));
  Footprint footprint = typical.footprint;
  footprint.include(schedule_of(0).footprint);

  const auto chunks = static_cast<double>(grid.size());
  int pipeline_slots =
      static_cast<int>(std::min<std::int64_t>(machine_.pipeline_slots, grid.size()));
  const Box box = grid[grid.number_of(middle)];
  const double share =
      static_cast<double>(box.size()) / static_cast<double>(graph_.region.shape.product());
  int sweep = graph_.runs ? graph_.runs->axis : -1;
  double saved = 0;
  for (int axis = middle.rank() - 1; axis >= 0 && pipeline_slots > 1; --axis) {
    if (grid.counts()[axis] == 1 || (graph_.runs && axis != sweep)) continue;
    Index after = middle;
    ++after[axis];
    const Schedule next = schedule_of(grid.number_of(after));
    footprint.include(next.footprint);
    // Chunks at the edges may be slivers, so all are counted by their share of the region.
    const double followers = (1 - static_cast<double>(box.shape[axis]) /
                                      static_cast<double>(graph_.region.shape[axis])) /
                             share;
    const double saving = followers * (cost_of(next, nullptr) - cost_of(next, &typical));
    if (saving > saved) std::tie(sweep, saved) = std::pair(axis, saving);
  }

  const Traffic traffic = traffic_of(typical, nullptr);
  // Of the chunks that share a storage chunk on a device, the sample may be one that decodes
  // nothing.
  if (graph_.places_on_device() || (traffic.read_encoded > 0 && cuts_leader(chunk))) saved = 0;
  const double work = std::max(traffic.cost(machine_.gpu) / share - saved, 0.0);
  // The floor keeps a job that moves nothing from taking all of the memory.
  const double exposed = std::max(traffic.transfer_cost() / share, work / 16);
  // Nothing overlaps the first chunk's load or the last one's store, and devices end a chunk apart.
  const double horizons =
      std::max(1.0, static_cast<double>(graph_.array_bytes()) * graph_.fraction() / horizon_bytes);
  const double chunks_at_once = graph_.runs ? static_cast<double>(grid.counts()[sweep]) /
                                                  static_cast<double>(graph_.runs->count)
                                            : 1;
  const double idle =
      (exposed * horizons + work * (machine_.devices - 1) * std::max(horizons, chunks_at_once)) *
      share;
  // A temporal block gains more from a larger chunk, with less halo to step, than from a third
  // slot.
  if (has_temporal_block_ && pipeline_slots > 2 &&
      footprint.total(pipeline_slots) > machine_.budget)
    pipeline_slots = 2;
  const std::int64_t bytes = footprint.total(pipeline_slots);
  const double allocating =
      static_cast<double>(bytes) * horizons * cost_per_allocated_byte(graph_, machine_);
  const double cost = work + idle + allocating + chunks * cost_per_chunk;
  return {grid_of(chunk, sweep), pipeline_slots, bytes,
          cuts_leader(chunk) ? cutting_penalty * cost : cost, launch_cost(graph_) / share};
}

bool ChunkingSearch::cuts_leader(const Shape& chunk) const {
  for (int axis = 0; axis < chunk.rank() && leader_.decoded_whole; ++axis) {
    if (chunk[axis] < graph_.region.shape[axis] && chunk[axis] % leader_.storage_chunk[axis] != 0)
      return true;
  }
  return false;
}

Shape ChunkingSearch::resized(Shape chunk, int axis, int rungs) const {
  const std::vector<std::int64_t>& ladder = ladders_[axis];
  const std::int64_t rung = std::ranges::find(ladder, chunk[axis]) - ladder.begin();
  chunk[axis] = ladder[std::clamp<std::int64_t>(rung + rungs, 0, std::ssize(ladder) - 1)];
  return chunk;
}

std::vector<Chunking> ChunkingSearch::descend() const {
  std::vector<Chunking> path{judge(largest_)};
  while (true) {
    const Shape chunk = path.back().grid.cell();
    std::optional<Chunking> best;
    for (int axis = 0; axis < chunk.rank(); ++axis) {
      const Shape smaller = resized(chunk, axis, -1);
      if (smaller == chunk || grid_of(smaller).size() > max_chunks) continue;
      const Chunking next = judge(smaller);
      // Halving the memory is worth as much as halving the cost.
      const auto merit = [](const Chunking& chunking) {
        return chunking.cost * static_cast<double>(chunking.bytes);
      };
      if (!best || merit(next) < merit(*best)) best = next;
    }
    if (!best) return path;
    path.push_back(*best);
  }
}

Shape ChunkingSearch::divided(Shape chunk, int axis, int rungs) const {
  const std::int64_t parts = ceil_div(largest_[axis], chunk[axis]);
  const std::int64_t wanted = std::max<std::int64_t>(parts - rungs * ceil_div(parts, 8), 1);
  for (int each = 0; each < chunk.rank(); ++each) {
    const std::int64_t extent = largest_[each];
    chunk[each] = ceil_div(extent, each == axis ? wanted : ceil_div(extent, chunk[each]));
  }
  return aligned(chunk);
}

std::vector<Chunking> ChunkingSearch::neighbours(const Shape& chunk, Resize resize) const {
  std::vector<Chunking> found;
  const auto add = [&](const Shape& shape) {
    if (shape != chunk && grid_of(shape).size() <= max_chunks) found.push_back(judge(shape));
  };
  for (int axis = 0; axis < chunk.rank(); ++axis) {
    const Shape larger = (this->*resize)(chunk, axis, 1);
    add(larger);
    add((this->*resize)(chunk, axis, -1));
    for (int other = 0; other < chunk.rank() && larger != chunk; ++other) {
      add((this->*resize)(larger, other, -1));
      if (other != axis) add((this->*resize)(larger, other, -2));
    }
  }
  return found;
}

std::vector<Chunking> ChunkingSearch::in_storage_order() const {
  std::vector<Chunking> path;
  Shape chunk = largest_;
  for (int axis = 0; axis < chunk.rank(); ++axis) {
    while (chunk[axis] > leader_.storage_chunk[axis]) {
      const Shape smaller = resized(chunk, axis, -1);
      if (smaller == chunk || grid_of(smaller).size() > max_chunks) return path;
      path.push_back(judge(chunk = smaller));
    }
  }
  return path;
}

void ChunkingSearch::improve(std::vector<Chunking>& found, Resize resize) const {
  const auto order = [&](const Chunking& chunking) {
    return std::pair(chunking.bytes > machine_.budget, chunking.cost);
  };
  for (std::optional<Shape> explored;;) {
    const Chunking best = std::ranges::min(found, {}, order);
    if (best.bytes > machine_.budget || best.grid.cell() == explored) return;
    explored = best.grid.cell();
    std::ranges::copy(neighbours(*explored, resize), std::back_inserter(found));
  }
}

std::vector<Chunking> ChunkingSearch::candidates() const {
  std::vector<Chunking> found = descend();
  std::ranges::copy(in_storage_order(), std::back_inserter(found));
  improve(found, &ChunkingSearch::resized);
  // The ladder may leave half of the budget unused, which costs a temporal block up to a fifth.
  if (has_temporal_block_) improve(found, &ChunkingSearch::divided);
  return found;
}

}  // namespace headrace::detail
