#include "io_pool.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include <headrace/detail/host_memory.hpp>

namespace headrace::detail {

void StagingBuffer::wait() {
  if (const EventPtr last = std::exchange(upload, nullptr)) last->wait();
}

StagingBuffer& IoThread::next_buffer() {
  if (ring[turn].upload) turn = (turn + 1) % ring.size();
  ring[turn].wait();
  return ring[turn];
}

std::span<std::byte> IoThread::whole_ring() {
  std::ranges::for_each(ring, &StagingBuffer::wait);
  return staging_buffers;
}

IoPool::IoPool(const Resources& resources)
    : resources_(resources),
      staging_(resources.staging),
      memory_(allocate_pages(staging_.bytes())),
      touched_(staging_.threads) {
  for (int number = 0; number < staging_.threads; ++number) {
    threads_.emplace_back([this, number](const std::stop_token& stop) { serve(stop, number); });
  }
}

std::int64_t IoPool::pin_buffers() {
  touched_.wait();
  const std::int64_t ring_bytes = staging_.buffer_bytes * Staging::buffers_per_thread;
  for (int threads = staging_.threads; threads > 0; threads /= 2) {
    pinning_ = resources_.pin(memory_.get(), threads * ring_bytes);
    if (pinning_) return threads * ring_bytes;
  }
  return 0;
}

void IoPool::submit(Batch& batch) {
  if (batch.tasks == 0) return;
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(&batch);
  }
  work_arrived_.notify_one();
}

void IoPool::wait(Batch& batch) {
  std::unique_lock lock(mutex_);
  batch.all_finished.wait(lock, [&] { return batch.finished == batch.tasks; });
}

void IoPool::serve(const std::stop_token& stop, int number) {
  resources_served = &resources_;
  const Cores& node = staging_.nodes[number];
  run_on(node);

  std::byte* scratch = memory_.get() + staging_.buffers_bytes() + number * staging_.scratch_bytes();
  const std::size_t ring_bytes = staging_.buffer_bytes * Staging::buffers_per_thread;
  std::byte* ring = memory_.get() + number * ring_bytes;
  IoThread thread{number, {ring, ring_bytes}, {}, {scratch, scratch + staging_.scratch_bytes()}};
  for (int i = 0; i < Staging::buffers_per_thread; ++i)
    thread.ring[i].data = ring + i * staging_.buffer_bytes;
  // Pinning would fault the pages in too, but on one thread, and several times slower.
  if (staging_.pinned) std::memset(ring, 0, ring_bytes);
  touched_.count_down();

  const auto is_ready = [&](Batch* batch) {
    return !batch->key || std::cmp_less(busy_keys_.count(batch->key), batch->threads);
  };
  const auto is_elsewhere = [&](const Cores& cores) { return !cores.empty() && cores != node; };
  const auto rank = [&](Batch* batch) {
    return std::tuple(!is_ready(batch), !node.empty() && is_elsewhere(*batch->node),
                      batch->gives_way ? batch->started - batch->finished : 0);
  };
  const auto has_work = [&] { return std::ranges::any_of(queue_, is_ready); };

  std::unique_lock lock(mutex_);
  while (work_arrived_.wait(lock, stop, has_work)) {
    const auto entry = std::ranges::min_element(queue_, {}, rank);
    Batch& batch = **entry;
    const std::size_t task = batch.started++;
    if (batch.started == batch.tasks) queue_.erase(entry);
    const auto busy = busy_keys_.insert(batch.key);
    // Each thread wakes the next, so no more are woken than there are tasks to start.
    if (has_work()) work_arrived_.notify_one();

    lock.unlock();
    batch.run(task, thread);
    lock.lock();

    busy_keys_.erase(busy);
    if (++batch.finished == batch.tasks) batch.all_finished.notify_one();
  }
}

}  // namespace headrace::detail
