// Overlap and save. The shapes and the budget fix the tiles, so no bit depends on the chunks. A
// transform spreads the rounding of a tile's largest value over all of it, so the results which
// that would swamp are computed directly, as are all of a tile with a value that is not finite.

#include <algorithm>
#include <atomic>

#include <headrace/for_each.hpp>
#include <headrace/passes.hpp>

#include "axes.hpp"
#include "convolution.hpp"
#include "fourier/line_transforms.hpp"

namespace headrace::kernels {
namespace {

using Coefficient = Complex<double>;

/// Tiles past this many elements overlap more, so that they take less memory.
constexpr std::int64_t ample_tile = 1 << 21;

/// What is smaller than this share of a tile's largest value would keep fewer digits than float32.
constexpr double least_share = 1e-8;

/// The bits of the largest magnitude in a tile, and of the least one but 0. They sort as the
/// numbers do, with NaN last.
struct Magnitudes {
  using Bits = unsigned long long;

  /// Several threads may call it at once.
  HEADRACE_HD void include(double value) {
    if (value == 0) return;
    const auto bits = toolkit::bit_cast<Bits>(std::abs(value));
    raise(largest, bits);
    raise(least_inverted, ~bits);
  }

  HEADRACE_HD static void raise(Bits& kept, Bits bits) {
#ifdef __CUDA_ARCH__
    if (bits > __ldcg(&kept)) atomicMax(&kept, bits);
#else
    const std::atomic_ref shared(kept);
    for (Bits seen = shared.load(std::memory_order_relaxed);
         bits > seen && !shared.compare_exchange_weak(seen, bits);) {
    }
#endif
  }

  [[nodiscard]] HEADRACE_HD double high() const { return toolkit::bit_cast<double>(largest); }
  [[nodiscard]] HEADRACE_HD double low() const {
    return toolkit::bit_cast<double>(~least_inverted);
  }

  Bits largest = 0;
  Bits least_inverted = 0;
};

struct FftTiles {
  FftTiles(const Shape& array, const Shape& window, std::int64_t room) {
    for (int windows = 4; windows == 4 || (windows > 1 && size.product() > room); --windows) {
      size = results = window;
      for (int axis = 0; axis < window.rank(); ++axis) {
        if (window[axis] == 1) continue;
        const std::int64_t most = std::max<std::int64_t>(array[axis], 1) + window[axis] - 1;
        size[axis] = fast_length(std::min(windows * window[axis], most));
        results[axis] = size[axis] - window[axis] + 1;
      }
    }
    batch = std::max<std::int64_t>(std::min(room / size.product(), counts_in(array).product()), 1);
  }

  [[nodiscard]] Shape counts_in(Shape box) const {
    for (int axis = 0; axis < box.rank(); ++axis) box[axis] = ceil_div(box[axis], results[axis]);
    return box;
  }

  [[nodiscard]] std::int64_t batch_lines(int axis) const {
    return std::max<std::int64_t>(std::min(batch * size.product(), ample_tile / 4) / size[axis], 1);
  }

  [[nodiscard]] std::int64_t scratch(std::int64_t taps) const {
    std::int64_t for_lines = 0;
    for (int axis = 0; axis < size.rank(); ++axis)
      for_lines = std::max(for_lines,
                           transform_scratch(size[axis], batch_lines(axis), sizeof(Coefficient)));
    return scratch_bytes<std::int64_t>(taps) + scratch_bytes<Coefficient>(size.product()) +
           scratch_bytes<Coefficient>(batch * size.product()) +
           scratch_bytes<Magnitudes>(batch + 1) + for_lines;
  }

  void transform(Chunk& chunk, Coefficient* tiles, std::int64_t count, bool inverse) const {
    for (int axis = 0; axis < size.rank(); ++axis) {
      if (size[axis] == 1) continue;
      const LineTransforms<double> lines{.in = &tiles->re,
                                         .out = &tiles->re,
                                         .outer = count * product_of(size, 0, axis),
                                         .length = size[axis],
                                         .inner = product_of(size, axis + 1, size.rank()),
                                         .is_last_axis = axis == size.rank() - 1,
                                         .inverse = inverse};
      transform_lines(chunk, lines, batch_lines(axis));
    }
  }

  Shape size;
  Shape results;  ///< Each tile gives a box of this shape.
  std::int64_t batch;
};

/// Some of a chunk's tiles, in the scratch.
template <class Real>
struct TileBatch {
  struct Place {
    std::int64_t in = 0;
    std::int64_t out = 0;
    bool has_input = true;
    bool has_output = true;
  };

  [[nodiscard]] HEADRACE_HD Place place_of(std::int64_t i) const {
    Place place;
    auto within = static_cast<std::uint32_t>(i % volume);
    std::int64_t tile = first + i / volume;
    std::int64_t stride = 1;
    for (int axis = counts.rank() - 1; axis >= 0; stride *= job.shape[axis--]) {
      const auto size = static_cast<std::uint32_t>(tiles.size[axis]);
      const std::uint32_t own = within % size;
      const std::int64_t position = tile % counts[axis] * tiles.results[axis] + own;
      within /= size;
      tile /= counts[axis];
      place.in += position * job.strides[axis];
      place.out += position * stride;
      place.has_input = place.has_input && position < job.shape[axis] + job.window[axis] - 1;
      place.has_output =
          place.has_output && own < tiles.results[axis] && position < job.shape[axis];
    }
    return place;
  }

