#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <headrace/box.hpp>

namespace headrace::io {

/// Evenly spaced elements along each axis of a stored array.
struct Region {
  static Region of(const Box& box) { return {box.origin, Index::filled(box.rank(), 1), box.shape}; }

  /// Returns the elements that lie in a box, counted as the region counts them, if there are any.
  [[nodiscard]] std::optional<Box> share_in(const Box& box) const {
    const auto count_before = [&](int axis, std::int64_t place) {
      return std::clamp<std::int64_t>(ceil_div(place - start[axis], step[axis]), 0, count[axis]);
    };
    Box share = box;
    for (int axis = 0; axis < box.rank(); ++axis) {
      share.set(axis, count_before(axis, box.origin[axis]), count_before(axis, box.end(axis)));
      if (share.shape[axis] == 0) return std::nullopt;
    }
    return share;
  }

  /// Returns some of its elements, given as the region counts them.
  [[nodiscard]] Region part(const Box& box) const {
    Region region{start, step, box.shape};
    for (int axis = 0; axis < box.rank(); ++axis)
      region.start[axis] += box.origin[axis] * step[axis];
    return region;
  }

  /// Returns it without the axes from `rank` on.
  [[nodiscard]] Region leading(int rank) const {
    const auto cut = [rank](const Index& index) { return Index(std::span(index.begin(), rank)); };
    return {cut(start), cut(step), cut(count)};
  }

  /// Calls `body` with each box of its elements that lies in one cell of a grid.
  template <class Body>
  void for_each_part(const Shape& cell, const Body& body) const {
    for_each_part(cell, Box::whole(count), 0, body);
  }

  template <class Body>
  void for_each_part(const Shape& cell, Box box, int axis, const Body& body) const {
    if (axis == box.rank()) return body(box);
    for (std::int64_t begin = 0; begin < count[axis]; begin = box.end(axis)) {
      const std::int64_t left = cell[axis] - (start[axis] + begin * step[axis]) % cell[axis];
      box.set(axis, begin, std::min(begin + ceil_div(left, step[axis]), count[axis]));
      for_each_part(cell, box, axis + 1, body);
    }
  }

  Index start;
  Index step;
  Shape count;
};

}  // namespace headrace::io
