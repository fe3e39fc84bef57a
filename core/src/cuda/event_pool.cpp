#include "event_pool.hpp"

#include "check.hpp"
#include "on_gpu.hpp"

namespace headrace::detail {

EventPool::~EventPool() {
  if (idle_.empty()) return;
  call_on_gpu(ordinal_, [&] {
    for (cudaEvent_t event : idle_) cudaEventDestroy(event);
    return cudaSuccess;
  });
}

EventPool::Lease EventPool::record(cudaStream_t stream) {
  Lease lease(take(), [pool = shared_from_this()](cudaEvent_t event) {
    const std::scoped_lock lock(pool->mutex_);
    pool->idle_.push_back(event);
  });
  check(cudaEventRecord(lease.get(), stream), "record an event");
  return lease;
}

cudaEvent_t EventPool::take() {
  cudaEvent_t event = nullptr;
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    check(cudaEventCreate(&event), "create an event");
  } else {
    event = idle_.back();
    idle_.pop_back();
  }
  return event;
}

}  // namespace headrace::detail
