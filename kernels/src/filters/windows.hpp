#pragma once

#include <string>
#include <vector>

#include <headrace/filters.hpp>
#include <headrace/step_options.hpp>

#include "ranges.hpp"

namespace headrace::kernels {

/// The input of a filter.
struct UnderWindows {
  Box operator()(Box box, int /*input*/) const {
    for (int axis = 0; axis < box.rank(); ++axis) {
      box.origin[axis] -= before[axis];
      box.shape[axis] += window[axis] - 1;
    }
    return box;
  }

  Shape window;
  Index before;  ///< How far the window reaches towards lower indices.
};

/// As in SciPy, a window of even size reaches further back than ahead.
/// @throws UsageError, naming the step, for an origin outside the window.
UnderWindows under_windows(const std::string& step, const Shape& window,
                           const PerAxis<std::int64_t>& origin, const AnyArray& array);

/// Gives a kernel or a footprint the array's rank.
/// @throws UsageError, naming the step, if it is empty or has more axes.
Shape with_leading_ones(const std::string& step, const Shape& window, int rank);

/// A filter's window, once it is known to suit an array.
struct CheckedWindow {
  CheckedWindow(const std::string& step, const FilterWindow& window, const AnyArray& array);

  /// It stops counting at 2^40.
  [[nodiscard]] std::int64_t count() const;

  /// It is empty for a box around its centre.
  [[nodiscard]] std::string signature() const;

  UnderWindows under;
  /// The numbers of a footprint's elements within its box. A whole box has none.
  std::vector<std::int64_t> taps;
};

/// A filter that selects gives the boundary's constant as an element, so the type must hold that.
/// @param allowed has constants that need not fit, since the filter would never select them.
void require_constant_fits(const std::string& step, const Boundary& boundary, DType dtype,
                           const Interval& allowed = {0, 0});

}  // namespace headrace::kernels
