#pragma once

#include <memory>

#include <headrace/detail/device.hpp>
#include <headrace/toolkit/runs.hpp>

#include "event_pool.hpp"

namespace headrace::detail {

/// Takes over a stream of the GPU that is current.
/// @param has_watchdog says whether the GPU ends launches that take seconds.
std::unique_ptr<Stream> adopt_gpu_stream(int ordinal, cudaStream_t stream,
                                         std::shared_ptr<EventPool> events, bool has_watchdog);

/// Issues as few copies as the engines allow. They step over two strided axes by themselves.
void enqueue_runs(const Runs& runs, std::byte* to, const std::byte* from, cudaStream_t stream);

}  // namespace headrace::detail
