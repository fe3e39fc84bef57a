#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/error.hpp>

#include "hdf5/library.hpp"

namespace headrace::hdf5 {

/// A driver through which libhdf5 uses a file that is open already, and need have no name.
///
/// libhdf5 crashes at exit if it once failed to close a file, so it is told that every write went
/// well. The first failure waits here, and nothing is written after it.
class FileDriver {
 public:
  /// The Lock is held for all uses of it. It outlives what is opened through it.
  explicit FileDriver(detail::DescriptorView file);
  FileDriver(const FileDriver&) = delete;
  FileDriver& operator=(const FileDriver&) = delete;

  /// Properties with which any name opens the file.
  [[nodiscard]] Handle access();

  /// @throws IoError, the first that there has been.
  void require_no_failure() const {
    if (failure_) throw IoError(*failure_);
  }

  /// Whether libhdf5 has yet to let go of the file.
  [[nodiscard]] bool is_open() const { return open_ != nullptr; }

  /// Takes room on the disk for libhdf5 to add so much to the open file.
  /// @throws IoError, which is no failure of the file.
  void reserve(std::int64_t bytes);

  /// Runs a call of libhdf5 that stores these bytes as they are, but does not write them.
  /// @return where they belong, or nothing if libhdf5 has written a copy of them after all.
  std::optional<std::int64_t> divert(std::span<const std::byte> bytes,
                                     const std::function<void()>& call);

  /// From now on, what cannot be written after a failure waits in memory.
  void defer_failed_writes() { defers_ = true; }

  /// Writes what has waited, once the file is closed. The failure is then forgotten.
  /// @throws IoError
  void retry();

 private:
  struct Driver;

  struct Write {
    std::int64_t offset;
    std::vector<std::byte> bytes;
  };

  detail::DescriptorView file_;
  Handle driver_;
  Driver* open_ = nullptr;
  std::span<const std::byte> diverted_;
  std::optional<std::int64_t> diverted_to_;
  bool defers_ = false;
  std::vector<Write> deferred_;
  std::int64_t final_size_ = 0;
  /// It is text, since each thread would add its own place to an exception.
  std::optional<std::string> failure_;
};

}  // namespace headrace::hdf5
