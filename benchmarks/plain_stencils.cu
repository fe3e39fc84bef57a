// A user's stencil beside the same as a plain __global__ function. Both run on an array that is on
// the GPU, and only their kernels are timed.

#include "setup.hpp"

namespace {

using Volume = hr::Array<float>;

/// `at(z, y, x)` gives a neighbour.
struct Star {
  template <class At>
  HEADRACE_HD float operator()(const At& at) const {
    return 0.4F * at(0, 0, 0) + 0.1F * (at(-1, 0, 0) + at(1, 0, 0) + at(0, -1, 0) + at(0, 1, 0) +
                                        at(0, 0, -1) + at(0, 0, 1));
  }
};

struct Cube {
  template <class At>
  HEADRACE_HD float operator()(const At& at) const {
    float sum = 0;
    for (int z = -1; z <= 1; ++z) {
      for (int y = -1; y <= 1; ++y) {
        for (int x = -1; x <= 1; ++x) sum += at(z, y, x);
      }
    }
    return sum / 27;
  }
};

template <class Function>
__global__ void plain_kernel(const float* __restrict__ in, float* __restrict__ out, int height,
                             int width) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const std::int64_t row = width + 2;
  const std::int64_t plane = row * (height + 2);
  const float* centre = in + (blockIdx.z + 1) * plane + (y + 1) * row + x + 1;
  out[(std::int64_t{blockIdx.z} * height + y) * width + x] =
      Function{}([=](int dz, int dy, int dx) { return centre[dz * plane + dy * row + dx]; });
}

template <class Function>
Volume plain(const Volume& volume) {
  return hr::map_chunks(volume, {.halo = 1},
                        [](hr::Chunk& chunk, hr::View<const float, 3> in, hr::View<float, 3> out) {
                          const dim3 block(64, 4);
                          const dim3 grid(hr::ceil_div(out.extent(2), block.x),
                                          hr::ceil_div(out.extent(1), block.y), out.extent(0));
                          plain_kernel<Function><<<grid, block, 0, chunk.stream()>>>(
                              in.data(), out.data(), out.extent(1), out.extent(2));
                        });
}

template <class Function>
Volume windowed(const Volume& volume) {
  return hr::stencil<3>(volume, 1, hr::Boundary::reflect, Function{});
}

void stencil(benchmark::State& state, Volume (*timed)(const Volume&),
             Volume (*other)(const Volume&)) {
  hr::Runtime runtime({.devices = setup().devices});
  const Volume volume = runtime.persist(Volume(hr::generate(setup().shape, hr::Pattern::noise)));
  const hr::Stats difference = runtime.compute(
      hr::stats(hr::calc("abs(a - b)", {{"a", timed(volume)}, {"b", other(volume)}})));
  hr::Job job;
  job.persist(timed(volume));
  for ([[maybe_unused]] auto run : state)
    state.SetIterationTime(runtime.run(job).busy(hr::Stage::compute));
  state.SetBytesProcessed(setup().bytes());
  if (!(difference.max < 1e-4)) state.SkipWithError("the two differ");
}

HEADRACE_BENCHMARK(stencil, star, windowed<Star>, plain<Star>);
HEADRACE_BENCHMARK(stencil, star_plain, plain<Star>, windowed<Star>);
HEADRACE_BENCHMARK(stencil, cube, windowed<Cube>, plain<Cube>);
HEADRACE_BENCHMARK(stencil, cube_plain, plain<Cube>, windowed<Cube>);

}  // namespace
