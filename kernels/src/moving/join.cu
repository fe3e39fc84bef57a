#include <algorithm>
#include <vector>

#include <headrace/error.hpp>
#include <headrace/join.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>

#include "copy_bits.hpp"

namespace headrace {
namespace {

constexpr std::size_t max_runs = 4096;

/// Adds the boxes that hold the elements from `begin` up to `end` of `within`, in their order: the
/// end of a plane, whole planes, and the start of one.
void add_boxes(std::vector<Box>& boxes, Box within, int axis, std::int64_t begin,
               std::int64_t end) {
  if (begin >= end) return;
  if (axis == within.rank()) return boxes.push_back(within);
  const std::int64_t plane = row_major_strides(within.shape)[axis];
  const auto add_part_of = [&](std::int64_t index, std::int64_t from, std::int64_t to) {
    within.set(axis, index, index + 1);
    add_boxes(boxes, within, axis + 1, from - index * plane, to - index * plane);
  };
  const std::int64_t first = ceil_div(begin, plane);
  const std::int64_t last = end / plane;
  if (first > last) return add_part_of(last, begin, end);
  add_part_of(first - 1, begin, first * plane);
  within.set(axis, first, last);
  if (first < last) boxes.push_back(within);
  add_part_of(last, last * plane, end);
}

struct Run {
  std::int64_t place;  ///< Where it begins in the result.
  std::int64_t index;
  std::int64_t length;
};

}  // namespace

AnyArray flatten(const AnyArray& array) {
  if (array.rank() == 1) return array;
  const auto input_box = [whole = Box::whole(array.shape())](const Box& output, int input) {
    std::vector<Box> boxes;
    add_boxes(boxes, whole, 0, output.origin[0], output.end(0));
    return input < std::ssize(boxes) ? boxes[input] : Box{whole.origin, whole.origin};
  };
  return map_blocks(std::vector(std::max(2 * array.rank() - 1, 1), array), array.dtype(),
                    {.name = "flatten",
                     .runs_on = compiled_for,
                     .shape = Shape{array.shape().product()},
                     .input_box = input_box,
                     .fingerprint = toolkit::by_signature()},
                    kernels::copy_bits)
      .with_metadata(array.metadata().reshape({array.shape().product()}));
}

AnyArray take(const AnyArray& array, std::span<const std::int64_t> indices) {
  if (array.rank() == 0) throw UsageError("take: a scalar has no planes");
  std::vector<Run> runs;
  for (std::int64_t place = 0; const std::int64_t index : indices) {
    if (index < 0 || index >= array.shape()[0]) {
      throw UsageError("take: there is no plane " + std::to_string(index) + " in " +
                       to_string(array.shape()));
    }
    if (runs.empty() || runs.back().index + runs.back().length != index)
      runs.push_back({place, index, 0});
    ++runs.back().length;
    ++place;
  }
  if (runs.size() > max_runs) {
    throw UsageError("take: the planes lie in " + std::to_string(runs.size()) +
                     " runs, and the limit is " + std::to_string(max_runs));
  }
  Shape shape = array.shape();
  shape[0] = std::ssize(indices);
  const auto input_box = [runs](Box box, int input) {
    const Run& run = runs[input];
    const auto in_run = [&](std::int64_t at) {
      return run.index + std::clamp<std::int64_t>(at - run.place, 0, run.length);
    };
    box.set(0, in_run(box.origin[0]), in_run(box.end(0)));
    return box;
  };
  return map_blocks(std::vector(runs.size(), array), array.dtype(),
                    {.name = "take",
                     .runs_on = compiled_for,
                     .shape = shape,
                     .input_box = input_box,
                     .signature = signature_of(indices)},
                    kernels::copy_bits)
      .with_metadata(array.metadata().take(0, indices));
}

}  // namespace headrace
