#pragma once

#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

namespace headrace::detail {

/// Which chunks of a pass need not run, since their sinks have them. Any thread may use it.
class Ledger {
 public:
  /// Each is a first chunk, and the one after the last.
  using Ranges = std::vector<std::pair<std::int64_t, std::int64_t>>;

  explicit Ledger(std::int64_t chunks) : done_(chunks) {}

  void enter(std::int64_t chunk) {
    const std::scoped_lock lock(mutex_);
    done_[chunk] = true;
  }

  [[nodiscard]] std::vector<std::int64_t> left() const {
    const std::scoped_lock lock(mutex_);
    std::vector<std::int64_t> chunks;
    for (std::int64_t chunk = 0; chunk < std::ssize(done_); ++chunk) {
      if (!done_[chunk]) chunks.push_back(chunk);
    }
    return chunks;
  }

  [[nodiscard]] Ranges done() const {
    const std::scoped_lock lock(mutex_);
    Ranges ranges;
    for (std::int64_t chunk = 0; chunk < std::ssize(done_); ++chunk) {
      if (!done_[chunk]) continue;
      if (ranges.empty() || ranges.back().second != chunk) ranges.emplace_back(chunk, chunk);
      ++ranges.back().second;
    }
    return ranges;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<bool> done_;
};

}  // namespace headrace::detail
