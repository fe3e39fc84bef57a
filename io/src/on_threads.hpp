#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace headrace::io {

/// Calls `body(thread, i)` for each i below `count`, on up to so many threads. It is for work
/// outside a run's passes, when the run's own I/O threads are not at hand.
/// @throws what the lowest i that failed has thrown.
template <class Body>
void on_threads(int threads, std::int64_t count, const Body& body) {
  std::atomic<std::int64_t> next = 0;
  std::mutex mutex;
  std::int64_t failed = count;
  std::exception_ptr failure;
  const auto work = [&](int thread) {
    for (std::int64_t i = next++; i < count; i = next++) {
      try {
        body(thread, i);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (i < failed) std::tie(failed, failure) = std::pair(i, std::current_exception());
      }
    }
  };
  {
    std::vector<std::jthread> others;
    for (int thread = 1; thread < std::min<std::int64_t>(threads, count); ++thread)
      others.emplace_back(work, thread);
    work(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace headrace::io
