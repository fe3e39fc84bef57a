#include "windows.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "axes.hpp"

namespace headrace::kernels {

UnderWindows under_windows(const std::string& step, const Shape& window,
                           const PerAxis<std::int64_t>& origin, const AnyArray& array) {
  UnderWindows under{window, Index(origin.expand(array, step + ": the origin", 0))};
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t back = window[axis] / 2;
    if (under.before[axis] < -back || under.before[axis] >= window[axis] - back) {
      throw UsageError(fmt::format("{}: the origin of a window of {} is {} to {}, and not {}", step,
                                   window[axis], -back, window[axis] - back - 1,
                                   under.before[axis]));
    }
    under.before[axis] += back;
  }
  return under;
}

Shape with_leading_ones(const std::string& step, const Shape& window, int rank) {
  if (window.rank() <= rank && window.product() > 0)
    return spliced(window, 0, 0, Shape::filled(rank - window.rank(), 1));
  throw UsageError(fmt::format("{}: a window of {} does not suit an array of {} axes", step,
                               to_string(window), rank));
}

CheckedWindow::CheckedWindow(const std::string& step, const FilterWindow& window,
                             const AnyArray& array) {
  constexpr std::int64_t most = 1 << 20;
  const auto& footprint = window.footprint;
  const Shape shape = footprint ? with_leading_ones(step, footprint->shape(), array.rank())
                                : Shape(window.size.expand(array, step + ": the size", 1));
  if (std::ranges::any_of(shape, [](std::int64_t side) { return side < 1 || side > most; }))
    throw UsageError(fmt::format("{}: a size is 1 to {}", step, most));
  under = under_windows(step, shape, window.origin, array);
  if (!footprint) return;
  for (std::int64_t tap = 0; tap < footprint->size() && footprint->dtype(); ++tap) {
    if (footprint->number(tap) != 0) taps.push_back(tap);
  }
  if (taps.empty()) throw UsageError(step + ": a footprint needs a number that is not zero");
  if (std::ssize(taps) == shape.product()) taps.clear();
}

std::int64_t CheckedWindow::count() const {
  std::int64_t box = 1;
  for (const std::int64_t side : under.window) box = std::min(box * side, std::int64_t{1} << 40);
  return taps.empty() ? box : std::ssize(taps);
}

std::string CheckedWindow::signature() const {
  const auto is_half = [](std::int64_t before, std::int64_t side) { return before == side / 2; };
  const bool is_centred = std::ranges::equal(under.before, under.window, is_half);
  return is_centred && taps.empty() ? "" : signature_of(under.before, taps);
}

void require_constant_fits(const std::string& step, const Boundary& boundary, DType dtype,
                           const Interval& allowed) {
  if (!boundary.has_constant() || !is_integer(dtype)) return;
  const long double value = std::rint(boundary.value);
  if (range_of(dtype).contains(value) || allowed.contains(value)) return;
  throw UsageError(step + ": the constant beyond the edges does not fit " + to_string(dtype) +
                   "; multiply by 1.0 first, with calc, to filter floats");
}

}  // namespace headrace::kernels
