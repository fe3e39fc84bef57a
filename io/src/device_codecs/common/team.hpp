#pragma once

// The codecs that run on a device are written for a team, which is a block of threads that works in
// phases with a barrier after each. On a GPU the threads are real. On the CPU one thread plays them
// all, so that tests, sanitizers and the fuzzer run the very code that a GPU does.
//
// Code between the phases runs on every thread alike. It learns what a phase found only from that
// phase's result, since the next phase may already be changing the shared memory.

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include <headrace/detail/executor.hpp>

namespace headrace::device_codecs {

template <int Size>
class Team {
 public:
  static constexpr int size = Size;

  /// A value that each thread keeps from phase to phase. On a GPU it lies in registers.
  template <class T>
  class Local {
   public:
    HEADRACE_HD T& operator[](int thread) { return values_[thread % count]; }

   private:
#ifdef __CUDA_ARCH__
    static constexpr int count = 1;
#else
    static constexpr int count = Size;
#endif
    T values_[count];
  };

  /// Calls `body(thread)` for each thread.
  template <class Body>
  HEADRACE_HD void each(const Body& body) {
#ifdef __CUDA_ARCH__
    body(static_cast<int>(threadIdx.x));
    __syncthreads();
#else
    // The order alternates, so that a test fails if a phase depends on it.
    backwards_ = !backwards_;
    for (int turn = 0; turn < Size; ++turn) body(backwards_ ? Size - 1 - turn : turn);
#endif
  }

  /// Calls `body(i)` for each `i` below `count`. Neighbouring threads take neighbouring ones.
  template <class Body>
  HEADRACE_HD void for_each(int count, const Body& body) {
    each([&](int thread) {
      for (int i = thread; i < count; i += Size) body(i);
    });
  }

  /// Calls `body(thread)` for each thread, and returns whether any call returned true.
  template <class Body>
  HEADRACE_HD bool any(const Body& body) {
#ifdef __CUDA_ARCH__
    return __syncthreads_or(body(static_cast<int>(threadIdx.x))) != 0;
#else
    bool found = false;
    each([&](int thread) { found = body(thread) || found; });
    return found;
#endif
  }

  /// Calls `body(thread)` for each thread, and returns the least of the results.
  template <class Body>
  HEADRACE_HD int least(const Body& body) {
    int found = INT_MAX;
#ifdef __CUDA_ARCH__
    __shared__ int of_warps[warps];
    found = least_in_warp(body(static_cast<int>(threadIdx.x)));
    if constexpr (warps > 1) {
      if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = found;
      __syncthreads();
      found = least_in_warp(of_warps[threadIdx.x % warps]);
    }
    __syncthreads();
#else
    each([&](int thread) { found = std::min(found, body(thread)); });
#endif
    return found;
  }

  /// Calls `body()` on one thread, and returns its result to all.
  template <class Body>
  HEADRACE_HD auto on(int thread, const Body& body) {
#ifdef __CUDA_ARCH__
    using Result = decltype(body());
    __shared__ alignas(Result) unsigned char result[sizeof(Result)];
    if (static_cast<int>(threadIdx.x) == thread) *reinterpret_cast<Result*>(result) = body();
    __syncthreads();
    const Result copy = *reinterpret_cast<const Result*>(result);
    __syncthreads();
    return copy;
#else
    static_cast<void>(thread);
    return body();
#endif
  }

  /// Calls `body(thread)` for each thread, and returns the sum of the results. `before` gets the
  /// sum over the earlier threads.
  template <class T, class Body>
  HEADRACE_HD T scan(Local<T>& before, const Body& body) {
    T total = 0;
#ifdef __CUDA_ARCH__
    __shared__ T of_warps[warps];
    const int thread = static_cast<int>(threadIdx.x);
    const T own = body(thread);
    const T through = scan_in_warp(own);
    if (thread % 32 == 31) of_warps[thread / 32] = through;
    __syncthreads();
    const T through_warp = scan_in_warp(thread % 32 < warps ? of_warps[thread % 32] : 0);
    before[thread] =
        __shfl_sync(~0U, through_warp, thread / 32) - of_warps[thread / 32] + through - own;
    total = __shfl_sync(~0U, through_warp, 31);
    __syncthreads();
#else
    each([&](int thread) { before[thread] = body(thread); });
    for (int thread = 0; thread < Size; ++thread) total += std::exchange(before[thread], total);
#endif
    return total;
  }

