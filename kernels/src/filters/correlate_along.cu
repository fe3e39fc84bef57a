#include <algorithm>

#include <headrace/toolkit/launch.hpp>

#include "correlate_along.hpp"
#include "correlation_on_cpu.hpp"
#include "correlation_tiles.hpp"

namespace headrace::kernels {
namespace {

#ifdef __CUDACC__
template <class Tiles>
__global__ void __launch_bounds__(Tiles::threads)
    correlation_kernel(const unsigned first_block, const __grid_constant__ Tiles tiles) {
  __shared__ typename Tiles::Tile tile;
  typename Tiles::Sums sums;
  tiles.find(first_block + blockIdx.x, threadIdx.x, tile);
  __syncthreads();
  for (int tap = 0; tap < tiles.taps(); tap += Tiles::batch) {
    tiles.load(threadIdx.x, tap, tile);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    tiles.add(threadIdx.x, tap, tile, sums);
    __syncthreads();
  }
  tiles.hand_in(threadIdx.x, sums, tile);
  __syncthreads();
  tiles.store(threadIdx.x, tile);
}
#endif

template <class Real>
void run_correlation(const Chunk& chunk, const Correlation<Real>& job) {
#ifdef __CUDACC__
  if (chunk.on_gpu()) {
    const auto launch = [&](const auto& tiles) {
      toolkit::launch_in_parts(chunk.stream(), tiles.blocks(), [&](unsigned first, unsigned count) {
        correlation_kernel<<<count, tiles.threads, 0, chunk.stream()>>>(first, tiles);
      });
    };
    return job.inner >= 8 ? launch(CorrelationTiles<Real, true>(job))
                          : launch(CorrelationTiles<Real, false>(job));
  }
#endif
  correlate_on_cpu(chunk, job);
}

}  // namespace

AnyArray correlate_along(const AnyArray& array, int axis, const LineWeights& weights,
                         const Boundary& boundary) {
  const auto input_box = [=, radius = weights.radius, extent = array.shape()[axis]](Box box,
                                                                                    int /*input*/) {
    const std::int64_t begin = box.origin[axis] - radius;
    const std::int64_t end = box.end(axis) + radius;
    // The far end of the axis can be folded in only by a chunk that has it.
    const bool wraps = boundary.along(axis) == Boundary::Mode::wrap && box.shape[axis] < extent;
    box.set(axis, wraps ? begin : std::max<std::int64_t>(begin, 0),
            wraps ? end : std::min(end, extent));
    return box;
  };
  const Shape taps{2 * weights.radius + 1};
  const std::int64_t bytes = size_of(taps, array.dtype());
  const auto kernel = [=](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
    const Block table{chunk.scratch<std::byte>(bytes), out.dtype, Box::whole(taps)};
    weights.set(chunk, table);
    const auto run = [&]<class Real>(Real) {
      run_correlation(chunk,
                      Correlation<Real>(in[0].view<Real>(), out.view<Real>(), axis,
                                        table.view<Real>().data(), weights.radius, boundary));
    };
    out.dtype == DType::float32 ? run(float{}) : run(double{});
  };
  return map_blocks({array}, array.dtype(),
                    {.name = weights.name + " along axis " + std::to_string(axis),
                     .runs_on = compiled_for,
                     .boundary = boundary,
                     .input_box = input_box,
                     .scratch = [bytes](const Shape&) { return scratch_bytes<std::byte>(bytes); },
                     .signature = weights.signature},
                    kernel);
}

}  // namespace headrace::kernels
