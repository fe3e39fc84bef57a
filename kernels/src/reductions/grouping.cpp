#include "grouping.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/align.hpp>
#include <headrace/join.hpp>
#include <headrace/metadata.hpp>
#include <headrace/transpose.hpp>

#include "axes.hpp"

namespace headrace::kernels {
namespace {

/// Keys, and the array's axis for each of theirs.
struct PlacedKeys {
  AnyArray keys;
  std::vector<int> axes;
};

std::optional<PlacedKeys> placed_by_name(const AnyArray& array, const AnyArray& keys) {
  const std::vector<std::string> own = keys.metadata().axis_names();
  const std::vector<std::string> names = array.metadata().axis_names();
  if (std::ranges::count(own, "") > 0) return std::nullopt;
  // This flips the keys where their coordinates are reversed, and refuses names that are unknown.
  const AnyArray aligned = align({array, keys})[1];
  PlacedKeys placed{aligned, {}};
  Shape shape;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const int own_axis = axis + aligned.rank() - array.rank();
    if (own_axis < 0 || std::ranges::count(own, names[axis]) == 0) continue;
    placed.axes.push_back(axis);
    shape.push_back(aligned.shape()[own_axis]);
  }
  if (placed.axes.size() != own.size()) return std::nullopt;
  placed.keys = reshape(aligned, shape);
  return placed;
}

/// @param asked are the axes to reduce, in their given order.
PlacedKeys placed(const AnyArray& array, const Groups& groups, std::vector<int> asked) {
  const AnyArray& keys = groups.keys;
  if (!groups.axes.empty()) {
    asked = checked_axes("reduce", groups.axes, array.rank());
  } else if (auto by_name =
                 keys.rank() <= array.rank() ? placed_by_name(array, keys) : std::nullopt) {
    return *std::move(by_name);
  }
  if (keys.rank() == 0 || keys.rank() > std::ssize(asked)) {
    throw UsageError(fmt::format("reduce: the keys have {} axes, and {} are reduced", keys.rank(),
                                 asked.size()));
  }
  asked.erase(asked.begin(), asked.end() - keys.rank());
  std::vector<int> order(keys.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int own) { return asked[own]; });
  std::ranges::sort(asked);
  return {transpose(keys, order), asked};
}

}  // namespace

Grouping::Grouping(const AnyArray& array, const std::optional<std::vector<int>>& asked,
                   const std::optional<Groups>& groups)
    : axes(checked_axes("reduce", asked, array.rank())) {
  const std::vector<int> as_given = axes;
  std::ranges::sort(axes);
  if (!groups) return;
  toolkit::require_numbers("reduce: the keys", groups->keys);
  count = groups->count;
  if (count < 0 || count > max_groups)
    throw UsageError(fmt::format("reduce: there are up to {} groups, not {}", max_groups, count));

  const auto [own, own_axes] = placed(array, *groups, as_given);
  if (!asked) axes = own_axes;
  if (own_axes.empty() || !std::ranges::includes(axes, own_axes)) {
    throw UsageError(fmt::format("reduce: the keys run along the axes ({}), but ({}) are reduced",
                                 fmt::join(own_axes, ", "), fmt::join(axes, ", ")));
  }
  Shape reduced;
  Shape spanned;
  for (int next = 0; const int axis : axes) {
    reduced.push_back(array.shape()[axis]);
    const bool is_own = std::ranges::binary_search(own_axes, axis);
    spanned.push_back(is_own ? own.shape()[next++] : 1);
    if (!is_own || spanned.end()[-1] == array.shape()[axis]) continue;
    throw UsageError(fmt::format(
        "reduce: keys of {} do not span the axes ({}) of {}; --axis says which axes they run along",
        to_string(groups->keys.shape()), fmt::join(own_axes, ", "), to_string(array.shape())));
  }
  keys = broadcast_to(reshape(by_position(own), spanned), reduced);
}

std::vector<int> Grouping::kept(int rank) const {
  std::vector<int> others;
  for (int axis = 0; axis < rank; ++axis) {
    if (!std::ranges::binary_search(axes, axis)) others.push_back(axis);
  }
  return others;
}

AnyArray aligned_with(const std::string& role, const AnyArray& array, const AnyArray& other) {
  toolkit::require_numbers(role, other);
  try {
    const std::vector<AnyArray> aligned = align({array, other});
    if (broadcast_shape(aligned) == array.shape() && aligned[0].node() == array.node())
      return by_position(aligned[1]);
    throw UsageError(fmt::format("their shape {} reaches past the array's, which is {}",
                                 to_string(other.shape()), to_string(array.shape())));
  } catch (Error& error) {
    error.locate(role);
    throw;
  }
}

}  // namespace headrace::kernels
