#include "axes.hpp"

#include <algorithm>
#include <numeric>

#include <headrace/error.hpp>
#include <headrace/toolkit/lines.hpp>

namespace headrace::kernels {

std::vector<int> checked_axes(const std::string& step, const std::optional<std::vector<int>>& axes,
                              int rank) {
  std::vector<int> all(rank);
  std::iota(all.begin(), all.end(), 0);
  std::vector<int> checked = axes.value_or(all);
  for (int& axis : checked) axis = toolkit::checked_axis(step, axis, rank);
  for (const int axis : checked) {
    if (std::ranges::count(checked, axis) > 1) throw UsageError(step + ": an axis is named twice");
  }
  return checked;
}

std::vector<int> in_cheapest_order(std::vector<int> axes, const Shape& shape, const Shape& grain) {
  std::ranges::sort(axes, {}, [&](int axis) { return std::pair(grain[axis] < shape[axis], axis); });
  return axes;
}

std::int64_t product_of(const Shape& shape, int begin, int end) {
  return std::reduce(shape.begin() + begin, shape.begin() + end, std::int64_t{1},
                     std::multiplies{});
}

Index spliced(const Index& index, int begin, int end, const Index& others) {
  Index result(std::span(index.begin(), begin));
  for (const std::int64_t value : others) result.push_back(value);
  for (int axis = end; axis < index.rank(); ++axis) result.push_back(index[axis]);
  return result;
}

Box spliced(const Box& box, int begin, int end, const Box& others) {
  return {spliced(box.origin, begin, end, others.origin),
          spliced(box.shape, begin, end, others.shape)};
}

Box only_axes(const Box& box, int begin, int end) {
  return spliced(spliced(box, end, box.rank(), {}), 0, begin, {});
}

}  // namespace headrace::kernels
