// What a build without the CUDA Toolkit has in place of this folder.

#include <headrace/detail/gpu_memory.hpp>
#include <headrace/detail/pinning.hpp>
#include <headrace/detail/profiler_range.hpp>
#include <headrace/error.hpp>

#include "backends.hpp"

namespace headrace::detail {

int gpu_count() { return 0; }

std::string why_no_gpu() { return "this program was built without the CUDA Toolkit"; }

bool gpu_driver_is_faulty() { return false; }

Devices open_gpu(int /*ordinal*/, int /*shares*/, bool /*implicit*/) {
  throw DeviceError(why_no_gpu());
}

Pinning pin(const void* /*data*/, std::int64_t /*bytes*/) { return nullptr; }

Allocation allocate_mapped(std::int64_t /*bytes*/) { throw DeviceError(why_no_gpu()); }

void enqueue_zeros(CudaStream /*stream*/, void* /*data*/, std::int64_t /*bytes*/) {
  throw DeviceError(why_no_gpu());
}

int gpu_that_holds(const void* /*address*/) { throw UsageError(why_no_gpu()); }

void finish_work_on(int /*gpu*/) { throw DeviceError(why_no_gpu()); }

void copy_box_with(int /*gpu*/, const Block& /*to*/, const ConstBlock& /*from*/,
                   const Box& /*part*/) {
  throw DeviceError(why_no_gpu());
}

void check_launch(const Executor& /*executor*/) {}

void ProfilerRange::push(const char* /*name*/) {}

void ProfilerRange::pop() {}

}  // namespace headrace::detail
