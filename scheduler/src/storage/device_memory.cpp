#include "device_memory.hpp"

#include <algorithm>

#include <headrace/units.hpp>

namespace headrace::detail {
namespace {

/// So much may wait beside arrays that are small, whose jobs need a workspace all the same.
constexpr std::int64_t modest_bytes = 64 * MiB;

/// A search of more blocks would take longer than a small job.
constexpr std::size_t most_waiting = 64;

/// Asking a GPU what it has free takes longer than a small job, so a loop of those asks only so
/// often.
constexpr std::chrono::milliseconds measuring_interval{100};

template <class Entries>
std::int64_t bytes_in(const Entries& entries) {
  std::int64_t bytes = 0;
  for (const auto& entry : entries) bytes += entry.bytes;
  return bytes;
}

}  // namespace

Allocation DeviceMemory::allocate(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  Entries taken;
  if (const auto found = std::ranges::find(waiting_, bytes, &Entry::bytes);
      found != waiting_.end()) {
    taken.splice(taken.end(), waiting_, found);
  } else {
    make_room_for(bytes);
    taken.push_back({device_->allocate(bytes), bytes});
  }
  // All that may throw comes before the block counts as used.
  const auto entry = taken.begin();
  entry->charge = meter_->charge(bytes);
  Allocation::deleter_type deleter = [self = shared_from_this(), entry](std::byte*) {
    self->release(entry);
  };
  used_.splice(used_.end(), taken);
  return {entry->memory.get(), std::move(deleter)};
}

Meter::Charge DeviceMemory::set_aside(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  make_room_for(bytes);
  return meter_->charge(bytes);
}

void DeviceMemory::recycle_within(std::optional<std::int64_t> budget) noexcept {
  const std::scoped_lock lock(mutex_);
  budget_ = budget;
  make_room_for(0);
}

std::int64_t DeviceMemory::capacity(std::int64_t sharers) {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (!budget_ || used_.empty() || sharers != measured_.sharers ||
      now - measured_.time > measuring_interval)
    measured_ = {sharers,
                 device_->available_memory() / sharers + meter_->held() + bytes_in(waiting_), now};
  return measured_.capacity;
}

void DeviceMemory::release(Entries::iterator entry) noexcept {
  const std::scoped_lock lock(mutex_);
  entry->charge.reset();
  waiting_.splice(waiting_.end(), used_, entry);
  free_waiting_beyond(budget_ && !used_.empty() ? std::max(2 * meter_->held(), modest_bytes) : 0);
}

void DeviceMemory::free_waiting_beyond(std::int64_t bytes) noexcept {
  while (!waiting_.empty() && (waiting_.size() > most_waiting || bytes_in(waiting_) > bytes))
    waiting_.pop_front();
}

void DeviceMemory::make_room_for(std::int64_t bytes) noexcept {
  free_waiting_beyond(budget_ ? *budget_ - meter_->held() - bytes : 0);
}

}  // namespace headrace::detail
