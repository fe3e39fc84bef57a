// A first pass finds the components of each tile, and lists those that touch its faces. The host
// joins and numbers them. A second pass finds the same components again, which costs less than
// storing them would, and writes their labels.

#include <cstring>
#include <limits>
#include <utility>

#include <headrace/cast.hpp>
#include <headrace/label.hpp>
#include <headrace/metadata.hpp>
#include <headrace/select.hpp>

#include "axes.hpp"
#include "components.hpp"
#include "keys.hpp"
#include "numbering.hpp"
#include "tasks.hpp"

namespace headrace {
namespace {

using namespace kernels;
using Blocks = std::span<const ConstBlock>;

/// A larger tile saves little on its faces, and leaves fewer chunks to overlap.
constexpr std::int64_t ample_tile_elements = 1 << 25;

struct CountSegment {
  HEADRACE_HD void operator()(std::int64_t segment) const {
    const bool exists = segment < count;
    slots[segment] = exists ? 1 + runs.earlier_roots[(segment + 1) * (runs.words / count)] : 0;
  }

  TileRuns runs;
  std::int64_t count;
  std::uint32_t* slots;
};

struct MarkFace {
  [[nodiscard]] HEADRACE_HD bool is_foreign(std::uint32_t root) const {
    const int last = owned.rank() - 1;
    bool is_outside = runs.start_of(root) >= owned[last];
    std::uint32_t row = root / TileRuns::nodes_per_word / runs.row_words;
    for (int axis = last - 1; axis >= 0; --axis) {
      const auto extent = static_cast<std::uint32_t>(runs.shape[axis]);
      is_outside = is_outside || row % extent >= owned[axis];
      row /= extent;
    }
    return is_outside;
  }

  [[nodiscard]] HEADRACE_HD std::uint32_t mark_of(std::uint32_t element) const {
    const int last = owned.rank() - 1;
    // Each entry is how many rows back the neighbour along an axis lies, or 0 if it is off the
    // face.
    std::uint32_t back[max_rank] = {};
    std::uint32_t row = 0;
    std::uint32_t x = 0;
    std::uint32_t stride = 1;
    for (int axis = last; axis >= 0; --axis) {
      const auto extent = static_cast<std::uint32_t>(face.shape[axis]);
      const std::uint32_t within = element % extent;
      const std::uint32_t position = within + face.origin[axis];
      element /= extent;
      back[axis] = within > 0 ? stride : 0;
      if (axis == last) {
        x = position;
      } else {
        row += position * stride;
        stride *= runs.shape[axis];
      }
    }
    if (!runs.has(row, x) || (back[last] != 0 && runs.has(row, x - 1))) return 0;
    for (int axis = 0; axis < last; ++axis) {
      if (back[axis] != 0 && runs.has(row - back[axis], x)) return 0;
    }
    const std::uint32_t root = runs.parents[runs.node_at(row * runs.row_words + x / 32, x % 32)];
    return FaceMark::of(runs.roots_before(root), is_foreign(root));
  }

  HEADRACE_HD void operator()(std::int64_t slot) const {
    slots[slot] = slot < size ? mark_of(static_cast<std::uint32_t>(slot)) : 0;
  }