  template <class Body>
  HEADRACE_HD auto sum(const Body& body) {
    Local<decltype(body(0))> unused;
    return scan(unused, body);
  }

 private:
#ifdef __CUDA_ARCH__
  static constexpr int warps = Size / 32;

  static __device__ int least_in_warp(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(~0U, value);
#else
    for (int step = 16; step > 0; step /= 2) value = min(value, __shfl_xor_sync(~0U, value, step));
    return value;
#endif
  }

  template <class T>
  static __device__ T scan_in_warp(T value) {
    HEADRACE_UNROLL
    for (unsigned step = 1; step < 32; step *= 2) {
      const T earlier = __shfl_up_sync(~0U, value, step);
      if (threadIdx.x % 32 >= step) value += earlier;
    }
    return value;
  }
#endif

  bool backwards_ = false;
};

// Threads of one phase may apply these to the same word. None returns the old value, which would
// depend on their order.

HEADRACE_HD inline void atomic_add(std::uint32_t& word, std::uint32_t value) {
#ifdef __CUDA_ARCH__
  atomicAdd(&word, value);
#else
  word += value;
#endif
}

HEADRACE_HD inline void atomic_or(std::uint32_t& word, std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  atomicOr(&word, bits);
#else
  word |= bits;
#endif
}

HEADRACE_HD inline void atomic_max(std::uint32_t& word, std::uint32_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(&word, value);
#else
  word = std::max(word, value);
#endif
}

/// The shared memory of a kernel that needs none.
struct NoMemory {};

#ifdef __CUDACC__
/// It is what a multiprocessor holds at once, and ptxas rejects a bound that asks for more.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
inline constexpr int max_resident_teams = 32;
#else
inline constexpr int max_resident_teams = 16;
#endif

template <class Kernel>
__global__ void __launch_bounds__(Kernel::Threads::size,
                                  std::min(Kernel::teams_per_multiprocessor, max_resident_teams))
    run_team(const __grid_constant__ Kernel kernel) {
  extern __shared__ uint4 memory[];
  typename Kernel::Threads team;
  kernel(team, *reinterpret_cast<typename Kernel::Memory*>(memory), blockIdx.x, blockIdx.y);
}
#endif

inline namespace HEADRACE_COMPILER {

/// Has a team call `kernel(team, memory, column, row)` for each place in a grid. The kernel names
/// its `Threads`, its shared `Memory`, and the `teams_per_multiprocessor` that its registers must
/// allow. Without a stream the calling thread does it all. With no rows, CUDA only loads the
/// kernel.
template <class Kernel>
void launch_teams([[maybe_unused]] CudaStream stream, int columns, int rows, const Kernel& kernel) {
  using Memory = Kernel::Memory;
  static_assert(sizeof(Memory) <= 63 << 10, "the oldest cards give a block 64 KiB in all");
  if (columns == 0) return;
#ifdef __CUDACC__
  if (stream) {
    cudaFuncSetAttribute(run_team<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                         sizeof(Memory));
    if (rows > 0)
      run_team<<<dim3(columns, rows), Kernel::Threads::size, sizeof(Memory), stream>>>(kernel);
    return detail::check_launch({.stream = stream});
  }
#endif
  const auto memory = std::make_unique_for_overwrite<Memory>();
  // A GPU's shared memory begins with arbitrary bytes, so a kernel must not count on zeros.
  std::memset(static_cast<void*>(memory.get()), 0xa5, sizeof(Memory));
  typename Kernel::Threads team;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) kernel(team, *memory, column, row);
  }
}

}  // namespace HEADRACE_COMPILER
}  // namespace headrace::device_codecs
