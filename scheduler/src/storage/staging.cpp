#include "staging.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>

namespace headrace::detail {
namespace {

/// A copy of this size comes near the link's speed. Larger staging buffers would only pin more
/// memory. Ones small enough to stay in the processor's cache are faster on some hosts and slower
/// on others, and always slow the jobs that write. Pinning a file's own pages is far slower.
constexpr std::int64_t best_buffer_bytes = 4 * MiB;

/// Below this the cost of each copy outweighs the gain of another thread.
constexpr std::int64_t useful_buffer_bytes = 256 * KiB;

constexpr int max_threads = 1024;

}  // namespace

std::int64_t Staging::scratch_bytes() const { return buffer_bytes + 2 * page_bytes; }

Staging plan_staging(const RuntimeOptions& options, std::int64_t host_budget, int cores,
                     bool staged) {
  const int threads = options.threads.value_or(std::clamp(cores, 2, 32));
  if (threads < 1 || threads > max_threads) {
    throw UsageError(fmt::format("a run has 1 to {} I/O threads, not {}", max_threads, threads));
  }
  const std::int64_t pinned_budget = options.pinned_memory.value_or(host_budget);
  Staging staging{threads, best_buffer_bytes,
                  staged && pinned_budget >= Staging::buffers_per_thread * page_bytes,
                  std::max(cores, 1)};

  while (staging.bytes() > host_budget / 2 ||
         (staging.pinned && staging.buffers_bytes() > pinned_budget)) {
    if (staging.buffer_bytes <= useful_buffer_bytes && staging.threads > 1) {
      --staging.threads;
    } else if (staging.buffer_bytes > page_bytes) {
      staging.buffer_bytes /= 2;
    } else {
      throw BudgetError(fmt::format("{} of host memory is too little; any run needs {}",
                                    format_bytes(host_budget), format_bytes(2 * staging.bytes())));
    }
  }
  return staging;
}

}  // namespace headrace::detail
