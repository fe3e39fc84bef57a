#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include <headrace/detail/device.hpp>

#include "meter.hpp"

namespace headrace::detail {

/// A runtime's memory on one device. Any thread may call it, and its blocks keep it alive.
///
/// A loop of jobs on arrays that persist frees and allocates the same sizes again and again, which
/// takes a GPU milliseconds. During such a loop, freed blocks therefore wait to be used again. They
/// stay within the budget and within twice what is in use, and go with the last block in use.
class DeviceMemory : public std::enable_shared_from_this<DeviceMemory> {
 public:
  explicit DeviceMemory(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  /// The meter counts the block until it is destroyed, after which no stream may use it.
  Allocation allocate(std::int64_t bytes);

  /// Counts memory that others allocate, and makes room for it.
  [[nodiscard]] Meter::Charge set_aside(std::int64_t bytes);

  /// Has freed blocks wait within this budget. With none, they are freed, and so are those that
  /// wait.
  void recycle_within(std::optional<std::int64_t> budget) noexcept;

  /// Returns what the runtime holds, plus its part of what is free.
  /// @param sharers is the number of devices and ranks that take from the same memory.
  [[nodiscard]] std::int64_t capacity(std::int64_t sharers);

  [[nodiscard]] Meter& meter() const { return *meter_; }

 private:
  struct Entry {
    Allocation memory;
    std::int64_t bytes;
    Meter::Charge charge{};
  };

  using Entries = std::list<Entry>;

  void release(Entries::iterator entry) noexcept;
  void free_waiting_beyond(std::int64_t bytes) noexcept;
  void make_room_for(std::int64_t bytes) noexcept;

  std::shared_ptr<Device> device_;
  std::shared_ptr<Meter> meter_ = std::make_shared<Meter>();
  std::mutex mutex_;
  Entries used_;
  Entries waiting_;  ///< The oldest comes first.
  std::optional<std::int64_t> budget_;

  struct Measurement {
    std::int64_t sharers = 0;
    std::int64_t capacity = 0;
    Clock::time_point time;
  } measured_;
};

}  // namespace headrace::detail
