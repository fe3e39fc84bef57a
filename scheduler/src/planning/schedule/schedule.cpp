#include "schedule.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cover.hpp"
#include "placement.hpp"
#include "storage/store.hpp"

namespace headrace::detail {
namespace {

class Builder {
 public:
  Builder(const PassGraph& graph, const Box& box, std::int64_t chunk)
      : graph_(graph),
        tiled_(box),
        box_(graph.runs ? graph.runs->result_of(box) : box),
        chunk_(chunk),
        tiles_(graph.vertices.size()) {}

  Schedule build() && {
    const auto vertices = static_cast<int>(graph_.vertices.size());
    for (const PassGraph::Output& output : graph_.outputs) demand(output.vertex, box_);
    for (int vertex = vertices - 1; vertex >= 0; --vertex) {
      const Node& node = node_of(vertex);
      if (tiles_[vertex].empty() && node.kernel() && node.kernel()->carry)
        throw CannotCarry(node.name, "the steps after it skip some of its chunks");
      for (Tile& tile : tiles_[vertex]) demand_inputs(vertex, tile);
    }
    for (int vertex = 0; vertex < vertices; ++vertex) {
      for (Tile& tile : tiles_[vertex]) produce(vertex, tile);
    }
    for (const PassGraph::Output& output : graph_.outputs)
      schedule_.writes.push_back(stored(output.vertex));
    for (int output = 0; output < std::ssize(graph_.outputs); ++output) encode(output);
    schedule_.has_results = !graph_.runs || !graph_.runs->folds || graph_.runs->ends_with(tiled_);
    if (graph_.homes) use_stores_in_place(graph_.home_of(box_));
    place_buffers(schedule_);
    return std::move(schedule_);
  }

 private:
  struct Need {
    Box box;
    std::vector<Patch> patches;
  };

  /// A box within a vertex's array that is loaded or computed as one.
  struct Tile {
    Box box;
    std::vector<Need> needs{};
    int buffer = Schedule::none;  ///< It holds the first output, and the next ones the others.
  };

  [[nodiscard]] const Node& node_of(int vertex) const { return *graph_.vertices[vertex].node; }

  [[nodiscard]] PassGraph::Value value_of(int vertex) const {
    return graph_.vertices[vertex].value;
  }

  static Box in_granules(const Node& node, Box box) {
    const Shape granule = node.kernel() ? node.kernel()->granule : Shape{};
    for (int axis = 0; axis < granule.rank(); ++axis) {
      const std::int64_t unit = granule[axis];
      box.set(axis, box.origin[axis] / unit * unit,
              std::min(round_up(box.end(axis), unit), node.shape[axis]));
    }
    return box;
  }

  /// A reduction gives a row for the chunk, and a list as many as there are elements, after its
  /// count.
  [[nodiscard]] Box result_box(const Node& node, const Box& computed) const {
    if (node.lists())
      return {{-1, 0}, {1 + computed.size(), node.partial_bytes() / size_of(node.dtype)}};
    return node.partial_bytes() > 0 ? Box{{chunk_, 0}, {1, node.partial_bytes()}} : computed;
  }

  void use_stores_in_place(int device) {
    const auto use = [&](const Store* store, int number) {
      Schedule::Buffer& buffer = schedule_.buffers[number];
      if (store && store->lies_in_place(device, buffer.box)) buffer.store = store;
    };
    for (const Schedule::Load& load : schedule_.loads)
      use(graph_.vertices[load.vertex].held, load.buffer);
    for (std::size_t i = 0; i < graph_.outputs.size(); ++i)
      use(graph_.outputs[i].held, schedule_.writes[i]);
  }

  /// Makes sure that a tile of the vertex's producer contains `box`. Tiles join when that adds no
  /// work.
  void demand(int wanted, Box box) {
    const int vertex = value_of(wanted).vertex;
    box = in_granules(node_of(vertex), box);
    // A device decodes whole storage chunks. What this chunk has no use for, the next may.
    if (const Endpoint& source = graph_.vertices[vertex].endpoint; source.coded_on_device)
      box = source.covering(box);
    std::vector<Tile>& tiles = tiles_[vertex];
    const auto joins = [&](const Tile& tile) {
      return hull(tile.box, box).size() <= tile.box.size() + box.size();
    };
    for (auto tile = std::ranges::find_if(tiles, joins); tile != tiles.end();
         tile = std::ranges::find_if(tiles, joins)) {
      box = hull(tile->box, box);
      tiles.erase(tile);
    }
    tiles.push_back({box});
  }

  void demand_inputs(int vertex, Tile& tile) {
    const Node& node = node_of(vertex);
    if (!node.kernel()) return;
    const std::optional<Carry>& carry = node.kernel()->carry;
    const bool folds = carry && carry->folds;
    if (carry && (tile.box != (folds ? in_granules(node, box_) : box_) ||
                  folds != graph_.runs.value_or(CarriedRuns{}).folds))
      throw CannotCarry(node.name, "the steps after it need more than their own chunk of it");
    Box computed = tile.box;
    if (folds) computed.set(carry->axis, tiled_.origin[carry->axis], tiled_.end(carry->axis));
    for (const int input : graph_.vertices[vertex].inputs) {
      const Shape& shape = node_of(input).shape;
      const Box box = node.kernel()->input_box(computed, static_cast<int>(tile.needs.size()));
      if (box.rank() != shape.rank() || box.origin.rank() != shape.rank()) {
        throw UsageError(
            fmt::format("{}: input_box gave a box of {} axes for an array of {}, which is input {}",
                        node.name, box.rank(), shape.rank(), tile.needs.size()));
      }
      tile.needs.push_back({box, cover(box, shape, node.kernel()->boundary)});
      for (const Patch& patch : tile.needs.back().patches) {
        if (!patch.source.empty()) demand(input, patch.source);
      }
    }
  }

