#include "label_tiles.hpp"

#include <algorithm>
#include <bit>

#include "axes.hpp"

namespace headrace::kernels {
namespace {

/// Thinner tiles would have too much of themselves on their faces.
constexpr std::int64_t least_thickness = 16;

/// Rows are packed in words of 32 elements.
std::int64_t padded_size(Shape tile) {
  std::int64_t& width = tile[tile.rank() - 1];
  width = round_up(width, 32);
  return tile.product();
}

/// The first axes are cut first, so that files are read and written in long runs.
int axis_to_cut(const Shape& tile, const Shape& grain) {
  for (int axis = 0; axis < tile.rank(); ++axis) {
    if (tile[axis] >= 2 * std::max(least_thickness, grain[axis])) return axis;
  }
  Shape useful = tile;
  if (useful[tile.rank() - 1] <= 32) useful[tile.rank() - 1] = 1;
  return static_cast<int>(std::ranges::max_element(useful) - useful.begin());
}

}  // namespace

LabelTiles::LabelTiles(const Shape& shape, const Shape& grain, std::int64_t most_elements)
    : shape_(shape), owned_(shape), largest_(shape), counts_(shape) {
  // Powers of two divide the planner's chunks, and the usual storage chunks.
  while (padded_size(owned_) > std::max<std::int64_t>(most_elements, 128)) {
    std::int64_t& extent = owned_[axis_to_cut(owned_, grain)];
    extent = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(extent - 1));
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    counts_[axis] = ceil_div(shape[axis], owned_[axis]);
    largest_[axis] = std::min(owned_[axis] + 1, shape[axis]);
    if (counts_[axis] > 1) cut_axes_.push_back(axis);
  }
  first_slots_.push_back(segments_in(largest_));
  for (int face = 0; face < faces(); ++face)
    first_slots_.push_back(first_slots_.back() +
                           largest_.product() / largest_[cut_axes_[face / 2]]);
}

Box LabelTiles::owned_by(Box tiles) const {
  for (int axis = 0; axis < shape_.rank(); ++axis)
    tiles.set(axis, tiles.origin[axis] * owned_[axis],
              std::min(tiles.end(axis) * owned_[axis], shape_[axis]));
  return tiles;
}

Box LabelTiles::covered_by(const Box& tiles) const {
  Box box = owned_by(tiles);
  for (int axis = 0; axis < shape_.rank(); ++axis)
    box.shape[axis] += box.end(axis) < shape_[axis] ? 1 : 0;
  return box;
}

Box LabelTiles::owners_of(Box box) const {
  for (int axis = 0; axis < shape_.rank(); ++axis)
    box.set(axis, box.origin[axis] / owned_[axis], ceil_div(box.end(axis), owned_[axis]));
  return box;
}

Box LabelTiles::tile_in(const Box& tiles, std::int64_t number) {
  return {position_in(tiles, number), Shape::filled(tiles.rank(), 1)};
}

std::int64_t LabelTiles::segments_in(const Shape& tile) const {
  return product_of(tile, 0, segment_axis());
}

}  // namespace headrace::kernels
