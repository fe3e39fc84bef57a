#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include <headrace/detail/file/writer.hpp>

namespace headrace::io {

/// Lets any number of threads write to a file whose final size is not known. It reserves the disk
/// ahead of them, so the file is too long afterwards and its owner must cut it.
class GrowingWriter {
 public:
  /// The file outlives the writer.
  explicit GrowingWriter(const detail::Descriptor& file)
      : file_(file), initial_bytes_(file.status().st_size) {}

  /// @throws IoError
  void write(std::int64_t offset, std::span<const std::byte> bytes);

  /// Lets go of the file's mapping, once no thread writes.
  void close() { range_.reset(); }

 private:
  struct Range {
    std::int64_t begin;
    std::int64_t end;
    detail::Writer writer;
  };

  std::shared_ptr<const Range> range_for(std::int64_t begin, std::int64_t end);

  const detail::Descriptor& file_;
  std::int64_t initial_bytes_;
  std::mutex mutex_;
  std::shared_ptr<const Range> range_;  ///< Threads share it while a longer one takes its place.
};

}  // namespace headrace::io
