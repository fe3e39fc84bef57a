// Stockham's algorithm, which needs no reordering. Each lane of a vector holds another line, so all
// radices and strides vectorise alike.

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <vector>

#include <headrace/toolkit/processors.hpp>

#include "line_transforms.hpp"

namespace headrace::kernels {
namespace {

template <class Real>
struct alignas(64) Lanes {
  static constexpr int count = 32 / sizeof(Real);
  using Vector [[gnu::vector_size(32)]] = Real;

  friend Lanes operator+(const Lanes& a, const Lanes& b) { return {a.re + b.re, a.im + b.im}; }
  friend Lanes operator-(const Lanes& a, const Lanes& b) { return {a.re - b.re, a.im - b.im}; }
  friend Lanes operator*(const Lanes& a, Real b) { return {a.re * b, a.im * b}; }
  friend Lanes operator*(const Lanes& a, const Complex<Real>& b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  [[nodiscard]] Lanes conjugate() const { return {re, -im}; }
  [[nodiscard]] Lanes times_i() const { return {-im, re}; }

  Vector re;
  Vector im;
};

/// The powers of exp(-2 pi i / length).
template <class Real>
std::vector<Complex<Real>> roots_of_unity(std::int64_t length) {
  std::vector<Complex<Real>> roots(length);
  for (std::int64_t k = 0; k < length; ++k) {
    const double turn =
        static_cast<double>(2 * k > length ? k - length : k) / static_cast<double>(length);
    roots[k] = Complex<Real>(Complex<double>::polar(1, -2 * std::numbers::pi * turn));
  }
  return roots;
}

/// A transform of `radix` values, in place. `Radix` is 0 for an odd one that has no code of its
/// own.
template <int Radix, class Real>
void butterfly(Lanes<Real>* values, int radix, const Complex<Real>* roots) {
  using Value = Lanes<Real>;
  if constexpr (Radix == 2) {
    const Value sum = values[0] + values[1];
    values[1] = values[0] - values[1];
    values[0] = sum;
  } else if constexpr (Radix == 4) {
    const Value even_sum = values[0] + values[2];
    const Value even_difference = values[0] - values[2];
    const Value odd_sum = values[1] + values[3];
    const Value odd_difference = (values[1] - values[3]).times_i();
    values[0] = even_sum + odd_sum;
    values[1] = even_difference - odd_difference;
    values[2] = even_sum - odd_sum;
    values[3] = even_difference + odd_difference;
  } else {
    // The terms j and radix - j have conjugate roots, which halves the multiplications.
    Value sums[max_radix / 2 + 1];
    Value differences[max_radix / 2 + 1];
    const Value first = values[0];
#pragma GCC unroll 5
    for (int j = 1; 2 * j < radix; ++j) {
      sums[j] = values[j] + values[radix - j];
      differences[j] = (values[j] - values[radix - j]).times_i();
      values[0] = values[0] + sums[j];
    }
#pragma GCC unroll 5
    for (int k = 1; 2 * k < radix; ++k) {
      Value cosines = first;
      Value sines{};
#pragma GCC unroll 5
      for (int j = 1, power = k; 2 * j < radix; ++j, power += power + k < radix ? k : k - radix) {
        cosines = cosines + sums[j] * roots[power].re;
        sines = sines + differences[j] * roots[power].im;
      }
      values[k] = cosines + sines;
      values[radix - k] = cosines - sines;
    }
  }
}

/// @param stride is the product of the radices before this one.
template <int Radix, class Real>
void stage(const Lanes<Real>* __restrict from, Lanes<Real>* __restrict to, int any_radix,
           std::int64_t stride, std::span<const Complex<Real>> roots) {
  const int radix = Radix > 0 ? Radix : any_radix;
  const std::int64_t part = std::ssize(roots) / radix;
  Complex<Real> own_roots[Radix > 0 ? Radix : max_radix];
  for (int k = 0; k < radix; ++k) own_roots[k] = roots[k * part];
  for (std::int64_t first = 0; first < part; first += stride) {
    for (std::int64_t i = 0; i < stride; ++i) {
      Lanes<Real> values[Radix > 0 ? Radix : max_radix];
#pragma GCC unroll 11
      for (int j = 0; j < radix; ++j) values[j] = from[first + i + j * part];
      butterfly<Radix>(values, radix, own_roots);
      Lanes<Real>* results = to + radix * first + i;
      results[0] = values[0];
#pragma GCC unroll 11
      for (int k = 1; k < radix; ++k)
        results[k * stride] = first == 0 ? values[k] : values[k] * roots[k * first];
    }
  }
}

/// Returns the buffer that holds the result.
template <class Real>
Lanes<Real>* transform_lanes(Lanes<Real>* from, Lanes<Real>* to,
                             std::span<const Complex<Real>> roots) {
  for (std::int64_t stride = 1; stride < std::ssize(roots); std::swap(from, to)) {
    const std::int64_t left = std::ssize(roots) / stride;
    int radix = left % 4 == 0 ? 4 : 2;
    while (left % radix != 0) ++radix;
    switch (radix) {
      case 2: stage<2>(from, to, radix, stride, roots); break;
      case 3: stage<3>(from, to, radix, stride, roots); break;
      case 4: stage<4>(from, to, radix, stride, roots); break;
      case 5: stage<5>(from, to, radix, stride, roots); break;
      case 7: stage<7>(from, to, radix, stride, roots); break;
      case 11: stage<11>(from, to, radix, stride, roots); break;
      default: stage<0>(from, to, radix, stride, roots);
    }
    stride *= radix;
  }
  return from;
}

/// Transforms lines of one length. If that is not smooth, it convolves them with a chirp, by
/// transforms of a longer one that is (Bluestein's algorithm).
template <class Real>
class LinePlan {
 public:
  explicit LinePlan(std::int64_t length)
      : roots_(roots_of_unity<Real>(is_smooth(length) ? length : fast_length(2 * length - 1))) {
    if (room() == length) return;
    const std::vector<Complex<double>> half_turns = roots_of_unity<double>(2 * length);
    std::vector<Lanes<double>> buffer(2 * room());
    for (std::int64_t k = 0; k < length; ++k) {
      const Complex<double> factor = half_turns[k * k % (2 * length)];
      chirp_.emplace_back(factor);
      buffer[k].re[0] = factor.re;
      buffer[k].im[0] = -factor.im;
      buffer[(room() - k) % room()] = buffer[k];
    }
    const Lanes<double>* spectrum =
        transform_lanes<double>(buffer.data(), &buffer[room()], roots_of_unity<double>(room()));
    const double scale = 1 / static_cast<double>(room());
    for (const Lanes<double>& value : std::span(spectrum, room()))
      filter_.emplace_back(Complex<double>(value.re[0], value.im[0]) * scale);
  }

