#include "pass_plan.hpp"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include <headrace/units.hpp>

#include "amplification.hpp"
#include "coding.hpp"
#include "io_budget.hpp"
#include "resident_pass.hpp"

namespace headrace::detail {
namespace {

/// Threads that make pages for one file contend for its locks, so pipeline slots had best go to
/// different shards. A rank has only one.
bool writes_shards(const PassGraph& graph) {
  const auto is_sharded = [](const PassGraph::Output& output) {
    return output.endpoint.layout.sharded;
  };
  return graph.shares.empty() && std::ranges::any_of(graph.outputs, is_sharded);
}

/// Each pipeline slot is another shard to write. With this many, few threads meet in one.
void add_slots_for_shards(PassPlan& plan) {
  const std::int64_t most = std::min<std::int64_t>(8, plan.grid.size());
  while (plan.pipeline_slots < most &&
         plan.footprint.total(plan.pipeline_slots + 1) <= plan.machine.budget)
    ++plan.pipeline_slots;
}

/// Schedules every chunk. A kernel's boxes and scratch are any function of its chunk, so no sample
/// would do.
PassPlan walk(const PassGraph& graph, const Chunking& chunking, const Machine& machine) {
  PassPlan plan{graph, chunking.grid, machine, chunking.pipeline_slots};
  std::vector<std::int64_t> most_cut(graph.vertices.size());
  Schedule previous;
  for (std::int64_t chunk = 0; chunk < plan.grid.size(); ++chunk) {
    throw_if_stopped(machine.stop);
    Schedule schedule = schedule_chunk(graph, plan.grid[chunk], chunk);
    plan.footprint.include(schedule.footprint);
    plan.traffic.add(graph, schedule, plan.pipeline_slots > 1 ? &previous : nullptr);
    for (const auto& [vertex, buffer, decoding] : schedule.loads) {
      graph.vertices[vertex].node->source()->require(schedule.buffers[buffer].box);
      const std::int64_t cut = graph.vertices[vertex].endpoint.cut_by(schedule.buffers[buffer].box);
      most_cut[vertex] = std::max(most_cut[vertex], cut);
    }
    previous = std::move(schedule);
  }
  bool neighbours_share = plan.grid.sweep() >= 0;
  for (std::size_t vertex = 0; vertex < most_cut.size(); ++vertex) {
    Endpoint& source = plan.graph.vertices[vertex].endpoint;
    // What one chunk has cut must last while the next one is read.
    plan.host_bytes += trim_buffers(source, 2 * most_cut[vertex] * machine.devices);
    neighbours_share = neighbours_share || (source.layout.decoded_whole && most_cut[vertex] > 0);
  }
  plan.interleaved = writes_shards(graph) && !neighbours_share && plan.pipeline_slots > 1;
  if (plan.interleaved) add_slots_for_shards(plan);
  return plan;
}

/// Gives the chunkings that may be chosen.
using Judge = std::function<std::vector<Chunking>(const ChunkingSearch&)>;

/// A graph whose coding is placed, with its chunkings from the cheapest to the dearest.
struct Option {
  Option(PassGraph coded, const Machine& machine, const Judge& judge) : graph(std::move(coded)) {
    candidates = judge(ChunkingSearch(graph, machine));
    std::ranges::sort(candidates, {}, &Chunking::cost);
    const auto fits = [&](const Chunking& chunking) { return chunking.bytes <= machine.budget; };
    if (const auto found = std::ranges::find_if(candidates, fits); found != candidates.end())
      best = *found;
  }

