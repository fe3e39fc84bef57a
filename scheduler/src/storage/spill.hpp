#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include <headrace/detail/file/descriptor.hpp>

#include "resources.hpp"

namespace headrace::detail {

/// Bytes that are added to without a known end. The first lie in host memory, and the rest in a
/// scratch file. Any thread may append, and read what an `append` that has returned has put there.
class Spill {
 public:
  /// The resources must outlive it.
  Spill(const Resources& resources, std::int64_t memory_bytes);

  /// @return where the bytes begin.
  /// @throws IoError
  std::int64_t append(std::span<const std::byte> bytes);

  void read(std::int64_t offset, std::span<std::byte> bytes) const;

 private:
  /// Says how many of some bytes lie in memory.
  [[nodiscard]] std::int64_t in_memory(std::int64_t offset, std::int64_t bytes) const;

  const Resources& resources_;
  std::int64_t memory_bytes_;
  Allocation memory_;
  std::mutex mutex_;
  std::int64_t end_ = 0;
  Descriptor file_;
};

}  // namespace headrace::detail
