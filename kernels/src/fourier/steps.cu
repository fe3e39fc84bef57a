#include <algorithm>
#include <numbers>

#include <headrace/map_chunks.hpp>

#include "axes.hpp"
#include "line_transforms.hpp"
#include "steps.hpp"
#include "tasks.hpp"

namespace headrace::kernels {
namespace {

using Blocks = std::span<const ConstBlock>;
using Factor = Complex<double>;

template <class Visitor>
void dispatch_part(DType dtype, const Visitor& visitor) {
  part_type(dtype) == DType::float32 ? visitor(float{}) : visitor(double{});
}

DType type_kept(const AnyArray& array, Kept kept) {
  return kept.is_real ? part_type(array.dtype()) : complex_type(array.dtype());
}

Shape shape_kept(const AnyArray& array, int axis, Kept kept) {
  return spliced(array.shape(), axis, axis + 1, {kept.length});
}

/// Both blocks have one box, which is seen as three axes. The factors span the middle one.
template <class Real>
struct Modulate {
  HEADRACE_HD void operator()(std::int64_t i) const {
    // A GPU and the CPU both divide several times faster in 32 bits.
    const std::int64_t place = i >> 32 == 0 && (inner | length) >> 32 == 0
                                   ? static_cast<std::uint32_t>(i) /
                                         static_cast<std::uint32_t>(inner) %
                                         static_cast<std::uint32_t>(length)
                                   : i / inner % length;
    Complex<Real> value = is_real_in ? in[i] : reinterpret_cast<const Complex<Real>*>(in)[i];
    if (place >= conjugate_from) value = conj(value);
    if (factors) value *= Complex<Real>(factors[place]);
    if (is_real_out) {
      out[i] = value.re;
    } else {
      reinterpret_cast<Complex<Real>*>(out)[i] = value;
    }
  }

  const Real* in;
  Real* out;
  bool is_real_in;
  bool is_real_out;
  const Factor* factors;
  std::int64_t length;
  std::int64_t inner;
  std::int64_t conjugate_from;
};

/// @param inputs are the array, and any factors.
/// @param boundary fills the axis past the array's end. The values are conjugated there if it is
/// not constant.
AnyArray modulated(const std::string& name, const std::vector<AnyArray>& inputs, int axis,
                   Kept kept, Boundary boundary = Boundary::constant()) {
  const int end = axis + (inputs.size() > 1 ? inputs[1].rank() : 1);
  const std::int64_t given = inputs[0].shape()[axis];
  const auto kernel = [=](Chunk& chunk, Blocks in, const Block& out) {
    const std::int64_t length = product_of(out.box.shape, axis, end);
    dispatch_part(out.dtype, [&]<class Real>(Real) {
      for_each(chunk, out.box.size(),
               Modulate<Real>{reinterpret_cast<const Real*>(in[0].data),
                              reinterpret_cast<Real*>(out.data), !is_complex(in[0].dtype),
                              kept.is_real, in.size() > 1 ? in[1].view<Factor>().data() : nullptr,
                              length, product_of(out.box.shape, end, out.box.rank()),
                              boundary.has_constant() ? length : given - out.box.origin[axis]});
    });
  };
  return map_blocks(
      inputs, type_kept(inputs[0], kept),
      {.name = name + " along axis " + std::to_string(axis),
       .runs_on = compiled_for,
       .boundary = boundary,
       .shape = shape_kept(inputs[0], axis, kept),
       .input_box = [=](const Box& box,
                        int input) { return input == 0 ? box : only_axes(box, axis, end); }},
      kernel);
}

/// The angle is reduced exactly first, so that it is as accurate for any length.
HEADRACE_HD Factor root_of_unity(std::int64_t a, std::int64_t b, std::int64_t period, double sign) {
  auto power = static_cast<std::int64_t>(static_cast<__int128_t>(a) * b % period);
  if (2 * power > period) power -= period;
  return Factor::polar(
      1, sign * 2 * std::numbers::pi * (static_cast<double>(power) / static_cast<double>(period)));
}

struct SetChirp {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const std::int64_t place = first + i;
    const std::int64_t k = 2 * place < chirp.period ? place : chirp.period - place;
    out[i] = k < chirp.length ? root_of_unity(k, k, 2 * chirp.length, chirp.sign) * chirp.scale : 0;
  }

