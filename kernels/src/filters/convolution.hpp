#pragma once

#include <cmath>

#include <headrace/map_chunks.hpp>

#include "window_offsets.hpp"
#include "windows.hpp"

namespace headrace::kernels {

/// A correlation with a kernel of any shape, over one chunk. Every output adds its taps from the
/// first to the last, so its bits do not depend on where in a chunk it lies. A tap whose weight is
/// 0 is left out, as in SciPy.
template <class Real>
struct Convolution : WindowOffsets {
  [[nodiscard]] HEADRACE_HD Real weight(std::int64_t tap) const {
    return weights[is_mirrored ? taps - 1 - tap : tap];
  }

  /// The result of one window, by itself.
  [[nodiscard]] HEADRACE_HD Real at(const Real* corner) const {
    Real sum = 0;
    for (std::int64_t tap = 0; tap < taps && !std::isnan(sum); ++tap) {
      if (weight(tap) != 0) sum += weight(tap) * corner[offsets[tap]];
    }
    return sum;
  }

  const Real* in;
  Real* out;
  const Real* weights;
  const std::int64_t* offsets;
  std::int64_t taps;
  bool is_mirrored;
};

void convolve_on_cpu(const Chunk& chunk, const Convolution<float>& job);
void convolve_on_cpu(const Chunk& chunk, const Convolution<double>& job);

/// What the two ways to convolve need. The kernel has the array's type.
struct ConvolutionStep {
  [[nodiscard]] ChunkOptions options(const std::string& name, const AnyArray& kernel) const {
    return {.name = name + " " + to_string(under.window),
            .runs_on = RunsOn::any,
            .boundary = boundary,
            .input_box = under,
            .signature = signature_of(under.before, is_mirrored),
            .tables = {kernel}};
  }

  /// Takes scratch for the taps' offsets.
  template <class Real>
  Convolution<Real> over(Chunk& chunk, std::span<const ConstBlock> in, const Block& out) const;

  UnderWindows under;
  Boundary boundary;
  bool is_mirrored;
};

AnyArray convolve_directly(const AnyArray& array, const AnyArray& kernel,
                           const ConvolutionStep& step);
AnyArray convolve_by_fft(const AnyArray& array, const AnyArray& kernel,
                         const ConvolutionStep& step);

}  // namespace headrace::kernels
