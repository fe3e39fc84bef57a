#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

#include <headrace/for_each.hpp>
#include <headrace/reduction.hpp>

namespace headrace::kernels {

inline constexpr int no_bin = -1;

struct ClearCount {
  HEADRACE_HD void operator()(std::int64_t bin) const { counts[bin] = 0; }

  std::int64_t* counts;
};

#ifdef __CUDACC__
inline constexpr int counting_threads = 256;
inline constexpr int max_shared_bins = 8192;

/// Few bins are counted in shared memory first. Threads of a warp that have the same bin add once,
/// since real data crowds into a few.
template <class BinOf>
__global__ void __launch_bounds__(counting_threads)
    count_kernel(const std::int64_t count, const int bins, const __grid_constant__ BinOf bin_of,
                 unsigned long long* counts) {
  extern __shared__ unsigned shared_counts[];
  const int shared_bins = bins <= max_shared_bins ? bins : 0;
  for (int bin = threadIdx.x; bin < shared_bins; bin += counting_threads) shared_counts[bin] = 0;
  __syncthreads();

  const auto add = [&](int bin) {
    if (__all_sync(~0U, bin == no_bin)) return;
    const unsigned alike = __match_any_sync(~0U, bin);
    if (bin == no_bin || __ffs(alike) - 1 != threadIdx.x % 32) return;
    if (shared_bins > 0) {
      atomicAdd(&shared_counts[bin], __popc(alike));
    } else {
      atomicAdd(&counts[bin], __popc(alike));
    }
  };

  // Whole warps take every turn, as matching needs. A turn has several loads in flight.
  constexpr int loads = 4;
  constexpr int tile = loads * counting_threads;
  for (std::int64_t first = std::int64_t{blockIdx.x} * tile; first < count;
       first += std::int64_t{gridDim.x} * tile) {
    int found[loads];
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const std::int64_t element = first + i * counting_threads + threadIdx.x;
      const int bin = bin_of(element < count ? element : count - 1);
      found[i] = element < count ? bin : no_bin;
    }
#pragma unroll
    for (const int bin : found) add(bin);
  }

  __syncthreads();
  for (int bin = threadIdx.x; bin < shared_bins; bin += counting_threads) {
    if (shared_counts[bin] > 0) atomicAdd(&counts[bin], shared_counts[bin]);
  }
}
#endif

/// Sets each of `counts` to the number of i in [0, count) for which `bin_of(i)` is that bin.
template <class BinOf>
void count_into(Chunk& chunk, std::int64_t count, int bins, const BinOf& bin_of,
                std::int64_t* counts) {
  for_each(chunk, bins, ClearCount{counts});
#ifdef __CUDACC__
  if (chunk.on_gpu()) {
    const auto blocks =
        static_cast<unsigned>(std::clamp<std::int64_t>(count / (16 * counting_threads), 1, 1024));
    const std::size_t shared_bytes = bins <= max_shared_bins ? bins * sizeof(unsigned) : 0;
    count_kernel<<<blocks, counting_threads, shared_bytes, chunk.stream()>>>(
        count, bins, bin_of, reinterpret_cast<unsigned long long*>(counts));
    return;
  }
#endif
  std::mutex mutex;
  chunk.parallel_for(count, std::max<std::int64_t>(16L * bins, 1 << 16),
                     [&](std::int64_t i, std::int64_t end) {
                       const BinOf local = bin_of;
                       // The first counts what belongs in no bin, which saves a branch.
                       std::vector<std::int64_t> own(bins + 1);
                       for (; i < end; ++i) ++own[local(i) + 1];
                       const std::scoped_lock lock(mutex);
                       std::transform(own.begin() + 1, own.end(), counts, counts, std::plus{});
                     });
}

/// Adds up what `kernel(Chunk&, const ConstBlock&, std::int64_t* counts)` gives for each chunk.
template <class Kernel>
Reduction<std::vector<std::int64_t>> counts_of(const std::string& name, const AnyArray& array,
                                               int bins, const Kernel& kernel,
                                               const std::string& signature = {}) {
  return reduce_chunks(array, bins, std::int64_t{0},
                       {.name = name, .runs_on = compiled_for, .signature = signature}, kernel,
                       std::plus{});
}

}  // namespace headrace::kernels