  void produce(int vertex, Tile& tile) {
    const Node& node = node_of(vertex);
    if (node.source()) {
      tile.buffer = add_buffer(Area::input, node.dtype, tile.box);
      const Endpoint& source = graph_.vertices[vertex].endpoint;
      const int decoding = source.coded_on_device
                               ? add_bytes(Area::input, source.device_bytes_for(
                                                            tile.box, &DeviceCosts::device_bytes))
                               : Schedule::none;
      schedule_.loads.push_back({vertex, tile.buffer, decoding});
      return;
    }
    const Kernel& kernel = *node.kernel();
    std::vector<int> inputs(tile.needs.size());
    std::ranges::transform(
        graph_.vertices[vertex].inputs, tile.needs, inputs.begin(),
        [&](int input, const Need& need) { return supply(input, need, kernel.boundary); });

    const auto area_of = [&](int output) {
      const auto is_it = [&](const PassGraph::Output& each) {
        return value_of(each.vertex) == PassGraph::Value{vertex, output};
      };
      return tile.box == box_ && std::ranges::any_of(graph_.outputs, is_it) ? Area::output
                                                                            : Area::work;
    };
    const Box box = result_box(node, tile.box);
    tile.buffer = add_buffer(area_of(0), node.dtype, box);
    int outputs = 1;
    for (const DType dtype : kernel.later_dtypes) add_buffer(area_of(outputs++), dtype, box);
    const int scratch = add_bytes(kernel.carry ? Area::carried : Area::work,
                                  kernel.scratch ? kernel.scratch(tile.box.shape) : 0);
    if (kernel.allocates) schedule_.footprint.external += kernel.allocates(tile.box.shape);
    schedule_.operations.emplace_back(
        Schedule::Call{vertex, tile.box, std::move(inputs), tile.buffer, outputs, scratch});
  }

  /// A buffer that holds exactly the box needed: a tile's own, or one gathered from tiles.
  int supply(int vertex, const Need& need, Boundary boundary) {
    const auto [producer, output] = value_of(vertex);
    const auto exact = std::ranges::find(tiles_[producer], need.box, &Tile::box);
    if (exact != tiles_[producer].end()) return exact->buffer + output;
    const int buffer = add_buffer(Area::work, node_of(vertex).dtype, need.box);
    for (const auto& [part, source] : need.patches) {
      const int from = source.empty() ? Schedule::none : holder_of(vertex, source);
      schedule_.operations.emplace_back(Schedule::Gather{vertex, buffer, part, from, boundary});
    }
    return buffer;
  }

  /// Only the output area stays untouched while a download runs, so anything else is copied there.
  int stored(int vertex) {
    const int holder = holder_of(vertex, box_);
    if (schedule_.buffers[holder].area == Area::output) return holder;
    const int buffer = add_buffer(Area::output, node_of(vertex).dtype, box_);
    schedule_.operations.emplace_back(Schedule::Gather{vertex, buffer, box_, holder, {}});
    return buffer;
  }

  void encode(int output) {
    const Endpoint& sink = graph_.outputs[output].endpoint;
    if (!sink.coded_on_device) return;
    const int work = add_bytes(Area::work, sink.device_bytes_for(box_, &DeviceCosts::work_bytes));
    const int to = add_bytes(Area::output, sink.device_bytes_for(box_, &DeviceCosts::device_bytes));
    schedule_.operations.emplace_back(Schedule::Encode{output, schedule_.writes[output], work, to});
  }

  [[nodiscard]] int holder_of(int vertex, const Box& box) const {
    const auto [producer, output] = value_of(vertex);
    const auto holds = [&](const Tile& tile) { return tile.box.contains(box); };
    return std::ranges::find_if(tiles_[producer], holds)->buffer + output;
  }

  int add_buffer(Area area, DType dtype, const Box& box) {
    schedule_.buffers.push_back({area, dtype, box});
    return static_cast<int>(schedule_.buffers.size()) - 1;
  }

  int add_bytes(Area area, std::int64_t bytes) {
    return add_buffer(area, DType::uint8, Box::whole({bytes}));
  }

  const PassGraph& graph_;
  Box tiled_;
  Box box_;  ///< The box of the results. It differs from the other only in a fold.
  std::int64_t chunk_;
  std::vector<std::vector<Tile>> tiles_;  ///< Each vertex has a list.
  Schedule schedule_;
};

}  // namespace

void Footprint::include(const Footprint& other) {
  input = std::max(input, other.input);
  output = std::max(output, other.output);
  work = std::max(work, other.work);
  carried = std::max(carried, other.carried);
  external = std::max(external, other.external);
}

Schedule schedule_chunk(const PassGraph& graph, const Box& box, std::int64_t chunk) {
  return Builder(graph, box, chunk).build();
}

Reuse reuse(const Schedule& schedule, const Schedule::Load& load, const Schedule* previous) {
  const Box& box = schedule.buffers[load.buffer].box;
  Reuse best{box};
  if (previous == nullptr || box.rank() == 0) return best;
  for (const auto& [vertex, buffer, decoding] : previous->loads) {
    if (vertex != load.vertex) continue;
    const Box kept = intersection(box, previous->buffers[buffer].box);
    // The rest must be one box, so what is kept has to be a prefix along a single axis.
    for (int axis = 0; axis < box.rank(); ++axis) {
      Box prefix = box;
      prefix.shape[axis] = kept.shape[axis];
      Box fresh = box;
      fresh.set(axis, kept.end(axis), box.end(axis));
      if (kept == prefix && fresh.size() < best.fresh.size()) best = {fresh, kept, buffer};
    }
  }
  return best;
}

}  // namespace headrace::detail
