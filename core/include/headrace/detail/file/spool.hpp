#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/sink.hpp>

namespace headrace::detail {

/// Numbered records that a sink keeps for a later run. The file only grows, so its length is all
/// that a checkpoint needs. Failures are thrown as IoError.
class Spool {
 public:
  using Visit = std::function<void(std::int64_t number, std::span<const std::byte> bytes)>;

  /// Lies in the delivery's folder, and holds what its checkpoint covers.
  explicit Spool(const Delivery& delivery);

  /// Any number of threads may call these two.
  void append(std::int64_t number, std::span<const std::byte> bytes);
  std::string checkpoint(const std::stop_token& stop);

  /// Visits each number once, in rising order.
  /// @param numbers is above all of them. @param most_bytes is the longest that a record may be.
  void replay(std::int64_t numbers, std::int64_t most_bytes, const Visit& visit) const;

 private:
  Descriptor file_;
  std::stop_token stop_;
  std::mutex mutex_;
  std::int64_t length_ = 0;
};

}  // namespace headrace::detail
