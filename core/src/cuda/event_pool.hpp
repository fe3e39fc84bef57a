#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <cuda_runtime_api.h>

namespace headrace::detail {

/// One device's timed events. Every slot's copy takes two, so they are reused rather than created
/// each time.
class EventPool : public std::enable_shared_from_this<EventPool> {
 public:
  /// Returns its event to the pool, which it keeps alive.
  using Lease = std::unique_ptr<CUevent_st, std::function<void(cudaEvent_t)>>;

  explicit EventPool(int ordinal) : ordinal_(ordinal) {}
  EventPool(const EventPool&) = delete;
  EventPool& operator=(const EventPool&) = delete;
  ~EventPool();

  /// An event recorded on `stream`, whose device must be current.
  Lease record(cudaStream_t stream);

 private:
  cudaEvent_t take();

  int ordinal_;
  std::mutex mutex_;
  std::vector<cudaEvent_t> idle_;
};

}  // namespace headrace::detail
