#pragma once

#include <cstdint>

#include <headrace/chunk.hpp>
#include <headrace/complex.hpp>

namespace headrace::kernels {

/// Fourier transforms of the lines of a block, which is seen as three axes of which they run along
/// the middle one. The output may be the input. Only forward transforms are ever computed: an
/// inverse one is the conjugate of the conjugate's.
template <class Real>
struct LineTransforms {
  /// Where a line begins, in a block whose lines have this length.
  [[nodiscard]] HEADRACE_HD std::int64_t start_of(std::int64_t line,
                                                  std::int64_t own_length) const {
    return line / inner * own_length * inner + line % inner;
  }

  [[nodiscard]] HEADRACE_HD Complex<Real> load(std::int64_t offset) const {
    if (is_real_in) return in[offset];
    const Complex<Real> value = reinterpret_cast<const Complex<Real>*>(in)[offset];
    return inverse ? conj(value) : value;
  }

  HEADRACE_HD void store(std::int64_t offset, Complex<Real> value) const {
    if (inverse) value = conj(value) * scale;
    if (is_real_out) {
      out[offset] = value.re;
    } else {
      reinterpret_cast<Complex<Real>*>(out)[offset] = value;
    }
  }

  const Real* in;
  Real* out;
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  bool is_last_axis;  ///< Unlike `inner`, this is the same for all chunks.
  bool inverse;
  bool is_real_in = false;
  bool is_real_out = false;
  std::int64_t out_length = length;  ///< Only so many of each line's results are kept.
  Real scale = 1 / static_cast<Real>(length);
};

/// A length is smooth if it has no prime factor above this.
inline constexpr int max_radix = 31;
bool is_smooth(std::int64_t length);

/// The least length from this one up that has only the factors 2, 3 and 5.
std::int64_t fast_length(std::int64_t least);

/// A GPU transforms `batch` lines at a time, however many there are. One plan of cuFFT's then
/// serves all chunks, and gives the same bits for any of them.
void transform_lines(Chunk& chunk, const LineTransforms<float>& lines, std::int64_t batch);
void transform_lines(Chunk& chunk, const LineTransforms<double>& lines, std::int64_t batch);

/// The scratch that they take, and give back.
std::int64_t transform_scratch(std::int64_t length, std::int64_t batch, std::int64_t complex_bytes);

void transform_on_cpu(const Chunk& chunk, const LineTransforms<float>& lines);
void transform_on_cpu(const Chunk& chunk, const LineTransforms<double>& lines);

}  // namespace headrace::kernels