  [[nodiscard]] std::int64_t room() const { return std::ssize(roots_); }

  /// @param buffer begins with the lines, and holds twice `room()`.
  /// @return where in it the result lies.
  const Lanes<Real>* transform(Lanes<Real>* buffer) const {
    const auto forward = [&](Lanes<Real>* from) {
      return transform_lanes<Real>(from, from == buffer ? buffer + room() : buffer, roots_);
    };
    if (chirp_.empty()) return forward(buffer);
    const std::int64_t length = std::ssize(chirp_);
    for (std::int64_t k = 0; k < length; ++k) buffer[k] = buffer[k] * chirp_[k];
    std::fill(buffer + length, buffer + room(), Lanes<Real>{});
    Lanes<Real>* values = forward(buffer);
    for (std::int64_t k = 0; k < room(); ++k) values[k] = (values[k] * filter_[k]).conjugate();
    values = forward(values);
    for (std::int64_t k = 0; k < length; ++k) values[k] = values[k].conjugate() * chirp_[k];
    return values;
  }

 private:
  std::vector<Complex<Real>> roots_;
  std::vector<Complex<Real>> chirp_;
  std::vector<Complex<Real>> filter_;
};

template <class Real>
void transform_groups_as(const LineTransforms<Real> lines, const LinePlan<Real>& plan,
                         std::int64_t group, std::int64_t end) {
  constexpr int lanes = Lanes<Real>::count;
  const std::int64_t count = lines.outer * lines.inner;
  const int in_step = lines.is_real_in ? 1 : 2;
  const int out_step = lines.is_real_out ? 1 : 2;
  const auto buffer = std::make_unique_for_overwrite<Lanes<Real>[]>(2 * plan.room());
  for (; group < end; ++group) {
    std::int64_t from[lanes];
    std::int64_t to[lanes];
    // Lanes past the last line repeat it.
    for (int lane = 0; lane < lanes; ++lane) {
      const std::int64_t line = std::min(group * lanes + lane, count - 1);
      from[lane] = lines.start_of(line, lines.length);
      to[lane] = lines.start_of(line, lines.out_length);
    }
    for (std::int64_t k = 0; k < lines.length; ++k) {
      // The CPU's own prefetcher does not follow lines that run across the rows.
      if (lines.inner > 1) {
        __builtin_prefetch(lines.in + (from[lanes - 1] + k * lines.inner + lanes) * in_step, 0, 2);
        __builtin_prefetch(lines.out + (to[lanes - 1] + k * lines.inner) * out_step, 1, 2);
      }
      Lanes<Real> values{};
#pragma GCC unroll 8
      for (int lane = 0; lane < lanes; ++lane) {
        const Complex<Real> value = lines.load(from[lane] + k * lines.inner);
        values.re[lane] = value.re;
        values.im[lane] = value.im;
      }
      buffer[k] = values;
    }
    const Lanes<Real>* results = plan.transform(buffer.get());
    for (std::int64_t k = 0; k < lines.out_length; ++k) {
      const Lanes<Real> values = results[k];
#pragma GCC unroll 8
      for (int lane = 0; lane < lanes; ++lane)
        lines.store(to[lane] + k * lines.inner, {values.re[lane], values.im[lane]});
    }
  }
}

HEADRACE_FOR_EACH_PROCESSOR void transform_groups(const LineTransforms<float>& lines,
                                                  const LinePlan<float>& plan, std::int64_t group,
                                                  std::int64_t end) {
  transform_groups_as(lines, plan, group, end);
}

HEADRACE_FOR_EACH_PROCESSOR void transform_groups(const LineTransforms<double>& lines,
                                                  const LinePlan<double>& plan, std::int64_t group,
                                                  std::int64_t end) {
  transform_groups_as(lines, plan, group, end);
}

template <class Real>
void transform_all(const Chunk& chunk, const LineTransforms<Real>& lines) {
  constexpr int lanes = Lanes<Real>::count;
  const LinePlan<Real> plan(lines.length);
  chunk.parallel_for(
      ceil_div(lines.outer * lines.inner, lanes),
      ceil_div(toolkit::element_grain, lanes * lines.length),
      [&](std::int64_t group, std::int64_t end) { transform_groups(lines, plan, group, end); });
}

}  // namespace

void transform_on_cpu(const Chunk& chunk, const LineTransforms<float>& lines) {
  transform_all(chunk, lines);
}
void transform_on_cpu(const Chunk& chunk, const LineTransforms<double>& lines) {
  transform_all(chunk, lines);
}

}  // namespace headrace::kernels
