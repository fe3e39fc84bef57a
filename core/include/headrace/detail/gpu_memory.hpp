#pragma once

#include <cstdint>

#include <headrace/detail/device.hpp>

namespace headrace::detail {

/// Host memory that kernels use at its own address. The calling thread must have a current GPU.
/// @throws DeviceError
Allocation allocate_mapped(std::int64_t bytes);

/// Enqueues the clearing of some of a GPU's memory.
/// @throws DeviceError
void enqueue_zeros(CudaStream stream, void* data, std::int64_t bytes);

/// Returns the ordinal of the GPU whose memory, or managed memory, holds an address.
/// @throws UsageError if there is none.
int gpu_that_holds(const void* address);

/// Waits for all work on a GPU, on every stream.
/// @throws DeviceError
void finish_work_on(int gpu);

/// Is `copy_box` between the host and that GPU, for any thread. It returns once the copy has ended.
/// @throws DeviceError
void copy_box_with(int gpu, const Block& to, const ConstBlock& from, const Box& part);

}  // namespace headrace::detail
