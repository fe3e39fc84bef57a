#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include <headrace/boundary.hpp>
#include <headrace/box.hpp>

#include "scaled.hpp"

namespace headrace::kernels {

/// The position along one axis of the input at which an element of the result lies.
struct AxisMap {
  /// The terms are added in SciPy's order, since a position on the edge must fall on the same side.
  [[nodiscard]] HEADRACE_HD double partial(const Index& position, int axes) const {
    double sum = offset;
    for (int axis = 0; axis < axes; ++axis)
      sum = scaled(static_cast<double>(position[axis]), row[axis], sum);
    return sum;
  }

  [[nodiscard]] HEADRACE_HD double last() const { return static_cast<double>(length - 1); }

  [[nodiscard]] HEADRACE_HD bool is_inside(double place) const {
    return place >= 0 && place <= last();
  }

  /// Brings a position outside to one that is less than an element away from the array. The mode is
  /// not `constant`.
  [[nodiscard]] HEADRACE_HD double folded(double place) const {
    using Mode = Boundary::Mode;
    if (is_inside(place)) return place;
    if (mode == Mode::nearest || length == 1) return place < 0 ? 0 : last();
    if (mode == Mode::wrap) {
      return place < 0 ? place + last() * (std::floor(-place / last()) + 1)
                       : place - last() * std::floor(place / last());
    }
    const double period = 2 * last() + (mode == Mode::reflect ? 2 : 0);
    const double phase = place - period * std::floor(place / period);
    if (mode == Mode::reflect) return phase >= last() + 1 ? period - phase - 1 : phase;
    return phase >= last() + (place < 0 ? 0 : 1) ? period - phase : phase;
  }

  [[nodiscard]] HEADRACE_HD std::int64_t first_tap(double place) const {
    return static_cast<std::int64_t>(std::floor(taps == 1 ? place + 0.5 : place)) -
           (taps == 4 ? 1 : 0);
  }

  /// Returns the result's axis that it copies element by element, or -1.
  [[nodiscard]] int copied_axis(const Shape& result) const;

  /// Says whether all positions fall on elements.
  [[nodiscard]] bool is_whole() const;

  double row[max_rank] = {};
  double offset = 0;
  std::int64_t length = 0;
  Boundary::Mode mode{};
  int taps = 1;
};

/// There is one for each axis of the input.
using AxisMaps = std::vector<AxisMap>;

/// Returns the box of the input that holds the taps of a box of the result. It may reach past the
/// array's edges, and is empty if the result is all constant.
Box input_box_for(const AxisMaps& maps, const Box& result);

}  // namespace headrace::kernels
