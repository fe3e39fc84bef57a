#include <algorithm>

#include <headrace/for_each.hpp>
#include <headrace/map_chunks.hpp>

#include "elements.hpp"
#include "filters/correlate_along.hpp"
#include "keys.hpp"
#include "sampling.hpp"

namespace headrace::kernels {
namespace {

/// An element's taps, along the axes that are interpolated.
template <class Real>
struct Stencil {
  HEADRACE_HD void add_axis(Real fraction, std::int64_t stride, int own_taps) {
    Real* own = weights[axes];
    strides[axes++] = stride;
    taps = own_taps;
    const Real rest = 1 - fraction;
    if (taps == 2) {
      own[0] = rest;
      own[1] = fraction;
      return;
    }
    constexpr Real sixth = Real{1} / 6;
    own[0] = rest * rest * rest * sixth;
    own[1] = (fraction * fraction * (fraction - 2) * 3 + 4) * sixth;
    own[2] = (rest * rest * (rest - 2) * 3 + 4) * sixth;
    own[3] = fraction * fraction * fraction * sixth;
  }

  template <int Taps>
  [[nodiscard]] HEADRACE_HD Real sum(const Real* first) const {
    constexpr int bits = Taps / 2;
    const int last = axes - 1;
    Real total = 0;
    for (int line = 0; line < 1 << bits * last; ++line) {
      const Real* start = first;
      Real weight = 1;
      for (int axis = 0, digits = line; axis < last; ++axis, digits >>= bits) {
        weight *= weights[axis][digits & (Taps - 1)];
        start += strides[axis] * (digits & (Taps - 1));
      }
      Real along = 0;
      HEADRACE_UNROLL
      for (int tap = 0; tap < Taps; ++tap) along += weights[last][tap] * start[tap * strides[last]];
      total += weight * along;
    }
    return total;
  }

  Real weights[max_rank][4];
  std::int64_t strides[max_rank];
  int axes = 0;
  int taps = 1;
};

/// `T` is an unsigned integer if the nearest element is taken, and a float if there are more taps.
template <class T>
struct Sampler {
  struct Axis : AxisMap {
    std::int64_t origin = 0;
    std::int64_t stride = 0;
  };

  /// Computes the elements of a row from `x` up to `end`, `step` apart.
  HEADRACE_HD void sample(std::int64_t row, std::int64_t x, std::int64_t end,
                          std::int64_t step) const {
    const int last = origin.rank() - 1;
    Index position = rows.start(row);
    std::int64_t row_offset = 0;
    for (int axis = 0; axis < last; ++axis) {
      row_offset += position[axis] * copied_strides[axis];
      position[axis] += origin[axis];
    }
    double partials[max_rank];
    for (int i = 0; i < count; ++i) partials[i] = axes[i].partial(position, last);
    for (; x < end; x += step)
      out[row * rows.width + x] = at(partials, static_cast<double>(origin[last] + x),
                                     row_offset + x * copied_strides[last]);
  }

  [[nodiscard]] HEADRACE_HD T at(const double* partials, double x, std::int64_t offset) const {
    Stencil<std::conditional_t<std::is_floating_point_v<T>, T, float>> stencil;
    for (int i = 0; i < count; ++i) {
      const Axis& axis = axes[i];
      double place = scaled(x, axis.row[origin.rank() - 1], partials[i]);
      if (!axis.is_inside(place)) {
        if (axis.mode == Boundary::Mode::constant) return constant;
        place = axis.folded(place);
      }
      const std::int64_t tap = axis.first_tap(place);
      offset += (tap - axis.origin) * axis.stride;
      if constexpr (std::is_floating_point_v<T>) {
        if (axis.taps == 1) continue;
        const auto below = static_cast<double>(tap + (axis.taps == 4 ? 1 : 0));
        stencil.add_axis(static_cast<T>(place - below), axis.stride, axis.taps);
      }
    }
    if constexpr (std::is_floating_point_v<T>) {
      return stencil.taps == 2 ? stencil.template sum<2>(in + offset)
                               : stencil.template sum<4>(in + offset);
    } else {
      return in[offset];
    }
  }

