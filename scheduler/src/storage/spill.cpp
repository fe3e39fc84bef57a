#include "spill.hpp"

#include <algorithm>

#include <headrace/detail/host_memory.hpp>
#include <headrace/detail/locate_errors.hpp>

#include "scratch_folder.hpp"

namespace headrace::detail {

Spill::Spill(const Resources& resources, std::int64_t memory_bytes)
    : resources_(resources),
      memory_bytes_(memory_bytes),
      memory_(memory_bytes > 0 ? allocate_pages(memory_bytes) : nullptr) {}

std::int64_t Spill::append(std::span<const std::byte> bytes) {
  std::unique_lock lock(mutex_);
  const std::int64_t offset = std::exchange(end_, end_ + std::ssize(bytes));
  const std::int64_t first = in_memory(offset, std::ssize(bytes));
  locate_errors<IoError>(
      [] {
        return std::string("it does not fit the host budget, and needs a scratch folder with room");
      },
      [&] {
        if (end_ > memory_bytes_ && !file_) file_ = create_nameless(resources_.scratch_folder());
        lock.unlock();
        if (first < std::ssize(bytes))
          file_.write(offset + first - memory_bytes_, bytes.subspan(first));
      });
  if (first > 0) std::ranges::copy(bytes.first(first), memory_.get() + offset);
  return offset;
}

void Spill::read(std::int64_t offset, std::span<std::byte> bytes) const {
  const std::int64_t first = in_memory(offset, std::ssize(bytes));
  if (first > 0) std::copy_n(memory_.get() + offset, first, bytes.begin());
  if (first < std::ssize(bytes)) file_.read(offset + first - memory_bytes_, bytes.subspan(first));
}

std::int64_t Spill::in_memory(std::int64_t offset, std::int64_t bytes) const {
  return std::clamp<std::int64_t>(memory_bytes_ - offset, 0, bytes);
}

}  // namespace headrace::detail
