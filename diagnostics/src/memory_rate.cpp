#include "memory_rate.hpp"

#include <algorithm>
#include <cstring>

#include <headrace/detail/executor.hpp>
#include <headrace/detail/host_memory.hpp>

namespace headrace::detail {

double measure_memory_rate(int threads) {
  // Together the buffers must be several times as large as the last cache.
  const std::int64_t all_bytes =
      std::min({std::max(256 * MiB, 32 * MiB * threads), 2 * GiB, available_host_memory() / 8});
  const std::int64_t bytes = round_up(all_bytes / threads / 2, page_bytes);
  const Allocation memory = allocate_pages(2 * bytes * threads);
  const auto seconds_on_each = [&](const std::function<void(std::byte*)>& work) {
    const auto begin = Clock::now();
    parallel_for({.threads = threads}, threads, 1, [&](std::int64_t first, std::int64_t end) {
      for (auto part = first; part < end; ++part) work(memory.get() + 2 * bytes * part);
    });
    return std::chrono::duration<double>(Clock::now() - begin).count();
  };
  seconds_on_each([&](std::byte* part) { std::memset(part, 1, 2 * bytes); });
  const auto copy = [&](std::byte* part) { std::memcpy(part, part + bytes, bytes); };
  const double shortest =
      std::min({seconds_on_each(copy), seconds_on_each(copy), seconds_on_each(copy)});
  return static_cast<double>(2 * bytes * threads) / shortest;
}

}  // namespace headrace::detail
