#include "pieces.hpp"

#include <algorithm>

#include <headrace/toolkit/grid.hpp>

namespace headrace::detail {
namespace {

/// This limits one piece, since libhdf5 takes some kilobytes of memory for each that a read
/// touches.
constexpr std::int64_t max_storage_chunks = 1024;

/// Multiplies `cell` by at most `counts`, the last axis first, as far as the limit allows.
/// @param within bounds the elements that a cell can hold along each axis.
Shape grown(Shape cell, const Shape& counts, const Shape& within, std::int64_t limit) {
  Shape held = cell;
  for (int axis = 0; axis < cell.rank(); ++axis) held[axis] = std::min(cell[axis], within[axis]);
  for (int axis = cell.rank() - 1; axis >= 0; --axis) {
    const std::int64_t room = limit / (held.product() / held[axis]);
    if (room < within[axis]) {
      cell[axis] *= std::max<std::int64_t>(room / cell[axis], 1);
      break;
    }
    cell[axis] *= counts[axis];
    held[axis] = within[axis];
  }
  return cell;
}

}  // namespace

std::vector<Box> cut_into_pieces(const Box& box, const Layout& layout, std::int64_t limit) {
  const Shape ones = Shape::filled(box.rank(), 1);
  const Shape& unit = layout.storage_chunk.rank() > 0 ? layout.storage_chunk : ones;
  const bool many_small =
      layout.storage_chunk.rank() > 0 && unit.product() < limit / max_storage_chunks;
  if (many_small) limit = unit.product() * max_storage_chunks;
  const Shape group = grown(unit, Grid(box, unit, layout.offset).counts(), box.shape, limit);

  // Groups are counted from the first storage chunk that the box touches.
  Index offset = box.origin;
  for (int axis = 0; axis < box.rank(); ++axis) {
    offset[axis] = (box.origin[axis] + layout.offset[axis]) % unit[axis] - box.origin[axis];
  }

  std::vector<Box> pieces;
  const Grid groups(box, group, offset);
  for (std::int64_t i = 0; i < groups.size(); ++i) {
    const Box part = groups[i];
    const Grid slabs(part, grown(ones, part.shape, part.shape, limit));
    for (std::int64_t j = 0; j < slabs.size(); ++j) pieces.push_back(slabs[j]);
  }
  return pieces;
}

std::vector<IoTask> tasks_for(const std::vector<Box>& pieces, const Endpoint* endpoint) {
  std::vector<IoTask> tasks;
  for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
    const Box& next = pieces[piece];
    if (piece > 0 && endpoint != nullptr && endpoint->layout.decoded_whole &&
        endpoint->covering(tasks.back().box).contains(next)) {
      tasks.back() = {hull(tasks.back().box, next), tasks.back().begin, piece + 1};
    } else {
      tasks.push_back({next, piece, piece + 1});
    }
  }
  return tasks;
}

}  // namespace headrace::detail