  Chirp chirp;
  std::int64_t first;
  Factor* out;
};

/// A sine costs as much as a transform does for each element, so most factors come from their
/// neighbours. The groups are aligned in the whole matrix, so no bit depends on the chunks.
struct SetTwiddles {
  static constexpr std::int64_t group = 16;

  HEADRACE_HD void operator()(std::int64_t thread) const {
    const Box& box = out.box();
    const std::int64_t row = box.origin[0] + thread / groups;
    const std::int64_t first = (box.origin[1] / group + thread % groups) * group;
    const Factor step = root_of_unity(row, 1, length, sign);
    Factor factor = root_of_unity(row, first, length, sign);
    for (std::int64_t column = first; column < first + group; ++column, factor *= step) {
      if (column >= box.origin[1] && column < box.end(1)) out.global(row, column) = factor;
    }
  }

  View<Factor, 2> out;
  std::int64_t length;
  double sign;
  std::int64_t groups = ceil_div(out.box().end(1), group) - out.box().origin[1] / group;
};

}  // namespace

AnyArray transform_whole_lines(const AnyArray& array, int axis, bool inverse, Kept kept,
                               std::int64_t batch_bytes) {
  const std::int64_t length = array.shape()[axis];
  const std::int64_t item = size_of(complex_type(array.dtype()));
  const std::int64_t batch =
      std::max<std::int64_t>(std::min(batch_bytes / item, array.shape().product()) / length, 1);
  const auto kernel = [=](Chunk& chunk, Blocks in, const Block& out) {
    const Shape& shape = out.box.shape;
    dispatch_part(out.dtype, [&]<class Real>(Real) {
      transform_lines(chunk,
                      LineTransforms<Real>{
                          reinterpret_cast<const Real*>(in[0].data),
                          reinterpret_cast<Real*>(out.data), product_of(shape, 0, axis), length,
                          product_of(shape, axis + 1, shape.rank()), axis == shape.rank() - 1,
                          inverse, !is_complex(in[0].dtype), kept.is_real, kept.length},
                      batch);
    });
  };
  return map_blocks(
      {array}, type_kept(array, kept),
      {.name = "fft along axis " + std::to_string(axis),
       .runs_on = compiled_for,
       .whole_axes = {axis},
       .shape = shape_kept(array, axis, kept),
       .input_box = [=](const Box& box,
                        int) { return spliced(box, axis, axis + 1, Box::whole({length})); },
       .scratch = [=](const Shape&) { return transform_scratch(length, batch, item); }},
      kernel);
}

AnyArray times_factors(const AnyArray& array, int axis, const AnyArray& factors, Kept kept) {
  return modulated("multiply", {array, factors}, axis, kept);
}

AnyArray whole_spectrum(const AnyArray& half, int axis, std::int64_t length) {
  return modulated("negative frequencies", {half}, axis, {length},
                   length % 2 == 0 ? Boundary::mirror : Boundary::reflect);
}

AnyArray kept_of(const AnyArray& array, int axis, Kept kept) {
  if (array.shape()[axis] == kept.length && array.dtype() == type_kept(array, kept)) return array;
  return modulated("cut", {array}, axis, kept);
}

AnyArray factors_of(const Chirp& chirp) {
  return map_blocks({}, DType::complex128,
                    {.name = "chirp", .runs_on = compiled_for, .shape = Shape{chirp.count}},
                    [chirp](Chunk& chunk, Blocks /*none*/, const Block& out) {
                      for_each(chunk, out.box.size(),
                               SetChirp{chirp, out.box.origin[0], out.view<Factor>().data()});
                    });
}

AnyArray twiddle_factors(std::int64_t rows, std::int64_t columns, double sign) {
  return map_blocks(
      {}, DType::complex128,
      {.name = "twiddle factors", .runs_on = compiled_for, .shape = Shape{rows, columns}},
      [=](Chunk& chunk, Blocks /*none*/, const Block& out) {
        const SetTwiddles set{out.view<Factor, 2>(), rows * columns, sign};
        for_each_task(chunk, out.box.shape[0] * set.groups, SetTwiddles::group, set);
      });
}

}  // namespace headrace::kernels
