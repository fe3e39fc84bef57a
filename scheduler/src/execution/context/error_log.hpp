#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <headrace/detail/device.hpp>
#include <headrace/error_reporter.hpp>

namespace headrace::detail {

/// The slots through which one device's kernels report. The first is allocated when a kernel first
/// asks for one, and all are reused. Any thread may call this.
class ErrorSlotPool {
 public:
  struct Entry {
    ErrorSlot slot;
    bool clean;  ///< Whether the slot is known to hold only zeros.
  };

  explicit ErrorSlotPool(Device& device) : device_(device) {}

  /// Gives a slot that is empty for the work that the executor is given next.
  ErrorSlot take(const Executor& executor);

  void give_back(Entry entry) noexcept;

 private:
  void grow(bool on_gpu);

  Device& device_;
  std::mutex mutex_;
  std::vector<Allocation> memory_;
  std::vector<Entry> free_;  ///< It has capacity for every slot, so giving one back cannot throw.
};

/// The ErrorReporters that the kernels of one launch have made.
class ErrorLog {
 public:
  using Handler = std::function<void(const std::byte*)>;

  explicit ErrorLog(ErrorSlotPool& pool) : pool_(pool) {}
  ErrorLog(const ErrorLog&) = delete;
  ErrorLog& operator=(const ErrorLog&) = delete;
  ~ErrorLog();

  /// Names the step whose kernel is called next. The name outlives the log.
  void begin_step(const std::string& name) { step_ = &name; }

  ErrorSlot add(const Executor& executor, Handler handler);

  /// Calls the handlers of the slots that were filled, in the order in which they were added. The
  /// launch must have ended.
  /// @throws what a handler does, with the name of its step.
  void call_handlers();

 private:
  struct Reporter {
    ErrorSlotPool::Entry entry;
    Handler handler;
    const std::string* step;
  };

  ErrorSlotPool& pool_;
  const std::string* step_ = nullptr;
  std::vector<Reporter> reporters_;
};

}  // namespace headrace::detail
