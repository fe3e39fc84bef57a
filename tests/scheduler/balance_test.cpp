// How work follows speed, on a clock that the tests set.

#include "execution/resident/balance.hpp"

#include <algorithm>

#include "execution/chunk_queue.hpp"
#include "execution/ledger.hpp"
#include "support/each_device.hpp"

namespace headrace::test {
namespace {

using detail::ChunkQueue;
using detail::Clock;
using detail::Ledger;
using detail::Split;
using testing::ElementsAre;

std::vector<std::int64_t> take_all(ChunkQueue& queue, int worker) {
  std::vector<std::int64_t> taken;
  while (const auto chunk = queue.take(worker)) taken.push_back(*chunk);
  return taken;
}

TEST(ChunkQueue, DealsRunsOfNeighboursAndStealsFromTheFarEnd) {
  ChunkQueue queue(ChunkQueue::in_runs(Ledger(10).left(), 2), false);
  EXPECT_THAT(take_all(queue, 1), ElementsAre(5, 6, 7, 8, 9, 3, 4, 2, 1));
  EXPECT_THAT(take_all(queue, 0), ElementsAre(0));
}

TEST(ChunkQueue, InterleavesRunsOfAnyLength) {
  EXPECT_THAT(ChunkQueue::interleaved({0, 1, 2, 3, 4, 5, 6, 9}, 3),
              ElementsAre(0, 3, 6, 1, 4, 9, 2, 5));
  EXPECT_THAT(ChunkQueue::interleaved({7, 8}, 3), ElementsAre(7, 8));
  EXPECT_THAT(ChunkQueue::interleaved({}, 3), ElementsAre());
}

TEST(ChunkQueue, LeavesChunksAtHomeWithLikeDevices) {
  ChunkQueue queue({{0, 1, 2, 3}, {4}}, true);
  EXPECT_THAT(take_all(queue, 1), ElementsAre(4));
}

/// Workers that hold three chunks each, as real ones do, and take a set time for one.
class Race {
 public:
  Race(std::int64_t chunks, const std::vector<double>& seconds_each, bool at_home)
      : queue_(ChunkQueue::in_runs(Ledger(chunks).left(), static_cast<int>(seconds_each.size())),
               at_home,
               [this] {
                 return Clock::time_point(
                     std::chrono::round<Clock::duration>(std::chrono::duration<double>(now_)));
               }),
        computed_(chunks) {
    for (const double seconds : seconds_each) workers_.push_back({seconds});
    for (int worker_index = 0; worker_index < std::ssize(workers_); ++worker_index)
      go_on(worker_index);
  }

  void delay_first_chunk(int worker_index, double seconds) {
    workers_[worker_index].ends += seconds;
  }

  /// When the last chunk is done.
  double run() {
    double last = 0;
    for (auto next = soonest(); next->ends < never; next = soonest()) {
      const auto worker_index = static_cast<int>(next - workers_.begin());
      now_ = std::exchange(next->ends, never);
      if (!next->held.empty()) {
        if (!queue_.end(worker_index)) continue;
        ++computed_[next->held.front()];
        next->held.pop_front();
        last = now_;
      }
      go_on(worker_index);
    }
    EXPECT_THAT(computed_, testing::Each(1));
    return last;
  }

 private:
  static constexpr double never = 1e18;

  struct Worker {
    double seconds;
    ChunkQueue::WorkQueue held{};
    double ends = never;
  };

  std::vector<Worker>::iterator soonest() {
    return std::ranges::min_element(workers_, {}, &Worker::ends);
  }

  void go_on(int worker_index) {
    Worker& worker = workers_[worker_index];
    while (worker.held.size() < 3) {
      const auto chunk = queue_.take(worker_index);
      if (!chunk) break;
      worker.held.push_back(*chunk);
    }
    if (worker.held.empty() && queue_.linger(worker_index, {})) worker.ends = now_ + 0.002;
    if (!worker.held.empty() && queue_.begin(worker_index)) worker.ends = now_ + worker.seconds;
  }

  double now_ = 0;
  ChunkQueue queue_;
  std::vector<int> computed_;
  std::vector<Worker> workers_;
};

TEST(ChunkQueue, NeverLetsASlowWorkerDelayTheEndByFivePercent) {
  for (const std::int64_t chunks : {8, 20, 64, 500}) {
    for (const double slowness : {1.5, 2.2, 3.0, 7.0, 30.0, 200.0, 5000.0}) {
      for (const bool at_home : {false, true}) {
        const double each = 10.0 / static_cast<double>(chunks);
        EXPECT_LE(Race(chunks, {each, slowness * each}, at_home).run(), 10.5)
            << chunks << " chunks, " << slowness << " times slower, at home: " << at_home;
      }
    }
  }
}

TEST(ChunkQueue, RescuesEvenAPassOfVeryFewChunks) {
  for (const std::int64_t chunks : {2, 3, 4}) EXPECT_LT(Race(chunks, {0.1, 50}, false).run(), 0.7);
}

TEST(ChunkQueue, GivesWorkInProportionToSpeed) {
  EXPECT_LT(Race(700, {0.01, 0.02, 0.04}, false).run(), 4 * 1.03);
}

TEST(ChunkQueue, KeepsAWorkerThatOnlyBeganLate) {
  for (const double delay : {0.02, 0.05, 0.08, 0.12}) {
    Race race(64, {0.004, 0.004}, false);
    race.delay_first_chunk(1, delay);
    const double shared_evenly = (64 * 0.004 + delay) / 2;
    EXPECT_LT(race.run(), 1.1 * shared_evenly) << delay;
  }
}

std::vector<std::int64_t> planes_of(const std::optional<Split>& split) {
  std::vector<std::int64_t> planes;
  for (int slab = 0; split && slab < std::ssize(split->slabs); ++slab)
    planes.push_back(split->planes(slab));
  return planes;
}

std::optional<Split> split_among(const std::vector<Split::Candidate>& candidates) {
  return Split::among({100, 8}, Box::whole({100, 8}), 0, {1, 1}, candidates);
}

TEST(Splits, FollowSpeedAsFarAsMemoryAllows) {
  EXPECT_THAT(planes_of(split_among({{0, 100, 3}, {1, 100, 1}})), ElementsAre(75, 25));
  EXPECT_THAT(planes_of(split_among({{0, 40, 8}, {1, 100, 1}, {2, 100, 2}})),
              ElementsAre(40, 20, 40));
  EXPECT_THAT(planes_of(split_among({{0, 100, 1000}, {1, 100, 1}})), ElementsAre(100));
  EXPECT_FALSE(split_among({{0, 50}, {1, 49}}));
}

TEST(Splits, ChangeOnlyWhenThatPays) {
  const std::vector<Split::Candidate> two{{0, 100}, {1, 100}};
  const auto after = [&](const detail::Pace& pace, std::int64_t steps_left) {
    return planes_of(rebalanced(split_among(two).value_or(Split{}), two, pace, steps_left));
  };
  EXPECT_THAT(after({{1, 3}, 3}, 1000), ElementsAre(75, 25));
  EXPECT_THAT(after({{1, 3}, 3}, 2), ElementsAre());
  EXPECT_THAT(after({{1, 1.02}, 1.02}, 1000), ElementsAre());
  EXPECT_THAT(after({{1, 1}, 5}, 1000), ElementsAre(100));
}

}  // namespace
}  // namespace headrace::test
