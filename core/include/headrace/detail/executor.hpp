#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>

#include <headrace/portable.hpp>

namespace headrace::toolkit {

/// The fewest elements that are worth waking a CPU thread for.
inline constexpr std::int64_t element_grain = 1 << 15;

}  // namespace headrace::toolkit

namespace headrace::detail {

class ErrorLog;

/// Where a kernel runs: on a GPU's stream, or, without one, on a team of CPU threads.
struct Executor {
  CudaStream stream = nullptr;
  int gpu = -1;  ///< The ordinal of the stream's GPU.
  int threads = 1;
  std::stop_token stop{};      ///< Ends the CPU's loops early.
  ErrorLog* errors = nullptr;  ///< Collects the launch's ErrorReporters.

  [[nodiscard]] bool on_gpu() const { return stream != nullptr; }
};

/// Calls `body(begin, end)` on ranges that tile [0, count). A thread is woken only for at least
/// `grain` items. If bodies throw, one of the exceptions is rethrown.
/// @throws Cancelled if the executor is told to stop.
void parallel_for(const Executor& executor, std::int64_t count, std::int64_t grain,
                  const std::function<void(std::int64_t, std::int64_t)>& body);

/// @throws DeviceError if this thread's last launch on a GPU was refused.
void check_launch(const Executor& executor);

}  // namespace headrace::detail