  TileRuns runs;
  Shape owned;
  Box face;           ///< It counts from the tile's corner.
  std::int64_t size;  ///< It is 0 at the array's edge.
  std::uint32_t* slots;
};

void fill_slots(Chunk& chunk, const LabelTiles& tiles, const Box& tile, const TileRuns& runs,
                std::uint32_t* slots) {
  for_each(chunk, tiles.first_slot_of(0), CountSegment{runs, tiles.segments_in(runs.shape), slots});
  for (int number = 0; number < tiles.faces(); ++number) {
    const int axis = tiles.cut_axes()[number / 2];
    const bool is_high = number % 2 == 1;
    const bool is_shared = tile.origin[axis] != (is_high ? tiles.counts()[axis] - 1 : 0);
    Box face = Box::whole(runs.shape);
    face.set(axis, is_high ? runs.shape[axis] - 1 : 0, is_high ? runs.shape[axis] : 1);
    const std::int64_t first = tiles.first_slot_of(number);
    for_each(chunk, tiles.first_slot_of(number + 1) - first,
             MarkFace{runs, tiles.owned_shape(), face, is_shared ? face.size() : 0, slots + first});
  }
}

AnyArray slots_of(const AnyArray& mask, const LabelTiles& tiles, int connectivity) {
  const int rank = mask.rank();
  const auto kernel = [=](Chunk& chunk, Blocks in, const Block& out) {
    const Box own = only_axes(out.box, 0, rank);
    TileRuns runs = runs_for(chunk, tiles.largest());
    for (std::int64_t number = 0; number < own.size(); ++number) {
      const Box tile = LabelTiles::tile_in(own, number);
      find_components(chunk, runs, in[0], tiles.covered_by(tile), connectivity);
      fill_slots(chunk, tiles, tile, runs, bits_in<std::uint32_t>(out) + number * tiles.slots());
    }
  };
  return map_blocks(
      {mask}, DType::uint32,
      {.name = "components on the faces of tiles",
       .runs_on = compiled_for,
       .granule = spliced(Shape::filled(rank, 1), rank, rank, {tiles.slots()}),
       .shape = spliced(tiles.counts(), rank, rank, {tiles.slots()}),
       .input_box = [=](const Box& box, int) { return tiles.covered_by(only_axes(box, 0, rank)); },
       .scratch = [=](const Shape&) { return components_scratch(tiles.largest()); }},
      kernel);
}

/// Replaces each node's root by its component's number. A root's is known without the node.
struct NumberRuns {
  HEADRACE_HD void operator()(std::int64_t word) const {
    for (std::uint32_t starts = run_starts(runs.bits[word]); starts != 0; starts &= starts - 1) {
      std::uint32_t& node = runs.parents[word * TileRuns::nodes_per_word + lowest_one(starts) / 2];
      node = runs.roots_before(node);
    }
  }

  TileRuns runs;
};

/// The labels of the elements that a tile owns, for `tabulate`.
template <class Label>
struct TileLabels {
  struct Row {
    HEADRACE_HD Label operator()(std::int64_t x) const {
      const std::uint32_t word = first_word + static_cast<std::uint32_t>(x) / 32;
      const auto bit = static_cast<int>(x & 31);
      if ((tile->runs.bits[word] >> bit & 1) == 0) return 0;
      const std::uint32_t component = tile->runs.parents[tile->runs.node_at(word, bit)];
      return tile->labels ? tile->labels[component] : component + 1;
    }

    Label* out;
    const TileLabels* tile;
    std::uint32_t first_word;
  };

  [[nodiscard]] HEADRACE_HD Row row(const Index& start) const {
    std::int64_t offset = 0;
    std::int64_t number = 0;
    HEADRACE_UNROLL
    for (int axis = 0; axis < max_rank - 1; ++axis) {
      if (axis >= strides.rank() - 1) continue;
      offset += start[axis] * strides[axis];
      number = number * runs.shape[axis] + start[axis];
    }
    return {corner + offset, this, static_cast<std::uint32_t>(number * runs.row_words)};
  }

