#include "chunk_queue.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace headrace::detail {
namespace {

/// Like devices differ by less than this, and for a few milliseconds nothing is worth redoing.
bool much_longer(double seconds, double other) { return seconds > 2 * other + 0.005; }

double count_of(const ChunkQueue::WorkQueue& queue) { return static_cast<double>(queue.size()); }

}  // namespace

double ChunkQueue::WorkerState::pace() const {
  if (computed == 0) return std::numeric_limits<double>::infinity();
  return last_end / static_cast<double>(computed);
}

double ChunkQueue::WorkerState::kernel_time(double now) const {
  const double mean = computed > 0 ? kernel_seconds / static_cast<double>(computed) : 0;
  return std::max(mean, now - kernels_began.value_or(now));
}

std::vector<ChunkQueue::WorkQueue> ChunkQueue::in_runs(const std::vector<std::int64_t>& chunks,
                                                       int workers) {
  std::vector<WorkQueue> queues(workers);
  for (std::size_t i = 0; i < chunks.size(); ++i)
    queues[i * workers / chunks.size()].push_back(chunks[i]);
  return queues;
}

ChunkQueue::WorkQueue ChunkQueue::interleaved(const WorkQueue& queue, int runs) {
  const std::int64_t length = ceil_div(std::ssize(queue), runs);
  WorkQueue turns;
  for (std::int64_t first = 0; first < length; ++first) {
    for (std::int64_t i = first; i < std::ssize(queue); i += length) turns.push_back(queue[i]);
  }
  return turns;
}

ChunkQueue::ChunkQueue(std::vector<WorkQueue> queues, bool at_home,
                       std::function<Clock::time_point()> now)
    : at_home_(at_home), now_(std::move(now)) {
  for (WorkQueue& queue : queues) workers_.push_back({std::move(queue)});
}

void ChunkQueue::keep_runs_whole(std::function<bool(std::int64_t)> begins_run) {
  begins_run_ = std::move(begins_run);
  for (auto worker = workers_.begin(), owner = worker; worker != workers_.end(); ++worker) {
    for (WorkQueue& queue = worker->queue; !queue.empty() && !begins_run_(queue.front());
         queue.pop_front())
      owner->queue.push_back(queue.front());
    if (!worker->queue.empty()) owner = worker;
  }
}

std::optional<std::int64_t> ChunkQueue::take(int worker) {
  const std::scoped_lock lock(mutex_);
  WorkerState& state = workers_[worker];
  const bool may_change_hands = !begins_run_ && !apart_;
  // It is judged afresh each time, since a late start makes a worker's first chunks look slow.
  state.retired =
      state.dismissal.stop_requested() || (may_change_hands && would_finish_last(state));
  if (state.retired) return std::nullopt;
  if (state.queue.empty() && !apart_) steal(state);
  if (state.queue.empty() && may_change_hands) take_over(state);
  if (state.queue.empty()) return std::nullopt;
  state.held.push_back(state.queue.front());
  state.queue.pop_front();
  return state.held.back();
}

bool ChunkQueue::linger(int worker, Clock::duration patience) {
  std::unique_lock lock(mutex_);
  const WorkerState& state = workers_[worker];
  const auto is_over = [&] {
    return apart_ || state.retired || state.computed == 0 || state.dismissal.stop_requested() ||
           std::ranges::all_of(workers_,
                               [](const WorkerState& other) { return other.held.empty(); });
  };
  return !chunk_ended_.wait_for(lock, patience, is_over);
}

bool ChunkQueue::begin(int worker) {
  const std::scoped_lock lock(mutex_);
  workers_[worker].kernels_began = seconds();
  return !workers_[worker].dismissal.stop_requested();
}

bool ChunkQueue::end(int worker) {
  const std::scoped_lock lock(mutex_);
  WorkerState& state = workers_[worker];
  if (state.dismissal.stop_requested()) return false;
  state.held.pop_front();
  ++state.computed;
  state.last_end = seconds();
  state.kernel_seconds += state.last_end - std::exchange(state.kernels_began, {}).value_or(0);
  chunk_ended_.notify_all();
  return true;
}

void ChunkQueue::dismiss_all() {
  for (const WorkerState& state : workers_) state.dismissal.request_stop();
}

double ChunkQueue::seconds() const { return std::chrono::duration<double>(now_() - made_).count(); }

/// Only workers that hold a chunk are counted on, since only they are sure to ask again.
bool ChunkQueue::would_finish_last(const WorkerState& state) const {
  if (state.computed == 0) return false;
  double chunks = 0;
  double rate = 0;
  for (const WorkerState& other : workers_) {
    chunks += count_of(other.queue);
    if (other.retired || other.held.empty() || !much_longer(state.pace(), other.pace())) continue;
    chunks += count_of(other.held);
    rate += 1 / other.pace();
  }
  return rate > 0 && (count_of(state.held) + 1) * state.pace() > chunks / rate;
}

void ChunkQueue::steal(WorkerState& thief) {
  const double now = seconds();
  const auto loot = [&](const WorkerState& victim) {
    if (victim.retired) return victim.queue.size();
    if (much_longer(victim.kernel_time(now), thief.pace())) return (victim.queue.size() + 1) / 2;
    return at_home_ ? 0 : victim.queue.size() / 2;
  };
  WorkerState& victim = *std::ranges::max_element(workers_, {}, loot);
  auto stolen = victim.queue.end() - static_cast<std::ptrdiff_t>(loot(victim));
  if (begins_run_) stolen = std::find_if(stolen, victim.queue.end(), begins_run_);
  if (stolen == victim.queue.end()) return;
  thief.queue.assign(stolen, victim.queue.end());
  victim.queue.erase(stolen, victim.queue.end());
}

/// All of a worker's chunks go at once, since each may be owed a halo by the one before. They go
/// only once, since it may be they that are slow.
void ChunkQueue::take_over(WorkerState& thief) {
  const double now = seconds();
  for (WorkerState& laggard : workers_) {
    const double held = count_of(laggard.held);
    if (&laggard == &thief || held == 0 || laggard.has_taken_over ||
        !much_longer(held * laggard.kernel_time(now),
                     (count_of(thief.held) + held) * thief.pace())) {
      continue;
    }
    thief.queue = std::exchange(laggard.held, {});
    thief.has_taken_over = true;
    laggard.retired = true;
    laggard.dismissal.request_stop();
    return;
  }
}

}  // namespace headrace::detail
