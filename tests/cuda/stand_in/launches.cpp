// The runtime's calls for kernels, with those that nvcc's generated code makes. A kernel that is
// launched here is checked and takes time, but computes nothing.

#include "machine.hpp"

using namespace headrace::stand_in;

namespace {

struct LaunchShape {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): dim3 only lacks `noexcept`.
thread_local LaunchShape pushed_shape;

}  // namespace

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* /*func*/) {
  const auto lock = lock_machine();
  *attr = {};
  return noted(machine().cards[current_card()].pascal ? cudaErrorNoKernelImageForDevice
                                                      : cudaSuccess);
}

cudaError_t cudaFuncSetAttribute(const void* /*func*/, cudaFuncAttribute /*attr*/, int /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* numBlocks,
                                                                   const void* /*func*/,
                                                                   int /*blockSize*/,
                                                                   std::size_t /*dynamicSMemSize*/,
                                                                   unsigned /*flags*/) {
  *numBlocks = 1;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* /*func*/, dim3 gridDim, dim3 blockDim, void** /*args*/,
                             std::size_t /*sharedMem*/, cudaStream_t stream) {
  const auto lock = lock_machine();
  if (!begin_kernel(stream)) return last_error();
  const std::int64_t blocks = std::int64_t{gridDim.x} * gridDim.y * gridDim.z;
  require(blocks > 0 && blockDim.x * blockDim.y * blockDim.z <= 1024,
          "a launch has blocks, of up to 1024 threads");
  const auto time = blocks * machine().block_time.value_or(std::chrono::microseconds(0));
  stream->modelled_time += time;
  Card& card = machine().cards[stream->card];
  if (card.display && time > std::chrono::seconds(2)) card.fault = cudaErrorLaunchTimeout;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* func, void** args) {
  return cudaLaunchKernel(func, config->gridDim, config->blockDim, args, config->dynamicSmemBytes,
                          config->stream);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the names are nvcc's.
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes,
                                     cudaStream_t stream) {
  pushed_shape = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes,
                                       cudaStream_t* stream) {
  *grid = pushed_shape.grid;
  *block = pushed_shape.block;
  *shared_bytes = pushed_shape.shared_bytes;
  *stream = pushed_shape.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               std::size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

// The GPU's code is never loaded, so these ignore their arguments.
void** __cudaRegisterFatBinary() { return nullptr; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterFunction() {}
void __cudaRegisterVar() {}
}
// NOLINTEND(bugprone-reserved-identifier)
