#include "heritage.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/error.hpp>

namespace headrace::io {
namespace {

/// Returns which of the source's axes each of the output's is.
std::vector<std::optional<int>> surviving_axes(const Heritage& heritage, const Shape& shape) {
  const Shape& original = heritage.source->shape();
  std::vector<std::optional<int>> same(shape.rank());
  for (int axis = 0; axis < shape.rank() && shape == original; ++axis) same[axis] = axis;

  std::vector<std::optional<int>> axes = heritage.axes.value_or(same);
  bool suit = std::ssize(axes) == shape.rank();
  for (int axis = 0; axis < shape.rank() && suit; ++axis) {
    if (const std::optional<int> from = axes[axis]) {
      suit = *from >= 0 && *from < original.rank() && original[*from] == shape[axis] &&
             std::ranges::count(axes, from) == 1;
    }
  }
  if (suit) return axes;
  throw UsageError(fmt::format("the heritage's axes do not lead from {} to {}", to_string(original),
                               to_string(shape)));
}

}  // namespace

Metadata inherited(const Heritage& heritage, const Shape& shape) {
  const std::vector<std::optional<int>> axes = surviving_axes(heritage, shape);
  Metadata metadata = heritage.source->metadata();
  if (!heritage.as_stored) metadata.unpack();
  std::vector<int> kept;
  for (int axis = metadata.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(axes, axis) > 0) {
      kept.insert(kept.begin(), axis);
    } else {
      metadata.drop(axis);
    }
  }
  std::vector<int> order;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::optional<int> from = axes[axis];
    order.push_back(from ? static_cast<int>(std::ranges::find(kept, *from) - kept.begin())
                         : metadata.rank());
    if (!from) metadata.insert(metadata.rank(), shape[axis]);
  }
  return metadata.move(order);
}

}  // namespace headrace::io
