#include "gpu_stream.hpp"

#include <limits>
#include <optional>
#include <utility>

#include <headrace/detail/assembly.hpp>
#include <headrace/toolkit/runs.hpp>

#include "backends.hpp"
#include "check.hpp"
#include "on_gpu.hpp"
#include "peer_deadline.hpp"
#include "polling.hpp"
#include "short_launches.hpp"

namespace headrace::detail {
namespace {

/// One moment on both clocks, which places a GPU's events among the host's.
struct Epoch {
  int ordinal;
  EventPool::Lease on_gpu;
  Clock::time_point on_host;
};

/// Waiting selects the event's GPU, since a thread that has none would get a context on GPU 0.
class GpuEvent final : public Event {
 public:
  GpuEvent(std::shared_ptr<const Epoch> epoch, EventPool::Lease begin, EventPool::Lease end)
      : epoch_(std::move(epoch)), begin_(std::move(begin)), end_(std::move(end)) {}

  void set_peer_deadline(int peer, std::int64_t bytes) {
    deadline_ = set_deadline({epoch_->ordinal, peer, bytes, begin_.get(), end_.get()});
  }

  void wait() const noexcept override { succeeded(synchronise({})); }

  [[nodiscard]] Interval result() const override {
    check(synchronise(brief_wait), "finish the GPU's work");
    const auto begin = epoch_->on_host + elapsed(epoch_->on_gpu.get(), begin_.get());
    return {begin, begin + elapsed(begin_.get(), end_.get())};
  }

 private:
  [[nodiscard]] cudaError_t synchronise(Clock::duration eagerly) const {
    const cudaError_t status = cudaSetDevice(epoch_->ordinal);
    return status == cudaSuccess ? poll(end_.get(), eagerly) : status;
  }

  std::shared_ptr<const Epoch> epoch_;
  EventPool::Lease begin_;
  EventPool::Lease end_;
  PeerDeadline deadline_;
};

/// Whether kernels on the current GPU can use this address as it is.
bool in_reach_of_kernels(const void* address) {
  cudaPointerAttributes attributes{};
  return succeeded(cudaPointerGetAttributes(&attributes, address)) &&
         attributes.devicePointer == address;
}

/// The GPU whose memory holds an address, if it is another than `own`.
std::optional<int> peer_that_holds(const void* address, int own) {
  cudaPointerAttributes attributes{};
  const bool on_a_gpu = succeeded(cudaPointerGetAttributes(&attributes, address)) &&
                        attributes.type == cudaMemoryTypeDevice;
  return on_a_gpu && attributes.device != own ? std::optional(attributes.device) : std::nullopt;
}

/// A copy engine takes as long over a short run as over a long one, and a plane across the last
/// axis is a million runs of one element.
bool suits_a_kernel(const Runs& runs, const void* to, const void* from) {
  constexpr std::int64_t short_run_bytes = 64;
  return runs.bytes <= short_run_bytes && runs.counts.rank() > 0 && in_reach_of_kernels(to) &&
         in_reach_of_kernels(from);
}

class GpuStream final : public Stream {
 public:
  GpuStream(int ordinal, cudaStream_t stream, std::shared_ptr<EventPool> events, bool has_watchdog)
      : ordinal_(ordinal),
        has_watchdog_(has_watchdog),
        events_(std::move(events)),
        stream_(stream, Destroy{ordinal}) {
    synchronise_clocks();
  }

  EventPtr copy(const Block& to, const ConstBlock& from, const Box& part) override {
    const Runs runs = Runs::between(to.box.shape, from.box.shape, part.shape, to.dtype);
    const auto event = enqueue([&] {
      if (suits_a_kernel(runs, to.data, from.data)) {
        return assemble({.stream = stream_.get()}, to, from, part);
      }
      enqueue_runs(runs, to.address_of(part.origin), from.address_of(part.origin), stream_.get());
    });
    if (const auto peer = has_peers_ ? peer_that_holds(to.data, ordinal_) : std::nullopt)
      event->set_peer_deadline(*peer, size_of(part.shape, to.dtype));
    return event;
  }

