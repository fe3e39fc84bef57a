// A chunk kernel that calls a CUDA library, with plans that each device keeps and budgeted scratch.

#include <algorithm>
#include <bit>
#include <map>
#include <numbers>
#include <vector>

#ifdef __CUDACC__
#include <cufft.h>
#endif

#include <headrace/for_each.hpp>
#include <headrace/map_chunks.hpp>

#include "ramp_filter.hpp"

namespace hr = headrace;

namespace {

using Rows = hr::View<const float, 3>;
using Filtered = hr::View<float, 3>;

HEADRACE_HD float ram_lak(std::int64_t distance) {
  if (distance % 2 == 0) return distance == 0 ? 0.25F : 0.0F;
  const float angle = std::numbers::pi_v<float> * static_cast<float>(distance);
  return -1 / (angle * angle);
}

/// A row takes as long as it does in the back-projection, so the CPU does without an FFT.
void convolve_on_cpu(const hr::Chunk& chunk, Rows in, Filtered out) {
  const std::int64_t width = in.extent(2);
  std::vector<float> taps(2 * width);
  for (std::int64_t i = 0; i < 2 * width; ++i) taps[i] = ram_lak(i - width);
  chunk.parallel_for(in.size() / width, 1, [&](std::int64_t row, std::int64_t end) {
    for (; row < end; ++row) {
      float* sums = &out[row * width];
      std::fill_n(sums, width, 0.0F);
      for (std::int64_t from = 0; from < width; ++from) {
        const float value = in[row * width + from];
        for (std::int64_t to = 0; to < width; ++to) sums[to] += value * taps[width + to - from];
      }
    }
  });
}

/// Long enough that no tap wraps around into a row.
std::int64_t padded(std::int64_t width) {
  return static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(2 * width));
}

/// The kernel is transformed as one more row. Each has two spare floats, to be transformed in
/// place.
std::int64_t scratch_for(const hr::Shape& chunk) {
  return hr::scratch_bytes<float>((chunk[0] * chunk[1] + 1) * (padded(chunk[2]) + 2));
}

#ifdef __CUDACC__
void check(cufftResult status) {
  if (status != CUFFT_SUCCESS) throw hr::DeviceError("cuFFT failed with " + std::to_string(status));
}

class Plan {
 public:
  Plan(int length, cufftType type, int rows, cudaStream_t stream) {
    check(cufftPlan1d(&handle_, length, type, rows));
    check(cufftSetStream(handle_, stream));
  }
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() { cufftDestroy(handle_); }

  operator cufftHandle() const { return handle_; }

 private:
  cufftHandle handle_{};
};

void convolve_on_gpu(hr::Chunk& chunk, Rows in, Filtered out) {
  const std::int64_t width = in.extent(2);
  const std::int64_t rows = in.size() / width;
  const std::int64_t length = padded(width);
  const std::int64_t pitch = length + 2;
  float* signals = chunk.scratch<float>((rows + 1) * pitch);
  auto* spectra = reinterpret_cast<cufftComplex*>(signals);

  // Chunks at the array's edges have fewer rows.
  auto& plans = chunk.state([] { return std::map<std::pair<cufftType, int>, Plan>(); });
  const auto plan = [&](cufftType type, int count) -> const Plan& {
    return plans.try_emplace({type, count}, length, type, count, chunk.stream()).first->second;
  };

  hr::for_each(chunk, (rows + 1) * pitch, [=] HEADRACE_HD(std::int64_t i) {
    const std::int64_t row = i / pitch;
    const std::int64_t x = i % pitch;
    if (row == rows) {
      signals[i] = ram_lak(x <= length / 2 ? x : x - length) / static_cast<float>(length);
    } else {
      signals[i] = x < width ? in[row * width + x] : 0.0F;
    }
  });
  check(cufftExecR2C(plan(CUFFT_R2C, rows + 1), signals, spectra));
  hr::for_each(chunk, rows * pitch / 2, [=] HEADRACE_HD(std::int64_t i) {
    // The kernel is even, so its spectrum is real.
    const float gain = spectra[rows * pitch / 2 + i % (pitch / 2)].x;
    spectra[i] = {spectra[i].x * gain, spectra[i].y * gain};
  });
  check(cufftExecC2R(plan(CUFFT_C2R, rows), spectra, signals));
  hr::for_each(chunk, out.size(), [=] HEADRACE_HD(std::int64_t i) {
    out[i] = signals[i / width * pitch + i % width];
  });
}
#endif

void convolve(hr::Chunk& chunk, Rows in, Filtered out) {
#ifdef __CUDACC__
  if (chunk.on_gpu()) return convolve_on_gpu(chunk, in, out);
#endif
  convolve_on_cpu(chunk, in, out);
}

}  // namespace

hr::Array<float> ramp_filter(const hr::Array<float>& sinograms) {
  return hr::map_chunks(sinograms,
                        {.name = "ramp filter",
                         .runs_on = hr::compiled_for,
                         .whole_axes = {2},
                         .scratch = scratch_for},
                        convolve);
}