  /// A GPU's thread takes a few elements of a row, which share its index arithmetic.
  [[nodiscard]] HEADRACE_HD std::int64_t threads_per_row() const { return ceil_div(rows.width, 4); }
  HEADRACE_HD void operator()(std::int64_t thread) const {
    const std::int64_t step = threads_per_row();
    sample(thread / step, thread % step, rows.width, step);
  }

  const T* in;
  T* out;
  T constant;
  toolkit::Rows rows;
  Index origin;
  /// The input's axes that are copied element by element need no position.
  Index copied_strides = Index::filled(origin.rank(), 0);
  Axis axes[max_rank] = {};
  int count = 0;
};

template <class T>
void sample_chunk(Chunk& chunk, const ConstBlock& in, const Block& out, const AxisMaps& maps,
                  const Shape& shape, long double constant) {
  Sampler<T> sampler{
      bits_in<T>(in), bits_in<T>(out), {}, toolkit::Rows(out.box.shape), out.box.origin};
  dispatch(out.dtype, [&]<class Own>(Own) {
    if constexpr (sizeof(Own) == sizeof(T))
      sampler.constant = toolkit::bit_cast<T>(toolkit::convert_exactly<Own>(constant));
  });
  const Index strides = row_major_strides(in.box.shape);
  for (int axis = 0; axis < strides.rank(); ++axis) {
    if (const int copied = maps[axis].copied_axis(shape); copied >= 0) {
      sampler.copied_strides[copied] += strides[axis];
    } else {
      sampler.axes[sampler.count++] = {maps[axis], in.box.origin[axis], strides[axis]};
    }
  }
  if (chunk.on_gpu())
    return for_each(chunk, sampler.rows.count * sampler.threads_per_row(), sampler);
  sampler.rows.for_each_stretch(
      chunk.executor(),
      [&](std::int64_t row, std::int64_t x, std::int64_t end) { sampler.sample(row, x, end, 1); });
}

/// The inverse of the cubic B-spline's weights falls by this factor from one element to the next.
constexpr double spline_pole = -0.2679491924311227;

struct SetSplineWeight {
  HEADRACE_HD void operator()(std::int64_t tap) const {
    double weight = (1 - spline_pole) / (1 + spline_pole);
    for (std::int64_t distance = tap < radius ? radius - tap : tap - radius; distance > 0;
         --distance)
      weight *= spline_pole;
    set_real(weights, tap, weight);
  }

  int radius;
  Block weights;
};

}  // namespace

AnyArray sampled(const std::string& name, const AnyArray& array, const AxisMaps& maps,
                 const Shape& shape, long double constant) {
  std::vector<Boundary::Mode> modes;
  std::string signature = signature_of(constant);
  for (const AxisMap& map : maps) {
    modes.push_back(mode_of_taps(map.mode));
    signature += signature_of(map.row, map.offset, map.mode, map.taps);
  }
  const bool interpolates = std::ranges::max(maps, {}, &AxisMap::taps).taps > 1;
  const auto kernel = [=](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
    const auto sample = [&]<class T>(T) {
      sample_chunk<T>(chunk, in[0], out, maps, shape, constant);
    };
    if (!interpolates) return dispatch_width(out.dtype, sample);
    out.dtype == DType::float32 ? sample(float{}) : sample(double{});
  };
  return map_blocks({array}, array.dtype(),
                    {.name = name,
                     .runs_on = compiled_for,
                     .boundary = Boundary::for_each_axis(modes),
                     .shape = shape,
                     .input_box = [maps](const Box& box, int) { return input_box_for(maps, box); },
                     .signature = signature},
                    kernel);
}

AnyArray spline_coefficients(const AnyArray& array, int axis, Boundary::Mode mode) {
  // SciPy runs a recursion along the whole axis. Its weights are below the type's precision past
  // this radius, so a local filter gives the same.
  const int radius = array.dtype() == DType::float32 ? 14 : 28;
  const auto set = [radius](Chunk& chunk, const Block& weights) {
    for_each(chunk, weights.box.size(), SetSplineWeight{radius, weights});
  };
  return correlate_along(array, axis, {"spline", signature_of(radius), radius, set}, {mode});
}

}  // namespace headrace::kernels