  TileRuns runs;
  const Label* labels;  ///< It is null if the tile is all of the array.
  Label* corner;
  Index strides;
};

/// The host's memory may be freed as soon as this returns.
void copy_to_device([[maybe_unused]] const Chunk& chunk, void* to,
                    std::span<const std::byte> from) {
  if (from.empty()) return;
#ifdef __CUDACC__
  if (chunk.on_gpu()) {
    const cudaError_t status =
        cudaMemcpyAsync(to, from.data(), from.size(), cudaMemcpyHostToDevice, chunk.stream());
    if (status == cudaSuccess) return;
    throw DeviceError(std::string("could not upload a tile's labels: ") +
                      cudaGetErrorString(status));
  }
#endif
  std::memcpy(to, from.data(), from.size());
}

std::int64_t most_components(const Shape& tile) {
  const std::int64_t width = tile[tile.rank() - 1];
  return tile.product() / width * ceil_div(width, 2);
}

/// @param numbering is null if there is only one tile.
template <class Label>
void write_labels(Chunk& chunk, const ConstBlock& mask, const Block& out, const LabelTiles& tiles,
                  const Numbering* numbering, int connectivity) {
  const Box own = tiles.owners_of(out.box);
  TileRuns runs = runs_for(chunk, tiles.largest());
  Label* labels = numbering ? chunk.scratch<Label>(most_components(tiles.largest())) : nullptr;
  for (std::int64_t number = 0; number < own.size(); ++number) {
    const Box tile = LabelTiles::tile_in(own, number);
    if (numbering) {
      const std::vector<Label> known = numbering->labels_in<Label>(tile);
      copy_to_device(chunk, labels, std::as_bytes(std::span(known)));
    }
    find_components(chunk, runs, mask, tiles.covered_by(tile), connectivity);
    for_each_task(chunk, runs.words, 32, NumberRuns{runs});
    const Box owned = tiles.owned_by(tile);
    toolkit::tabulate(
        chunk.executor(), owned.shape,
        TileLabels<Label>{runs, labels, reinterpret_cast<Label*>(out.address_of(owned.origin)),
                          row_major_strides(out.box.shape)});
  }
}

AnyArray labelled(Passes& passes, const AnyArray& mask, int connectivity, DType dtype) {
  const LabelTiles tiles(mask.shape(), passes.grain_of(mask),
                         std::min(passes.chunk_bytes() / size_of(dtype), ample_tile_elements));
  std::shared_ptr<Numbering> numbering;
  if (tiles.faces() > 0) {
    numbering = std::make_shared<Numbering>(tiles);
    const AnyArray slots = slots_of(mask, tiles, connectivity);
    passes.consume(select(slots, slots), numbering->most_bytes(),
                   [numbering](const ListRows& list) { numbering->join(list); });
  }
  const std::int64_t scratch =
      components_scratch(tiles.largest()) +
      scratch_bytes<char>(numbering ? most_components(tiles.largest()) * size_of(dtype) : 0);
  return map_blocks(
      {mask}, dtype,
      {.name = "label",
       .runs_on = compiled_for,
       .granule = tiles.owned_shape(),
       .input_box = [tiles](const Box& box, int) { return tiles.covered_by(tiles.owners_of(box)); },
       .scratch = [scratch](const Shape&) { return scratch; }},
      [=](Chunk& chunk, Blocks in, const Block& out) {
        (dtype == DType::int64 ? write_labels<std::uint64_t>
                               : write_labels<std::uint32_t>)(chunk, in[0], out, tiles,
                                                              numbering.get(), connectivity);
      });
}

/// A chessboard has the most components.
DType type_of_labels(const Shape& shape) {
  const std::int64_t most = ceil_div(shape.product(), 2);
  if (most <= std::numeric_limits<std::int32_t>::max()) return DType::int32;
  return std::in_range<std::uint32_t>(most) ? DType::uint32 : DType::int64;
}

}  // namespace

AnyArray label(const AnyArray& array, int connectivity) {
  toolkit::require_numbers("label", array);
  if (array.rank() == 0 || array.rank() == max_rank)
    throw UsageError("label: an array has 1 to " + std::to_string(max_rank - 1) + " axes");
  if (connectivity < 1 || connectivity > array.rank()) {
    throw UsageError(
        "label: the connectivity is 1, for faces, up to the number of axes, which is " +
        std::to_string(array.rank()));
  }
  const DType dtype = type_of_labels(array.shape());
  const auto build = [=](Passes& passes, const std::vector<AnyArray>& inputs) {
    const AnyArray mask = cast(inputs[0], DType::boolean);
    return mask.shape().product() == 0 ? cast(mask, dtype)
                                       : labelled(passes, mask, connectivity, dtype);
  };
  return in_passes({array},
                   {"label", array.shape(), dtype, RunsOn::any, signature_of(connectivity)}, build)
      .with_metadata(array.metadata().compute(Meaning::changed).note_labels());
}

}  // namespace headrace