  PassGraph graph;
  std::vector<Chunking> candidates;
  std::optional<Chunking> best;  ///< The cheapest that seems to fit.
};

/// A storage chunk may take a card milliseconds, however little else that has to do. More chunks in
/// flight keep the link busy meanwhile, if there is room for them.
std::optional<Option> decoding_on_devices(const PassGraph& graph, const Machine& machine,
                                          const Judge& judge, bool encodes) {
  Machine deeper = machine;
  if (machine.pipeline_slots > 1) deeper.pipeline_slots = 2 * machine.pipeline_slots;
  std::optional<Option> best;
  for (const Machine& tried : {deeper, machine}) {
    std::optional<PassGraph> coded = with_coding(graph, tried, {true, encodes});
    if (!coded) break;
    Option option(*std::move(coded), tried, judge);
    if (!option.best) continue;
    // Only if the budget has held the chunks small can fewer slots be better.
    const bool is_unhindered = option.best->cost == option.candidates[0].cost;
    if (!best || option.best->cost < best->best.value_or(*option.best).cost)
      best = std::move(option);
    if (is_unhindered) break;
  }
  return best;
}

Judge judge_for(const PassGraph& graph, const std::optional<Shape>& chunk_shape) {
  if (!chunk_shape) return &ChunkingSearch::candidates;
  return [chunk = checked_chunk(*chunk_shape, graph.shape)](const ChunkingSearch& search) {
    return std::vector{search.judge(search.aligned(chunk))};
  };
}

double cost_in_one_chunk(const PassGraph& graph, const Machine& machine) {
  Traffic traffic;
  traffic.add(graph, schedule_chunk(graph, graph.region, 0), nullptr);
  return traffic.cost(machine.gpu);
}

/// The devices decode if that is cheaper, and they encode whenever it fits.
Option best_option(const PassGraph& graph, const Machine& machine, const Judge& judge,
                   bool encodes = true) {
  const std::optional<PassGraph> on_host = with_coding(graph, machine, {false, encodes});
  if (!on_host) return best_option(graph, machine, judge, false);
  const std::optional<Option> on_device = decoding_on_devices(graph, machine, judge, encodes);
  const auto beats = [&](double cost) {
    return on_device && on_device->best && on_device->best->cost < cost;
  };
  constexpr double any = std::numeric_limits<double>::infinity();
  // The host's chunks need no search if even one chunk of it would cost more.
  if (on_device &&
      beats(machine.decode == Decode::gpu ? any : cost_in_one_chunk(*on_host, machine)))
    return *on_device;
  Option option(*on_host, machine, judge);
  if (on_device && beats(option.best ? option.best->cost : any)) return *on_device;
  return option.best || !encodes ? option : best_option(graph, machine, judge, false);
}

/// Names the step that asks most of a chunk beyond what is asked of it, by its halo, its whole axes
/// or its scratch. Of steps that ask alike it names the last, since the others only supply that
/// one.
std::string greediest_step(const PassPlan& plan) {
  const std::int64_t middle = (plan.grid.size() - 1) / 2;
  const Schedule schedule = schedule_chunk(plan.graph, plan.grid[middle], middle);
  std::string words;
  std::int64_t most = 0;
  for (const auto& operation : schedule.operations) {
    const auto* call = std::get_if<Schedule::Call>(&operation);
    if (!call) continue;
    const Node& node = *plan.graph.vertices[call->vertex].node;
    std::int64_t bytes = schedule.buffers[call->scratch].bytes();
    const std::int64_t asked = node.kernel()->granule.rank() > 0 ? 0 : call->box.size();
    for (const int input : call->inputs) {
      const Schedule::Buffer& buffer = schedule.buffers[input];
      bytes += std::max<std::int64_t>(buffer.box.size() - asked, 0) * size_of(buffer.dtype);
    }
    if (asked == 0 || node.partial_bytes() > 0) bytes += schedule.buffers[call->output].bytes();
    if (bytes < most) continue;
    most = bytes;
    words = " for the step '" + node.name + "'";
  }
  return words;
}

[[noreturn]] void throw_too_little(const Machine& machine, const std::string& purpose,
                                   const PassPlan& smallest) {
  throw BudgetError(fmt::format(
      "{} of device memory is too little{}{}; the smallest budget that would do is {}{}",
      format_bytes(machine.held + machine.budget), purpose + greediest_step(smallest),
      machine.held > 0 ? " beside " + format_bytes(machine.held) + " of arrays that persist" : "",
      format_bytes(machine.held + smallest.device_bytes()),
      machine.limiting_card.empty() ? "" : ", which " + machine.limiting_card + " cannot spare"));
}

PassPlan first_that_fits(const PassGraph& graph, Machine machine, const Judge& judge,
                         const std::string& purpose) {
  if (graph.region.empty())
    return {graph, Grid(graph.region, Shape::filled(graph.region.rank(), 1)), machine};
  const Option option = best_option(graph, machine, judge);
  for (const Chunking& candidate : option.candidates) {
    if (candidate.bytes > machine.budget) continue;
    PassPlan plan = walk(option.graph, candidate, machine);
    if (plan.device_bytes() <= machine.budget) return plan;
  }
  // Some chunk has needed more than the samples did, which may be for its coding.
  if (option.best && std::exchange(machine.multiprocessors, 0) > 0)
    return first_that_fits(graph, machine, judge, purpose);
  throw_too_little(
      machine, purpose,
      walk(option.graph, std::ranges::min(option.candidates, {}, &Chunking::bytes), machine));
}

}  // namespace

Shape checked_chunk(Shape chunk, const Shape& array) {
  const bool positive = std::ranges::all_of(chunk, [](std::int64_t extent) { return extent > 0; });
  if (chunk.rank() != array.rank() || !positive) {
    throw UsageError(fmt::format("the chunk shape {} needs a positive extent for each axis of {}",
                                 to_string(chunk), to_string(array)));
  }
  for (int axis = 0; axis < chunk.rank(); ++axis) chunk[axis] = std::min(chunk[axis], array[axis]);
  return chunk;
}

double least_cost(const PassGraph& graph, const Machine& machine) {
  double least = std::numeric_limits<double>::infinity();
  for (const Coding coding : {Coding{false, false}, {false, true}, {true, false}, {true, true}}) {
    if (const auto coded = with_coding(graph, machine, coding))
      least = std::min(least, cost_in_one_chunk(*coded, machine));
  }
  return least;
}

std::optional<Chunking> estimate_pass(const PassGraph& graph, const Machine& machine,
                                      const std::optional<Shape>& chunk_shape) {
  if (const auto resident = chunk_shape ? std::nullopt : resident_pass_for(graph, machine))
    return resident->chunking;
  return best_option(graph, machine, judge_for(graph, chunk_shape)).best;
}

PassPlan plan_pass(const PassGraph& graph, const Machine& machine,
                   const std::optional<Shape>& chunk_shape) {
  if (const auto resident = chunk_shape ? std::nullopt : resident_pass_for(graph, machine)) {
    PassPlan plan = walk(resident->graph, resident->chunking, machine);
    if (plan.device_bytes() <= machine.budget) return plan;
  }
  return first_that_fits(graph, machine,
                         judge_for(graph, graph.region.empty() ? std::nullopt : chunk_shape),
                         chunk_shape ? " for chunks of " + to_string(*chunk_shape) : "");
}

PassPlan repeat_pass(const PassGraph& graph, const Machine& machine, const Cut& cut) {
  const auto judge = [&](const ChunkingSearch& search) {
    Chunking chunking = judge_for(graph, cut.chunk)(search)[0];
    chunking.grid = search.grid_of(chunking.grid.cell(), cut.sweep);
    return std::vector{chunking};
  };
  return first_that_fits(graph, machine, judge,
                         " for the journal's chunks of " + to_string(cut.chunk));
}

bool PassPlan::begins_run(std::int64_t chunk) const {
  return !graph.runs || graph.runs->begins_with(grid[chunk], grid.cell());
}

bool PassPlan::ends_run(std::int64_t chunk) const {
  return !graph.runs || graph.runs->ends_with(grid[chunk]);
}

Shape PassPlan::stored_shape(const PassGraph::Output& output) const {
  const Node& node = *graph.vertices[output.vertex].node;
  return node.partial_bytes() > 0 ? Shape{grid.size(), node.partial_bytes()} : node.shape;
}

Plan::Pass PassPlan::summary(const Staging& staging) const {
  Plan::Pass pass;
  double source_bytes = 0;
  for (const PassGraph::Vertex& vertex : graph.vertices) {
    const Node& node = *vertex.node;
    if (vertex.value.output == 0) (node.source() ? pass.sources : pass.steps).push_back(node.name);
    if (node.source() && vertex.held == nullptr)
      source_bytes += static_cast<double>(size_of(node.shape, node.dtype));
  }
  for (const PassGraph::Output& output : graph.outputs)
    pass.sinks.push_back(output.target.sink->name());
  pass.decodes_on_device = graph.decodes_on_device();
  pass.encodes_on_device = graph.encodes_on_device();
  pass.live = graph.feed != nullptr;
  pass.shape = pass.live ? graph.region.shape : graph.shape;
  pass.chunk_shape = grid.cell();
  pass.chunks = grid.size();
  pass.device_bytes = device_bytes() + held_bytes;
  pass.bytes_read = static_cast<std::int64_t>(traffic.read);
  pass.bytes_written = static_cast<std::int64_t>(traffic.written);
  source_bytes *= graph.fraction();
  if (source_bytes > 0) pass.amplification = bytes_touched(*this, staging) / source_bytes;
  return pass;
}

}  // namespace headrace::detail
