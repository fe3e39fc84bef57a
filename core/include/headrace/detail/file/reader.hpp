#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/toolkit/runs.hpp>

namespace headrace::detail {

/// Reads runs of bytes from a file, on any number of threads at once. Long runs are copied from a
/// mapping if they are in the page cache, and otherwise bypass it, which evicts nothing.
class Reader {
 public:
  /// Whether the file is open for long enough to repay a mapping and a second descriptor.
  enum class Use : std::uint8_t { lasting, brief };

  /// The descriptor stays open while the reader lives.
  explicit Reader(int descriptor, Use use = Use::lasting);

  /// @param offset where the first run lies in the file. @param scratch as a Source is given it.
  void read(const Runs& runs, std::byte* to, std::int64_t offset,
            std::span<std::byte> scratch) const;

  /// Returns where in `scratch` the range has been put. That is two pages longer than the range.
  [[nodiscard]] const std::byte* fetch(std::int64_t offset, std::int64_t bytes,
                                       std::span<std::byte> scratch) const;

 private:
  enum class Way : std::uint8_t { plain, mapped, direct };

  [[nodiscard]] Way way_to(std::int64_t offset, std::int64_t bytes) const;
  [[nodiscard]] bool is_cached(std::int64_t offset, std::int64_t bytes) const;

  DescriptorView cached_;
  Descriptor direct_;  ///< None where the file system has no direct reads.
  std::int64_t size_ = 0;
  Mapping pages_;
  bool mincore_tells_ = false;  ///< Whether `mincore` answers truly for this file.
};

/// While it lives, what its thread reads of files up to some size stays in the page cache, as it is
/// stored. It reaches every Reader behind a source, whatever the format.
class KeepInCache {
 public:
  explicit KeepInCache(std::int64_t file_bytes);
  KeepInCache(const KeepInCache&) = delete;
  KeepInCache& operator=(const KeepInCache&) = delete;
  ~KeepInCache();
};

}  // namespace headrace::detail