  Convolution<Real> job;
  FftTiles tiles;
  Shape counts;
  std::int64_t volume;
  Coefficient* kernel;
  Coefficient* values;
  Magnitudes* magnitudes;  ///< Those of each tile follow those of the kernel's spectrum.
  std::int64_t first = 0;
};

template <class Real>
struct LoadKernel : TileBatch<Real> {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const Shape& window = this->job.window;
    std::int64_t tap = 0;
    bool is_tap = true;
    for (std::int64_t axis = window.rank() - 1, rest = i, stride = 1; axis >= 0;
         stride *= window[axis--]) {
      const std::int64_t position = rest % this->tiles.size[axis];
      rest /= this->tiles.size[axis];
      tap += position * stride;
      is_tap = is_tap && position < window[axis];
    }
    this->kernel[i] = is_tap ? this->job.weight(tap) : 0;
  }
};

struct ClearMagnitudes {
  HEADRACE_HD void operator()(std::int64_t i) const { magnitudes[i] = {}; }

  Magnitudes* magnitudes;
};

struct MeasureSpectrum {
  HEADRACE_HD void operator()(std::int64_t i) const {
    magnitudes->include(std::abs(kernel[i].re) + std::abs(kernel[i].im));
  }

  const Coefficient* kernel;
  Magnitudes* magnitudes;
};

template <class Real>
struct LoadTiles : TileBatch<Real> {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const auto place = this->place_of(i);
    const Real value = place.has_input ? this->job.in[place.in] : 0;
    this->values[i] = value;
    this->magnitudes[1 + i / this->volume].include(value);
  }
};

struct MultiplyTiles {
  HEADRACE_HD void operator()(std::int64_t i) const { values[i] *= conj(kernel[i % volume]); }

  Coefficient* values;
  const Coefficient* kernel;
  std::int64_t volume;
};

template <class Real>
struct StoreTiles : TileBatch<Real> {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const auto place = this->place_of(i);
    if (!place.has_output) return;
    const Magnitudes& tile = this->magnitudes[1 + i / this->volume];
    const double result = this->values[i].re;
    const double swamped = least_share * tile.high();
    const bool is_spoilt =
        !std::isfinite(result) ||
        (tile.low() < swamped && std::abs(result) < swamped * this->magnitudes[0].high());
    this->job.out[place.out] =
        is_spoilt ? this->job.at(this->job.in + place.in) : static_cast<Real>(result);
  }
};

template <class Real>
void convolve_tiles(Chunk& chunk, const Convolution<Real>& job, const FftTiles& tiles) {
  const std::int64_t volume = tiles.size.product();
  TileBatch<Real> batch{job,
                        tiles,
                        tiles.counts_in(job.shape),
                        volume,
                        chunk.scratch<Coefficient>(volume),
                        chunk.scratch<Coefficient>(tiles.batch * volume),
                        chunk.scratch<Magnitudes>(tiles.batch + 1)};
  for_each(chunk, volume, LoadKernel<Real>{batch});
  tiles.transform(chunk, batch.kernel, 1, false);
  for_each(chunk, 1, ClearMagnitudes{batch.magnitudes});
  for_each(chunk, volume, MeasureSpectrum{batch.kernel, batch.magnitudes});
  for (; batch.first < batch.counts.product(); batch.first += tiles.batch) {
    const std::int64_t count = std::min(tiles.batch, batch.counts.product() - batch.first);
    for_each(chunk, count, ClearMagnitudes{batch.magnitudes + 1});
    for_each(chunk, count * volume, LoadTiles<Real>{batch});
    tiles.transform(chunk, batch.values, count, false);
    for_each(chunk, count * volume, MultiplyTiles{batch.values, batch.kernel, volume});
    tiles.transform(chunk, batch.values, count, true);
    for_each(chunk, count * volume, StoreTiles<Real>{batch});
  }
}

}  // namespace

AnyArray convolve_by_fft(const AnyArray& array, const AnyArray& kernel,
                         const ConvolutionStep& step) {
  const auto build = [step](Passes& passes, const std::vector<AnyArray>& inputs) {
    const std::int64_t room =
        std::min(passes.chunk_bytes() / std::int64_t{sizeof(Coefficient)}, ample_tile);
    const FftTiles tiles(inputs[0].shape(), step.under.window, room);
    ChunkOptions options = step.options("convolve by FFT", inputs[1]);
    options.granule = tiles.results;
    options.scratch = [bytes = tiles.scratch(step.under.window.product())](const Shape&) {
      return bytes;
    };
    return map_blocks({inputs[0]}, inputs[0].dtype(), options,
                      [=](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
                        out.dtype == DType::float32
                            ? convolve_tiles(chunk, step.over<float>(chunk, in, out), tiles)
                            : convolve_tiles(chunk, step.over<double>(chunk, in, out), tiles);
                      });
  };
  const Boundary& boundary = step.boundary;
  return in_passes(
      {array, kernel},
      {"convolve", array.shape(), array.dtype(), RunsOn::any,
       signature_of(step.under.before, step.is_mirrored, boundary.modes(), boundary.value)},
      build);
}

}  // namespace headrace::kernels
