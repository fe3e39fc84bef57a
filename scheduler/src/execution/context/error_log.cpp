#include "error_log.hpp"

#include <headrace/detail/gpu_memory.hpp>
#include <headrace/detail/host_memory.hpp>

#include "failure.hpp"

namespace headrace::detail {

ErrorSlot ErrorSlotPool::take(const Executor& executor) {
  const std::scoped_lock lock(mutex_);
  if (free_.empty()) grow(executor.on_gpu());
  const auto [slot, clean] = free_.back();
  if (!clean) {
    slot.record->filled = false;
    if (executor.on_gpu()) {
      enqueue_zeros(executor.stream, slot.lock, sizeof *slot.lock);
    } else {
      *slot.lock = {};
    }
  }
  free_.pop_back();
  return slot;
}

void ErrorSlotPool::give_back(Entry entry) noexcept {
  const std::scoped_lock lock(mutex_);
  free_.push_back(entry);
}

void ErrorSlotPool::grow(bool on_gpu) {
  constexpr std::int64_t count = 256;
  constexpr std::int64_t lock_bytes = count * sizeof(ErrorLock);
  constexpr std::int64_t record_bytes = count * sizeof(ErrorRecord);
  free_.reserve(free_.capacity() + count);
  auto* locks = reinterpret_cast<ErrorLock*>(
      memory_.emplace_back(on_gpu ? device_.allocate(lock_bytes) : allocate_pages(lock_bytes))
          .get());
  auto* records = reinterpret_cast<ErrorRecord*>(
      memory_.emplace_back(on_gpu ? allocate_mapped(record_bytes) : allocate_pages(record_bytes))
          .get());
  for (std::int64_t i = 0; i < count; ++i) free_.push_back({{locks + i, records + i}, false});
}

ErrorLog::~ErrorLog() {
  for (const Reporter& reporter : reporters_) pool_.give_back(reporter.entry);
}

ErrorSlot ErrorLog::add(const Executor& executor, Handler handler) {
  // Room is made first, so that a slot is never lost.
  if (reporters_.size() == reporters_.capacity()) reporters_.reserve(2 * reporters_.size() + 1);
  const ErrorSlot slot = pool_.take(executor);
  reporters_.push_back({{slot, false}, std::move(handler), step_});
  return slot;
}

void ErrorLog::call_handlers() {
  for (Reporter& reporter : reporters_) {
    const ErrorRecord& record = *reporter.entry.slot.record;
    reporter.entry.clean = !record.filled;
    if (!record.filled) continue;
    locate_errors<KernelError>([&] { return *reporter.step; },
                               [&] { reporter.handler(record.bytes); });
  }
}

ErrorSlot take_error_slot(const Executor& executor, ErrorLog::Handler handler) {
  if (executor.errors == nullptr)
    throw UsageError("an ErrorReporter can be made only in a kernel that a Runtime calls");
  return executor.errors->add(executor, std::move(handler));
}

}  // namespace headrace::detail
