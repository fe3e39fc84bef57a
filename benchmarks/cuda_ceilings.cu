// What GPU 0 copies, over its link and within its memory, when nothing else is done.

#include <cstring>
#include <stdexcept>

#include <benchmark/benchmark.h>
#include <cuda_runtime.h>

namespace {

constexpr std::size_t copy_bytes = std::size_t{1} << 30;
constexpr int copies = 8;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// A stream, and the memory that it copies.
class Copier {
 public:
  Copier() {
    check(cudaMallocHost(&host_, copy_bytes));
    check(cudaMalloc(&device_, 2 * copy_bytes));
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    std::memset(host_, 1, copy_bytes);
  }
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;
  ~Copier() {
    cudaStreamDestroy(stream_);
    cudaFree(device_);
    cudaFreeHost(host_);
  }

  void copy(cudaMemcpyKind kind) const {
    void* to = kind == cudaMemcpyDeviceToHost ? host_ : static_cast<char*>(device_) + copy_bytes;
    const void* from = kind == cudaMemcpyHostToDevice ? host_ : device_;
    check(cudaMemcpyAsync(to, from, copy_bytes, kind, stream_));
  }

 private:
  void* host_ = nullptr;
  void* device_ = nullptr;
  cudaStream_t stream_ = nullptr;
};

void ceiling(benchmark::State& state, cudaMemcpyKind kind, bool both_ways) {
  if (int gpus = 0; cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    return state.SkipWithError("there is no GPU");
  }
  static const Copier first;
  static const Copier second;
  for ([[maybe_unused]] auto run : state) {
    for (int i = 0; i < copies; ++i) {
      first.copy(kind);
      if (both_ways) second.copy(cudaMemcpyDeviceToHost);
    }
    check(cudaDeviceSynchronize());
  }
  state.SetBytesProcessed(copies * copy_bytes);
}

BENCHMARK_CAPTURE(ceiling, upload, cudaMemcpyHostToDevice, false)->Iterations(1)->UseRealTime();
BENCHMARK_CAPTURE(ceiling, both_ways, cudaMemcpyHostToDevice, true)->Iterations(1)->UseRealTime();
BENCHMARK_CAPTURE(ceiling, on_device, cudaMemcpyDeviceToDevice, false)
    ->Iterations(1)
    ->UseRealTime();

}  // namespace
