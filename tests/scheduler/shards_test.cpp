// Sinks whose distant parts fill faster side by side.

#include <algorithm>
#include <array>
#include <atomic>
#include <latch>

#include "execution/context/io_pool.hpp"
#include "support/dense.hpp"
#include "support/each_device.hpp"
#include "support/meeting.hpp"
#include "support/with_halo.hpp"

namespace headrace::test {
namespace {

/// Notes the first row of each piece. It is serial, so they come in the order of their chunks.
struct Shards final : DenseSink<int> {
  explicit Shards(bool sharded) : DenseSink({.layout = {.serial = true, .sharded = sharded}}) {}

  void write(const ConstBlock& piece, std::span<std::byte> scratch) override {
    rows.push_back(piece.box.origin[0]);
    DenseSink::write(piece, scratch);
  }

  std::vector<std::int64_t> rows;
};

HEADRACE_ON_DEVICES(ShardedSinks, "cpu", "test");

TEST_P(ShardedSinks, GetDistantChunksInTurnUnlessNeighboursShareWhatTheyRead) {
  const auto dense = Dense<int>::counting({80, 50});
  const auto rows_of = [&](const AnyArray& array, bool sharded) {
    const auto sink = std::make_shared<Shards>(sharded);
    runtime().write(array, sink, in_chunks_of({5, 50}));
    EXPECT_EQ(sink->dense.values, dense.values);
    return sink->rows;
  };
  const AnyArray plain = array_of(dense);
  const AnyArray compressed =
      array_of(dense, {.layout = {.storage_chunk = {40, 50}, .decoded_whole = true}});

  EXPECT_THAT(rows_of(plain, true),
              testing::ElementsAre(0, 10, 20, 30, 40, 50, 60, 70, 5, 15, 25, 35, 45, 55, 65, 75));
  EXPECT_TRUE(std::ranges::is_sorted(rows_of(plain, false)));
  EXPECT_TRUE(std::ranges::is_sorted(rows_of(compressed, true)));
  EXPECT_TRUE(std::ranges::is_sorted(rows_of(with_halo(plain, {2, 0}), true)));
}

TEST_P(ShardedSinks, GetAsManyLanesAsTheBudgetHolds) {
  const auto bytes_within = [&](std::int64_t budget) {
    Job job;
    job.write(array_of(Dense<int>::counting({20, 256})), std::make_shared<Shards>(true));
    return runtime({.device_memory = budget})
        .plan(job, in_chunks_of({1, 256}))
        .passes[0]
        .device_bytes;
  };
  const std::int64_t slot = bytes_within(MiB) / 8;
  EXPECT_EQ(bytes_within(5 * slot + 1), 5 * slot);
}

/// How many threads each of two batches gets when four come free at once.
std::array<int, 2> shares_of_four_threads(bool gives_way) {
  using detail::IoPool;
  const detail::Resources resources(detail::open_devices("cpu"), {.threads = 4});
  IoPool pool(resources);
  const detail::Cores* node = &resources.devices[0]->info().cores;
  std::latch submitted(1);
  IoPool::Batch gate{.tasks = 4, .run = [&](auto&&...) { submitted.wait(); }, .node = node};
  pool.submit(gate);

  Meeting meeting(4);
  std::atomic<int> arrivals = 0;
  std::array<int, 4> served{};
  std::array<IoPool::Batch, 2> batches;
  for (int i = 0; i < 2; ++i) {
    batches[i].tasks = 8;
    batches[i].node = node;
    batches[i].gives_way = gives_way;
    batches[i].run = [&, i](auto&&...) {
      if (const int arrival = arrivals++; arrival < 4) served[arrival] = i;
      meeting.attend();
    };
    pool.submit(batches[i]);
  }
  submitted.count_down();
  pool.wait(gate);
  for (IoPool::Batch& batch : batches) pool.wait(batch);
  const auto second = static_cast<int>(std::ranges::count(served, 1));
  return {4 - second, second};
}

TEST(IoThreads, ServeBatchesInOrderUnlessTheyGiveWay) {
  EXPECT_THAT(shares_of_four_threads(false), testing::ElementsAre(4, 0));
  EXPECT_THAT(shares_of_four_threads(true), testing::ElementsAre(2, 2));
}

}  // namespace
}  // namespace headrace::test
