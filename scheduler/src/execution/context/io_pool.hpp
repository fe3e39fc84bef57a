#pragma once

#include <array>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <latch>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <thread>
#include <vector>

#include <headrace/detail/device.hpp>
#include <headrace/detail/pinning.hpp>

#include "storage/resources.hpp"

namespace headrace::detail {

/// A host buffer through which bytes cross the link.
struct StagingBuffer {
  /// Waits until the staging buffer is free.
  void wait();

  std::byte* data = nullptr;
  EventPtr upload;  ///< The last copy out of it, which may still be running.
};

/// What one I/O thread owns. It fills one staging buffer while the device empties the other.
struct IoThread {
  /// A staging buffer, once it is free. After a download that is the same one again, which is in
  /// the cache.
  StagingBuffer& next_buffer();

  /// Waits until all staging buffers are free, and returns them as one.
  std::span<std::byte> whole_ring();

  int number;
  std::span<std::byte> staging_buffers;
  std::array<StagingBuffer, Staging::buffers_per_thread> ring;
  std::span<std::byte> scratch;
  std::size_t turn = 0;
};

/// The threads that read and write for all devices, oldest batch first.
class IoPool {
 public:
  /// Work that any number of threads share, a task each.
  struct Batch {
    std::size_t tasks = 0;
    /// No more than `threads` work on the batches of one key at a time, unless it is null.
    const void* key = nullptr;
    int threads = 0;
    std::function<void(std::size_t task, IoThread&)> run;  ///< Must not throw.
    /// The NUMA node of its device. A thread takes what is for its own node before anything else.
    const Cores* node = nullptr;
    /// Whether later batches go first while they have fewer threads, since its own hinder each
    /// other.
    bool gives_way = false;

    std::size_t started = 0;
    std::size_t finished = 0;
    std::condition_variable all_finished{};
  };

  /// The resources must outlive it.
  explicit IoPool(const Resources& resources);

  [[nodiscard]] const Staging& staging() const { return staging_; }

  /// Pins the staging buffers of as many threads as the system allows. The others' stay pageable.
  /// @return the bytes that it pinned.
  std::int64_t pin_buffers();

  /// The batch must live until `wait` has returned for it.
  void submit(Batch& batch);
  void wait(Batch& batch);

 private:
  void serve(const std::stop_token& stop, int number);

  const Resources& resources_;
  const Staging& staging_;
  Allocation memory_;
  Pinning pinning_;
  std::latch touched_;

  std::mutex mutex_;
  std::condition_variable_any work_arrived_;
  std::list<Batch*> queue_;               ///< Those with tasks that have not started.
  std::multiset<const void*> busy_keys_;  ///< The keys of the tasks that are running.
  std::vector<std::jthread> threads_;
};

}  // namespace headrace::detail
