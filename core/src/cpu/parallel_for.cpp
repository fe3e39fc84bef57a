#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>

#include <headrace/detail/executor.hpp>
#include <headrace/error.hpp>
#include <headrace/index.hpp>

namespace headrace::detail {

void parallel_for(const Executor& executor, std::int64_t count, std::int64_t grain,
                  const std::function<void(std::int64_t, std::int64_t)>& body) {
  // The I/O threads share these cores, so work is dealt in small parts to whoever is running.
  constexpr std::int64_t parts_per_thread = 128;
  const int threads = count / 2 < grain ? 1 : executor.threads;
  const std::int64_t part = std::max(grain, ceil_div(count, threads * parts_per_thread));
  // A request to stop is seen between stretches, which grow while they take no time to speak of.
  std::int64_t stretch = std::max<std::int64_t>(grain, 1);
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic) num_threads(threads) firstprivate(stretch)
  for (std::int64_t begin = 0; begin < count; begin += part) {
    try {
      const std::int64_t end = std::min(begin + part, count);
      for (std::int64_t at = begin; at < end && !executor.stop.stop_requested();) {
        const auto began = std::chrono::steady_clock::now();
        const std::int64_t from = std::exchange(at, std::min(at + stretch, end));
        body(from, at);
        if (std::chrono::steady_clock::now() - began < std::chrono::milliseconds(10))
          stretch = std::min(8 * stretch, part);
      }
    } catch (...) {
#pragma omp critical(headrace_parallel_for)
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  throw_if_stopped(executor.stop);
}

}  // namespace headrace::detail
