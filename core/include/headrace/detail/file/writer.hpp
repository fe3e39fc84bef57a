#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include <headrace/block.hpp>
#include <headrace/detail/file/descriptor.hpp>

namespace headrace::detail {

/// Fills one range of a file from any number of threads at once.
class Writer {
 public:
  /// How many write at a time. `pwrite` holds the file's lock, so the runs of many go through
  /// a mapping instead, although Linux zeroes its pages first.
  enum class Threads : std::uint8_t { few, many };

  /// Reserves the range, so that a full disk is found before the work. `file` outlives the writer.
  /// @throws IoError
  Writer(const Descriptor& file, std::int64_t offset, std::int64_t bytes,
         Threads threads = Threads::many);

  /// Stores a piece of the box `stored`, which fills the range in row-major order.
  void write(const ConstBlock& piece, const Box& stored) const;

  /// It maps only long runs, since other threads may be filling the same huge page.
  /// @param position counts from the start of the range.
  void write(std::int64_t position, std::span<const std::byte> bytes) const;

 private:
  void write(std::int64_t position, std::span<const std::byte> bytes,
             std::int64_t least_mapped_bytes) const;

  const Descriptor& file_;
  std::int64_t offset_;
  Mapping mapping_;  ///< It is null for few threads, or if no space can be reserved.
  std::int64_t most_dirty_bytes_ = 0;
  std::shared_ptr<void> counted_;  ///< While it lives, the range counts as one that is mapped.
};

}  // namespace headrace::detail
