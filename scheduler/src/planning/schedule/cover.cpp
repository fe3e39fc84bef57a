#include "cover.hpp"

#include <algorithm>
#include <utility>

#include <headrace/error.hpp>

namespace headrace::detail {
namespace {

using Mode = Boundary::Mode;

/// The elements that [begin, end) folds onto, which must be neighbours.
std::pair<std::int64_t, std::int64_t> image(std::int64_t begin, std::int64_t end,
                                            std::int64_t extent, Mode mode) {
  if (mode == Mode::constant) {
    return {std::clamp<std::int64_t>(begin, 0, extent), std::clamp<std::int64_t>(end, 0, extent)};
  }
  if (extent == 0)
    throw UsageError("an empty axis has no neighbours, except by a constant boundary");
  if (extent == 1 || (mode == Mode::wrap && end - begin >= extent)) return {0, extent};

  const std::int64_t first = fold(begin, extent, mode);
  const std::int64_t last = fold(end - 1, extent, mode);
  if (mode == Mode::nearest || mode == Mode::wrap) return {first, last + 1};

  const std::int64_t period = mode == Mode::reflect ? 2 * extent : 2 * extent - 2;
  const auto turns_at = [&](std::int64_t edge) {
    return modulo(edge - begin, period) < end - begin;
  };
  return {turns_at(0) ? 0 : std::min(first, last),
          turns_at(extent - 1) ? extent : std::max(first, last) + 1};
}

}  // namespace

std::vector<Patch> cover(const Box& box, const Shape& array, const Boundary& boundary) {
  if (box.empty()) return {};
  std::vector<Patch> patches{{box, box}};
  for (int axis = 0; axis < box.rank(); ++axis) {
    const std::int64_t begin = box.origin[axis];
    const std::int64_t end = box.end(axis);
    const std::int64_t extent = array[axis];
    const Mode mode = boundary.along(axis);
    const auto set = [&](Patch& patch, std::int64_t from, std::int64_t to) {
      const auto [first, last] = image(from, to, extent, mode);
      patch.part.set(axis, from, to);
      patch.source.set(axis, first, last);
    };

    const bool may_split = mode == Mode::wrap && end - begin < extent;
    const std::int64_t seam =
        may_split ? std::min(end, begin + extent - modulo(begin, extent)) : end;
    for (std::size_t i = 0, count = patches.size(); i < count; ++i) {
      set(patches[i], begin, seam);
      if (seam < end) set(patches.emplace_back(patches[i]), seam, end);
    }
  }
  return patches;
}

}  // namespace headrace::detail
