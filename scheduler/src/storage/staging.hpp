#pragma once

#include <cstdint>
#include <vector>

#include <headrace/detail/cores.hpp>
#include <headrace/options.hpp>

namespace headrace::detail {

/// The I/O threads and their host memory. Each has two staging buffers, and scratch for its
/// sources.
struct Staging {
  static constexpr int buffers_per_thread = 2;

  int threads;
  std::int64_t buffer_bytes;
  bool pinned;
  int cores;  ///< Those that this process may use.
  /// For each thread, the NUMA node of a device that it stays on, or no cores if any will do.
  std::vector<Cores> nodes{};

  [[nodiscard]] std::int64_t buffers_bytes() const {
    return buffer_bytes * threads * buffers_per_thread;
  }
  [[nodiscard]] std::int64_t scratch_bytes() const;
  [[nodiscard]] std::int64_t bytes() const { return buffers_bytes() + threads * scratch_bytes(); }
};

/// Staging takes at most half of the host budget, and leaves the rest to sources and sinks.
/// @throws BudgetError, UsageError for a number of threads out of range.
Staging plan_staging(const RuntimeOptions& options, std::int64_t host_budget, int cores,
                     bool staged);

}  // namespace headrace::detail
