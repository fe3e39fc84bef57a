#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include <headrace/detail/device.hpp>

namespace headrace::detail {

/// Deals out chunks, so that work follows speed and the end waits for no slow device.
///
/// Each worker has a queue of neighbours, whose halos it can reuse, and when that is used up it
/// steals the far half of the longest. A worker that is much slower than another takes no chunk
/// that it would finish last. If it has some already, the other takes those over, and it is
/// dismissed.
class ChunkQueue {
 public:
  using WorkQueue = std::deque<std::int64_t>;

  /// Equal runs of neighbours.
  static std::vector<WorkQueue> in_runs(const std::vector<std::int64_t>& chunks, int workers);

  /// Cuts a queue into `runs`, which take turns.
  static WorkQueue interleaved(const WorkQueue& queue, int runs);

  /// @param at_home says that chunks lie on their workers' devices, and so are stolen only from one
  /// that is much slower.
  ChunkQueue(std::vector<WorkQueue> queues, bool at_home,
             std::function<Clock::time_point()> now = Clock::now);

  /// Comes before any chunk is taken. Each run then goes to one worker, in order, so no worker
  /// retires and none is dismissed for being slow.
  void keep_runs_whole(std::function<bool(std::int64_t chunk)> begins_run);

  /// Comes before any chunk is taken. Each worker then takes its own queue, all of it and no more.
  void keep_queues_apart() { apart_ = true; }

  /// A worker that is given nothing asks again after each chunk that it still has to compute.
  std::optional<std::int64_t> take(int worker);

  /// For a worker with nothing to do: waits a little, if another may yet prove slow.
  /// @return whether it should ask again.
  bool linger(int worker, Clock::duration patience = std::chrono::milliseconds(2));

  /// These bracket the kernels of the chunk that the worker took longest ago.
  /// @return false if it has been dismissed, and must drop all that it has not computed.
  bool begin(int worker);
  bool end(int worker);

  /// Tells a worker's kernels that they need not finish.
  [[nodiscard]] std::stop_token dismissal(int worker) const {
    return workers_[worker].dismissal.get_token();
  }
  void dismiss_all();

 private:
  struct WorkerState {
    WorkQueue queue;
    WorkQueue held{};      ///< Taken, and not computed yet.
    bool retired = false;  ///< Whether it leaves its queue to the others.
    bool has_taken_over = false;
    std::stop_source dismissal{};

    // Times are in seconds since the queue was made.
    std::int64_t computed = 0;
    double last_end = 0;
    double kernel_seconds = 0;
    std::optional<double> kernels_began{};

    /// The time between its chunks, with all that it waited for. Infinite until one is done.
    [[nodiscard]] double pace() const;

    /// What a chunk takes it at least, even if its data is there.
    [[nodiscard]] double kernel_time(double now) const;
  };

  [[nodiscard]] double seconds() const;
  [[nodiscard]] bool would_finish_last(const WorkerState& state) const;
  void steal(WorkerState& thief);
  void take_over(WorkerState& thief);

  bool at_home_;
  bool apart_ = false;
  std::function<bool(std::int64_t)> begins_run_;
  std::function<Clock::time_point()> now_;
  Clock::time_point made_ = now_();
  std::mutex mutex_;
  std::condition_variable chunk_ended_;
  std::vector<WorkerState> workers_;
};

}  // namespace headrace::detail
