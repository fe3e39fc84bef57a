#include <headrace/detail/gpu_memory.hpp>
#include <headrace/error.hpp>

#include "check.hpp"
#include "gpu_stream.hpp"
#include "on_gpu.hpp"

namespace headrace::detail {

Allocation allocate_mapped(std::int64_t bytes) {
  int gpu = 0;
  void* data = nullptr;
  check(cudaGetDevice(&gpu), "find the current GPU");
  check(cudaHostAlloc(&data, bytes, cudaHostAllocMapped | cudaHostAllocPortable),
        "allocate host memory that kernels can write");
  return {static_cast<std::byte*>(data),
          [gpu](std::byte* block) { call_on_gpu(gpu, [&] { return cudaFreeHost(block); }); }};
}

void enqueue_zeros(CudaStream stream, void* data, std::int64_t bytes) {
  check(cudaMemsetAsync(data, 0, bytes, stream), "clear the GPU's memory");
}

int gpu_that_holds(const void* address) {
  cudaPointerAttributes attributes{};
  if (succeeded(cudaPointerGetAttributes(&attributes, address)) &&
      (attributes.type == cudaMemoryTypeDevice || attributes.type == cudaMemoryTypeManaged))
    return attributes.device;
  throw UsageError(
      "that memory is no GPU's; give memory of the host to memory_source or memory_sink");
}

void finish_work_on(int gpu) {
  check(call_on_gpu(gpu, cudaDeviceSynchronize), "finish the GPU's work");
}

void copy_box_with(int gpu, const Block& to, const ConstBlock& from, const Box& part) {
  const auto copy = [&] {
    enqueue_runs(Runs::between(to.box.shape, from.box.shape, part.shape, to.dtype),
                 to.address_of(part.origin), from.address_of(part.origin), cudaStreamPerThread);
    return cudaStreamSynchronize(cudaStreamPerThread);
  };
  check(call_on_gpu(gpu, copy), "copy to or from the GPU");
}

}  // namespace headrace::detail
