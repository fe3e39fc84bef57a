#include <algorithm>
#include <numeric>
#include <vector>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/join.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>

#include "copy_bits.hpp"

namespace headrace {
namespace {

/// Neighbouring axes of one shape. The first is longer than 1.
struct Axes {
  void extend(const Shape& shape) { row *= shape[end++]; }

  int begin;
  int end = begin + 1;
  std::int64_t row = 1;  ///< So many elements lie at each index of the first.
};

/// The fewest axes of the input and of the output that hold the same elements.
struct Group {
  Axes in;
  Axes out;
};

std::vector<Group> groups_of(const Shape& from, const Shape& to) {
  std::vector<Group> groups;
  if (from.product() == 0) return groups;
  for (int in = 0, out = 0;; in = groups.back().in.end, out = groups.back().out.end) {
    while (in < from.rank() && from[in] == 1) ++in;
    while (out < to.rank() && to[out] == 1) ++out;
    if (in == from.rank()) return groups;
    Group& group = groups.emplace_back(Group{{in}, {out}});
    while (const std::int64_t excess = from[in] * group.in.row - to[out] * group.out.row)
      excess < 0 ? group.in.extend(from) : group.out.extend(to);
  }
}

Shape with_unknown_extent(Shape shape, const AnyArray& array) {
  const std::string asked = to_string(shape);
  const auto unknown = static_cast<int>(std::ranges::find(shape, -1) - shape.begin());
  if (unknown < shape.rank()) shape[unknown] = 1;
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; }))
    throw UsageError(fmt::format("reshape: only one extent of {} may be negative, as -1", asked));
  const std::int64_t known = size_of(shape, DType::uint8);
  const bool is_solved = unknown == shape.rank() || known > 0;
  if (unknown < shape.rank() && is_solved) shape[unknown] = array.shape().product() / known;
  if (is_solved && shape.product() == array.shape().product()) return shape;
  throw UsageError(
      fmt::format("reshape: the elements of {} do not make {}", to_string(array.shape()), asked));
}

Metadata reshaped(Metadata metadata, const Shape& shape, std::vector<Group> groups) {
  const Shape before = metadata.shape();
  std::erase_if(groups, [](const Group& group) { return group.in.row > 1 || group.out.row > 1; });
  for (int axis = before.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::any_of(groups, [&](const Group& kept) { return kept.in.begin == axis; }))
      continue;
    before[axis] == 1 ? metadata.pick(axis, 0) : metadata.drop(axis);
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (std::ranges::none_of(groups, [&](const Group& kept) { return kept.out.begin == axis; }))
      metadata.insert(axis, shape[axis]);
  }
  return metadata;
}

}  // namespace

AnyArray reshape(const AnyArray& array, Shape shape) {
  shape = with_unknown_extent(shape, array);
  if (shape == array.shape()) return array;
  const std::vector<Group> groups = groups_of(array.shape(), shape);
  const Metadata metadata = reshaped(array.metadata(), shape, groups);
  if (shape.rank() == 1) return flatten(array).with_metadata(metadata);

  // A box of whole rows on both sides has its elements in the same order.
  Shape granule = Shape::filled(shape.rank(), 1);
  for (const auto& [in, out] : groups) {
    granule[out.begin] = std::lcm(in.row, out.row) / out.row;
    for (int axis = out.begin + 1; axis < out.end; ++axis) granule[axis] = shape[axis];
  }
  // Old and new rows may end together only seldom, but one axis can be cut anywhere.
  if (array.rank() > 1 && granule.product() * shape[0] > shape.product())
    return reshape(flatten(array), shape).with_metadata(metadata);
  const auto input_box = [groups, whole = Box::whole(array.shape())](const Box& output, int) {
    Box box = whole;
    for (const auto& [in, out] : groups) {
      box.set(in.begin, output.origin[out.begin] * out.row / in.row,
              ceil_div(output.end(out.begin) * out.row, in.row));
    }
    return box;
  };
  return map_blocks({array}, array.dtype(),
                    {.name = "reshape to " + to_string(shape),
                     .runs_on = RunsOn::any,
                     .granule = granule,
                     .shape = shape,
                     .input_box = input_box,
                     .fingerprint = toolkit::by_signature()},
                    kernels::copy_bits)
      .with_metadata(metadata);
}

}  // namespace headrace