  EventPtr launch(std::function<void(const Executor&)> kernels) override {
    const ShortLaunches launches(has_watchdog_ ? events_.get() : nullptr);
    return enqueue([&] { kernels(Executor{.stream = stream_.get(), .gpu = ordinal_}); });
  }

  /// CUDA times events in a float of milliseconds, so the epoch must not grow old.
  void drain() noexcept override {
    const std::scoped_lock lock(mutex_);
    try {
      check(cudaSetDevice(ordinal_), "select the GPU");
      synchronise_clocks();
    } catch (const std::exception&) {
      if (!peer_copy_is_stuck()) succeeded(cudaStreamSynchronize(stream_.get()));
    }
  }

 private:
  struct Destroy {
    int ordinal;

    void operator()(cudaStream_t stream) const {
      call_on_gpu(ordinal, [&] {
        cudaStreamSynchronize(stream);
        return cudaStreamDestroy(stream);
      });
    }
  };

  void synchronise_clocks() {
    auto now = events_->record(stream_.get());
    check(poll(now.get(), brief_wait), "wait for a stream");
    epoch_ = std::make_shared<Epoch>(Epoch{ordinal_, std::move(now), Clock::now()});
  }

  /// Launches and events need their stream's GPU to be current, and the caller may be the thread of
  /// another.
  template <class Operation>
  std::shared_ptr<GpuEvent> enqueue(const Operation& operation) {
    if (peer_copy_is_stuck()) throw_stuck_peer_copy();
    check(cudaSetDevice(ordinal_), "select the GPU");
    // Keeps other threads' operations from landing between this one's two events.
    const std::scoped_lock lock(mutex_);
    auto begin = events_->record(stream_.get());
    operation();
    return std::make_shared<GpuEvent>(epoch_, std::move(begin), events_->record(stream_.get()));
  }

  int ordinal_;
  bool has_watchdog_;
  bool has_peers_ = gpu_count() > 1;
  std::shared_ptr<EventPool> events_;
  std::unique_ptr<CUstream_st, Destroy> stream_;
  std::shared_ptr<const Epoch> epoch_;
  std::mutex mutex_;
};

}  // namespace

void enqueue_runs(const Runs& runs, std::byte* to, const std::byte* from, cudaStream_t stream) {
  constexpr std::int64_t max_pitch = std::numeric_limits<std::int32_t>::max();
  const int row = runs.counts.rank() - 1;
  if (row < 0 || runs.to_strides[row] > max_pitch || runs.from_strides[row] > max_pitch) {
    return runs.for_each([&](std::int64_t to_offset, std::int64_t from_offset) {
      check(cudaMemcpyAsync(to + to_offset, from + from_offset, runs.bytes, cudaMemcpyDefault,
                            stream),
            "copy to or from the GPU");
    });
  }

  const bool planes = row > 0;
  const auto pitched = [&](const std::byte* data, const Index& strides) {
    const std::int64_t height = planes ? strides[row - 1] / strides[row] : runs.counts[row];
    return cudaPitchedPtr{const_cast<std::byte*>(data), static_cast<std::size_t>(strides[row]),
                          static_cast<std::size_t>(runs.bytes), static_cast<std::size_t>(height)};
  };
  runs.outer(planes ? 2 : 1).for_each([&](std::int64_t to_offset, std::int64_t from_offset) {
    cudaMemcpy3DParms copy{};
    copy.dstPtr = pitched(to + to_offset, runs.to_strides);
    copy.srcPtr = pitched(from + from_offset, runs.from_strides);
    copy.extent.width = runs.bytes;
    copy.extent.height = runs.counts[row];
    copy.extent.depth = planes ? runs.counts[row - 1] : 1;
    copy.kind = cudaMemcpyDefault;
    check(cudaMemcpy3DAsync(&copy, stream), "copy to or from the GPU");
  });
}

std::unique_ptr<Stream> adopt_gpu_stream(int ordinal, cudaStream_t stream,
                                         std::shared_ptr<EventPool> events, bool has_watchdog) {
  return std::make_unique<GpuStream>(ordinal, stream, std::move(events), has_watchdog);
}

}  // namespace headrace::detail
