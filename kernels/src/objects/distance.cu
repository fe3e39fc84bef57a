// The squared distance is separable: along each axis in turn, a line becomes the lower envelope of
// the parabolas that stand on its elements. The planner puts passes between the axes that a chunk
// cannot hold together.

#include <algorithm>
#include <cmath>
#include <limits>

#include <headrace/cast.hpp>
#include <headrace/distance.hpp>
#include <headrace/metadata.hpp>
#include <headrace/scan.hpp>

#include "axes.hpp"
#include "elements.hpp"
#include "tasks.hpp"

namespace headrace {
namespace {

using namespace kernels;
using Blocks = std::span<const ConstBlock>;

constexpr double far = std::numeric_limits<double>::infinity();

/// Squares that are whole and small enough are stored in uint32, with this for infinity.
constexpr std::uint32_t far_in_32_bits = std::numeric_limits<std::uint32_t>::max();

/// A thread would take too long over a longer line, and its products would be rounded.
constexpr std::int64_t longest_line = 1 << 17;

/// The squared distances so far. Before the first axis they are the mask.
struct Squares {
  [[nodiscard]] HEADRACE_HD double at(std::int64_t offset) const {
    if (in.dtype == DType::boolean)
      return reinterpret_cast<const std::uint8_t*>(in.data)[offset] != 0 ? far : 0;
    if (in.dtype == DType::float64) return reinterpret_cast<const double*>(in.data)[offset];
    const std::uint32_t square = reinterpret_cast<const std::uint32_t*>(in.data)[offset];
    return square == far_in_32_bits ? far : square;
  }

  HEADRACE_HD void set(std::int64_t offset, double square) const {
    if (out.dtype != DType::uint32)
      return set_real(out, offset, is_last ? std::sqrt(square) : square);
    reinterpret_cast<std::uint32_t*>(out.data)[offset] =
        square == far ? far_in_32_bits : static_cast<std::uint32_t>(square);
  }

  ConstBlock in;
  Block out;
  bool is_last;
};

/// One line's envelope. Its stack lies in the scratch as the line does in its block, so that the
/// accesses of neighbouring threads are mostly coalesced.
struct Envelope {
  struct Parabola {
    double place;
    double height;
  };

  /// Maurer, Qi and Raghavan's test, which has no division and is exact for whole numbers.
  [[nodiscard]] HEADRACE_HD bool is_hidden(Parabola u, Parabola v, Parabola w) const {
    const double a = v.place - u.place;
    const double b = w.place - v.place;
    return b * (v.height - u.height) + a * (v.height - w.height) > a * b * (a + b) * step_squared;
  }

  [[nodiscard]] HEADRACE_HD double value_of(Parabola parabola, double place) const {
    return parabola.height + (place - parabola.place) * (place - parabola.place) * step_squared;
  }

  HEADRACE_HD void operator()(std::int64_t line) const {
    const std::int64_t first = line / inner * length * inner + line % inner;
    const auto stacked = [&](std::int64_t number) {
      const std::uint32_t place = stack[first + number * inner];
      return Parabola{static_cast<double>(place), squares.at(first + place * inner)};
    };

    std::int64_t count = 0;
    Parabola below{};
    Parabola top{};
    for (std::int64_t place = 0; place < length; ++place) {
      const Parabola next{static_cast<double>(place), squares.at(first + place * inner)};
      if (next.height == far) continue;
      while (count > 1 && is_hidden(below, top, next)) {
        top = below;
        if (--count > 1) below = stacked(count - 2);
      }
      stack[first + count++ * inner] = static_cast<std::uint32_t>(place);
      below = top;
      top = next;
    }

    const auto stacked_or_far = [&](std::int64_t number) {
      return number < count ? stacked(number) : Parabola{0, far};
    };
    Parabola lowest = stacked_or_far(0);
    Parabola following = stacked_or_far(1);
    for (std::int64_t i = 0, taken = 1; i < length; ++i) {
      const auto place = static_cast<double>(i);
      while (taken < count && value_of(following, place) <= value_of(lowest, place)) {
        lowest = following;
        following = stacked_or_far(++taken);
      }
      squares.set(first + i * inner, value_of(lowest, place));
    }
  }

  Squares squares;
  std::uint32_t* stack;
  std::int64_t length;
  std::int64_t inner;
  double step_squared;
};

/// What one axis's step gives.
struct AxisStep {
  int axis;
  double spacing;
  DType dtype;
  bool is_last;
};

AnyArray along_whole_lines(const AnyArray& squares, const AxisStep& step) {
  return map_blocks(
      {squares}, step.dtype,
      {.name = "distance along axis " + std::to_string(step.axis),
       .runs_on = compiled_for,
       .whole_axes = {step.axis},
       .scratch = [](const Shape& chunk) { return scratch_bytes<std::uint32_t>(chunk.product()); }},
      [step](Chunk& chunk, Blocks in, const Block& out) {
        const Shape& shape = out.box.shape;
        const std::int64_t length = shape[step.axis];
        for_each_task(chunk, shape.product() / length, length,
                      Envelope{{in[0], out, step.is_last},
                               chunk.scratch<std::uint32_t>(shape.product()),
                               length,
                               product_of(shape, step.axis + 1, shape.rank()),
                               step.spacing * step.spacing});
      });
}

/// A box of an axis that is too long for that, and its mirror image.
struct LongAxis {
  LongAxis(const Box& box, int axis, std::int64_t whole_length)
      : first(box.origin[axis]),
        length(box.shape[axis]),
        inner(product_of(box.shape, axis + 1, box.rank())),
        extent(whole_length) {}

