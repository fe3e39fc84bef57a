#include <optional>
#include <string>

#include <headrace/error.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>
#include <headrace/slice.hpp>

#include "copy_bits.hpp"

namespace headrace {
namespace {

/// The engine gathers the box, and an axis of length 1 does not change its order.
AnyArray cut(const AnyArray& array, const Box& box, std::optional<int> dropped_axis) {
  Shape shape;
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (axis != dropped_axis) shape.push_back(box.shape[axis]);
  }
  const auto input_box = [box, dropped_axis](const Box& output, int /*input*/) {
    Box input = box;
    for (int axis = 0, kept = 0; axis < box.rank(); ++axis) {
      if (axis == dropped_axis) continue;
      input.origin[axis] += output.origin[kept];
      input.shape[axis] = output.shape[kept++];
    }
    return input;
  };
  Metadata metadata = array.metadata();
  for (int axis = box.rank() - 1; axis >= 0; --axis) {
    axis == dropped_axis ? metadata.pick(axis, box.origin[axis])
                         : metadata.slice(axis, box.origin[axis], box.shape[axis]);
  }
  return map_blocks({array}, array.dtype(),
                    {.name = "slice " + to_string(box),
                     .runs_on = compiled_for,
                     .shape = shape,
                     .input_box = input_box,
                     .signature = signature_of(dropped_axis)},
                    kernels::copy_bits)
      .with_metadata(metadata);
}

std::int64_t from_the_start(std::int64_t index, std::int64_t count, const std::string& what,
                            const Shape& shape) {
  if (index >= -count && index < count) return index < 0 ? index + count : index;
  throw UsageError("plane: there is no " + what + " " + std::to_string(index) + " in " +
                   to_string(shape));
}

bool lies_within(const Box& box, const Shape& shape) {
  bool within = box.rank() == shape.rank() && box.origin.rank() == shape.rank();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    within = within && box.origin[axis] >= 0 && box.shape[axis] >= 0 &&
             box.shape[axis] <= shape[axis] - box.origin[axis];
  }
  return within;
}

}  // namespace

AnyArray slice(const AnyArray& array, const Box& box) {
  if (!lies_within(box, array.shape())) {
    throw UsageError("slice: a box of " + to_string(box.shape) + " at " + to_string(box.origin) +
                     " does not lie within " + to_string(array.shape()));
  }
  return cut(array, box, std::nullopt);
}

AnyArray plane(const AnyArray& array, int axis, std::int64_t index) {
  const Shape& shape = array.shape();
  axis = static_cast<int>(from_the_start(axis, shape.rank(), "axis", shape));
  index = from_the_start(index, shape[axis], "index", shape);
  Box box = Box::whole(shape);
  box.set(axis, index, index + 1);
  return cut(array, box, axis);
}

}  // namespace headrace
