#include <algorithm>
#include <optional>
#include <string>

#include <headrace/error.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>
#include <headrace/slice.hpp>
#include <headrace/toolkit/tabulate.hpp>
#include <headrace/words.hpp>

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

/// Returns the least box that holds every `steps`th element from the origin of `picked` on.
Box spanned_by(Box picked, const Index& steps) {
  for (int axis = 0; axis < picked.rank(); ++axis) {
    if (picked.shape[axis] <= 0) continue;
    const std::int64_t first = picked.origin[axis];
    const std::int64_t last = first + (picked.shape[axis] - 1) * steps[axis];
    picked.set(axis, std::min(first, last), std::max(first, last) + 1);
  }
  return picked;
}

/// One word of each element that is picked, for `tabulate`. Strides count words.
template <class Word>
struct Picked {
  struct Row {
    HEADRACE_HD Word operator()(std::int64_t x) const {
      return words == 1 ? in[x * stride] : in[x / words * stride + x % words];
    }

    Word* out;
    const Word* in;
    std::int64_t stride;
    int words;
  };

  [[nodiscard]] HEADRACE_HD Row row(const Index& start) const {
    Row found{to, from, from_strides[start.rank() - 1], words};
    for (int axis = 0; axis < start.rank() - 1; ++axis) {
      found.out += start[axis] * to_strides[axis];
      found.in += start[axis] * from_strides[axis];
    }
    return found;
  }

  Word* to;
  const Word* from;
  Index to_strides;
  Index from_strides;
  int words;
};

void pick(Chunk& chunk, const ConstBlock& in, const Block& out, const Index& first,
          const Index& steps) {
  dispatch_words(out.dtype, out.data, in.data, [&]<class Word>(Word, int words) {
    Index strides = row_major_strides(in.box.shape, words);
    for (int axis = 0; axis < steps.rank(); ++axis) strides[axis] *= steps[axis];
    Shape shape = out.box.shape;
    shape[shape.rank() - 1] *= words;
    toolkit::tabulate(chunk.executor(), shape,
                      Picked<Word>{reinterpret_cast<Word*>(out.data),
                                   reinterpret_cast<const Word*>(in.address_of(first)),
                                   row_major_strides(out.box.shape, words), strides, words});
  });
}

}  // namespace

AnyArray slice(const AnyArray& array, const Box& box, const Index& steps) {
  bool suits = steps.rank() == array.rank() && box.rank() == array.rank();
  for (int axis = 0; suits && axis < steps.rank(); ++axis) {
    const std::int64_t most = array.shape()[axis] / std::max<std::int64_t>(box.shape[axis] - 1, 1);
    suits =
        steps[axis] != 0 && (box.shape[axis] <= 1 || (steps[axis] >= -most && steps[axis] <= most));
  }
  if (!suits || !lies_within(spanned_by(box, steps), array.shape())) {
    throw UsageError("slice: " + to_string(box.shape) + " elements from " + to_string(box.origin) +
                     " in steps of " + to_string(steps) + " do not lie within " +
                     to_string(array.shape()));
  }
  if (spanned_by(box, steps) == box) return slice(array, box);
  Index used = steps;
  Metadata metadata = array.metadata();
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (box.shape[axis] <= 1) used[axis] = 1;
    metadata.slice(axis, box.origin[axis], box.shape[axis], used[axis]);
  }
  const auto picked_for = [=](Box part) {
    for (int axis = 0; axis < part.rank(); ++axis)
      part.origin[axis] = box.origin[axis] + part.origin[axis] * used[axis];
    return part;
  };
  return map_blocks(
             {array}, array.dtype(),
             {.name = "slice in steps of " + to_string(used),
              .runs_on = compiled_for,
              .shape = box.shape,
              .input_box = [=](const Box& part, int) { return spanned_by(picked_for(part), used); },
              .signature = signature_of(box.origin, used)},
             [=](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
               pick(chunk, in[0], out, picked_for(out.box).origin, used);
             })
      .with_metadata(metadata);
}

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
