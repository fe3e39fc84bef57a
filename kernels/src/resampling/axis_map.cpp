#include "axis_map.hpp"

#include <algorithm>

namespace headrace::kernels {
namespace {

struct Span {
  double low;
  double high;
};

Span positions_of(const AxisMap& map, const Box& result) {
  Index lowest = result.origin;
  Index highest = result.origin;
  for (int axis = 0; axis < result.rank(); ++axis)
    (map.row[axis] < 0 ? lowest : highest)[axis] = result.end(axis) - 1;
  return {map.partial(lowest, result.rank()), map.partial(highest, result.rank())};
}

Span folded(const AxisMap& map, const Span& span) {
  using Mode = Boundary::Mode;
  if (map.is_inside(span.low) && map.is_inside(span.high)) return span;
  if (map.mode == Mode::constant) return {std::max(span.low, 0.0), std::min(span.high, map.last())};
  const double low = map.folded(span.low);
  const double high = map.folded(span.high);
  if (map.mode == Mode::nearest) return {low, high};
  const double width = span.high - span.low;
  if (map.mode == Mode::wrap)
    return std::abs(high - low - width) < 0.5 ? Span{low - 1, high + 1} : Span{-1, map.last() + 1};
  // A fold stretches nothing, but may leave a position on either side of the edge's mirror.
  return {std::max(std::max(low, high) - width - 4, -1.0),
          std::min(std::min(low, high) + width + 4, map.last() + 1)};
}

}  // namespace

int AxisMap::copied_axis(const Shape& result) const {
  const auto axis = static_cast<int>(std::ranges::find(row, 1.0) - row);
  const bool copies = axis < result.rank() && std::ranges::count(row, 0.0) == max_rank - 1 &&
                      offset == 0 && result[axis] <= length;
  return copies ? axis : -1;
}

bool AxisMap::is_whole() const {
  const auto has_no_fraction = [](double number) { return number == std::floor(number); };
  return has_no_fraction(offset) && std::ranges::all_of(row, has_no_fraction);
}

Box input_box_for(const AxisMaps& maps, const Box& result) {
  Box box = result;
  for (int axis = 0; const AxisMap& map : maps) {
    const auto [low, high] = folded(map, positions_of(map, result));
    if (low > high) return Box::whole(Shape::filled(result.rank(), 0));
    box.set(axis++, map.first_tap(low), map.first_tap(high) + map.taps);
  }
  return box;
}

}  // namespace headrace::kernels