  static Box mirrored(Box box, int axis, std::int64_t whole_length) {
    box.origin[axis] = whole_length - box.end(axis);
    return box;
  }

  [[nodiscard]] HEADRACE_HD std::int64_t place_of(std::int64_t i) const {
    return first + i / inner % length;
  }
  [[nodiscard]] HEADRACE_HD std::int64_t mirror_of(std::int64_t i) const {
    return i + (length - 1 - 2 * (i / inner % length)) * inner;
  }

  std::int64_t first;
  std::int64_t length;
  std::int64_t inner;
  std::int64_t extent;
};

struct MarkZero {
  HEADRACE_HD void operator()(std::int64_t i) const {
    out[i] = mask[is_mirrored ? axis.mirror_of(i) : i] != 0 ? -far
                                                            : static_cast<double>(axis.place_of(i));
  }

  LongAxis axis;
  bool is_mirrored;
  const std::uint8_t* mask;
  double* out;
};

struct Later {
  HEADRACE_HD double operator()(double a, double b) const { return a < b ? b : a; }
};

struct NearerZero {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const auto place = static_cast<double>(axis.place_of(i));
    const double back = place - before[i];
    const double ahead = static_cast<double>(axis.extent - 1) - place - after[axis.mirror_of(i)];
    const double steps = back < ahead ? back : ahead;
    squares.set(i, steps * steps * step_squared);
  }

  LongAxis axis;
  const double* before;
  const double* after;
  Squares squares;
  double step_squared;
};

/// On a mask, the nearest zero of a line is the last one before or the first one after. Two scans
/// find those, for a line of any length.
AnyArray by_scans(const AnyArray& mask, const AxisStep& step) {
  const int axis = step.axis;
  const std::int64_t extent = mask.shape()[axis];
  const auto last_zeros = [&](bool is_mirrored) {
    const AnyArray places =
        map_blocks({mask}, DType::float64,
                   {.name = "places of zeros",
                    .runs_on = compiled_for,
                    .input_box =
                        [=](const Box& box, int) {
                          return is_mirrored ? LongAxis::mirrored(box, axis, extent) : box;
                        }},
                   [=](Chunk& chunk, Blocks in, const Block& out) {
                     for_each(chunk, out.box.size(),
                              MarkZero{{out.box, axis, extent},
                                       is_mirrored,
                                       reinterpret_cast<const std::uint8_t*>(in[0].data),
                                       out.view<double>().data()});
                   });
    return scan(Array<double>(places), axis, -far, Later{});
  };
  return map_blocks({last_zeros(false), last_zeros(true)}, step.dtype,
                    {.name = "distance along axis " + std::to_string(axis),
                     .runs_on = compiled_for,
                     .input_box =
                         [=](const Box& box, int input) {
                           return input == 1 ? LongAxis::mirrored(box, axis, extent) : box;
                         }},
                    [=](Chunk& chunk, Blocks in, const Block& out) {
                      for_each(chunk, out.box.size(),
                               NearerZero{{out.box, axis, extent},
                                          in[0].view<double>().data(),
                                          in[1].view<double>().data(),
                                          {{}, out, step.is_last},
                                          step.spacing * step.spacing});
                    });
}

DType type_of_squares(const Shape& shape, const std::vector<double>& spacing) {
  double diagonal = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (spacing[axis] != std::floor(spacing[axis])) return DType::float64;
    diagonal = std::hypot(diagonal, static_cast<double>(shape[axis]) * spacing[axis]);
  }
  return diagonal * diagonal < far_in_32_bits ? DType::uint32 : DType::float64;
}

AnyArray distances(Passes& passes, const AnyArray& array, const std::vector<double>& spacing,
                   DType dtype) {
  const Shape shape = array.shape();
  std::vector<int> axes = in_cheapest_order(checked_axes("distance", std::nullopt, shape.rank()),
                                            shape, passes.grain_of(array));
  const auto longest = std::ranges::max_element(axes, {}, [&](int axis) { return shape[axis]; });
  const bool is_long = shape[*longest] > std::min(longest_line, passes.chunk_bytes() / 8);
  if (is_long) std::rotate(axes.begin(), longest, longest + 1);

  AnyArray result = cast(array, DType::boolean);
  for (const int axis : axes) {
    const bool is_last = axis == axes.back();
    const AxisStep step{axis, spacing[axis], is_last ? dtype : type_of_squares(shape, spacing),
                        is_last};
    result = (is_long && axis == axes[0] ? by_scans : along_whole_lines)(result, step);
  }
  return result;
}

}  // namespace

AnyArray distance(const AnyArray& array, const DistanceOptions& options) {
  toolkit::require_numbers("distance", array);
  if (array.rank() == 0) throw UsageError("distance: a scalar has no neighbours");
  const std::vector<double> spacing = options.spacing.expand(array, "distance: the spacing", 1);
  if (!std::ranges::all_of(spacing, [](double each) { return each >= 1e-100 && each <= 1e100; }))
    throw UsageError("distance: a spacing is a positive number, from 1e-100 to 1e100");
  const DType dtype = options.dtype.value_or(real_for(array.dtype()));
  if (dtype != DType::float32 && dtype != DType::float64)
    throw UsageError("distance: it gives float32 or float64, and not " + to_string(dtype));
  const auto build = [=](Passes& passes, const std::vector<AnyArray>& inputs) {
    return inputs[0].shape().product() == 0 ? cast(inputs[0], dtype)
                                            : distances(passes, inputs[0], spacing, dtype);
  };
  return in_passes({array}, {"distance", array.shape(), dtype, RunsOn::any, signature_of(spacing)},
                   build)
      .with_metadata(array.metadata().compute(Meaning::changed));
}

}  // namespace headrace
