#include <algorithm>
#include <vector>

#include <headrace/toolkit/processors.hpp>
#include <headrace/toolkit/tabulate.hpp>

#include "convolution.hpp"

namespace headrace::kernels {
namespace {

template <class Real>
struct Tap {
  std::int64_t offset;
  Real weight;
};

/// The sums stay in registers through all taps.
template <int Width, class Real>
void convolve_abreast(std::span<const Tap<Real>> taps, const Real* corner, Real* out) {
  Real sums[Width] = {};
  for (const Tap<Real> tap : taps) {
#pragma omp simd
    for (int i = 0; i < Width; ++i) sums[i] += tap.weight * corner[tap.offset + i];
  }
  std::ranges::copy(sums, out);
}

/// The last group of a row overlaps the one before it.
template <class Real, int Width = 256 / sizeof(Real)>
void convolve_row_as(std::span<const Tap<Real>> taps, const Real* corner, Real* out,
                     std::int64_t count) {
  if constexpr (Width > 1) {
    if (count < Width)
      return convolve_row_as<Real, std::max(Width / 8, 1)>(taps, corner, out, count);
  }
  for (std::int64_t next = 0; next < count; next += Width) {
    const std::int64_t first = std::min(next, count - Width);
    convolve_abreast<Width>(taps, corner + first, out + first);
  }
}

HEADRACE_FOR_EACH_PROCESSOR void convolve_row(std::span<const Tap<float>> taps, const float* corner,
                                              float* out, std::int64_t count) {
  convolve_row_as(taps, corner, out, count);
}

HEADRACE_FOR_EACH_PROCESSOR void convolve_row(std::span<const Tap<double>> taps,
                                              const double* corner, double* out,
                                              std::int64_t count) {
  convolve_row_as(taps, corner, out, count);
}

template <class Real>
void convolve_rows(const Chunk& chunk, const Convolution<Real>& job) {
  std::vector<Tap<Real>> taps;
  for (std::int64_t tap = 0; tap < job.taps; ++tap) {
    if (job.weight(tap) != 0) taps.push_back({job.offsets[tap], job.weight(tap)});
  }
  const toolkit::Rows rows(job.shape);
  rows.for_each_stretch(chunk.executor(), [&](std::int64_t row, std::int64_t x, std::int64_t end) {
    const std::int64_t first = row * rows.width + x;
    convolve_row(taps, job.in + job.offset_of(first, job.shape), job.out + first, end - x);
  });
}

}  // namespace

void convolve_on_cpu(const Chunk& chunk, const Convolution<float>& job) {
  convolve_rows(chunk, job);
}
void convolve_on_cpu(const Chunk& chunk, const Convolution<double>& job) {
  convolve_rows(chunk, job);
}

}  // namespace headrace::kernels
