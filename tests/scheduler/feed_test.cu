#include <atomic>
#include <cstring>
#include <thread>

#include <headrace/map.hpp>
#include <headrace/reduce.hpp>
#include <headrace/stencil.hpp>

#include "support/dice.hpp"
#include "support/each_device.hpp"
#include "support/stirring.hpp"
#include "support/test_device.hpp"

namespace headrace::test {
namespace {

HEADRACE_ON_EACH_DEVICE(Feeds);

class FrameSink final : public Sink {
 public:
  FrameSink() : Sink("frames") {}

  [[nodiscard]] bool grows() const override { return true; }
  void begin(const Delivery& delivery) override { dense = {delivery.shape, {}}; }
  void grow(std::int64_t length) override {
    dense.shape[0] = length;
    dense.values.resize(dense.shape.product());
  }
  void write(const ConstBlock& piece, std::span<std::byte> /*scratch*/) override {
    auto* data = std::as_writable_bytes(std::span(dense.values)).data();
    copy_box({data, piece.dtype, Box::whole(dense.shape)}, piece, piece.box);
  }
  void reach(std::int64_t length) override {
    reached = length;
    reached.notify_all();
  }
  void commit() override { ++commits; }
  std::string salvage() override { return "kept " + std::to_string(reached); }
  void abandon() noexcept override { ++abandonments; }

  Dense<int> dense;
  std::atomic<std::int64_t> reached = 0;
  int commits = 0;
  int abandonments = 0;
};

/// Pushes the rows of an array, a few at a time. It stops when the run does.
std::jthread produce(const Feed& feed, const Dense<int>& rows, int seed = 0) {
  return std::jthread([&feed, &rows, seed] {
    Dice dice(seed);
    const std::int64_t row_bytes = rows.shape[1] * std::int64_t{sizeof(int)};
    try {
      for (std::int64_t row = 0; row < rows.shape[0];) {
        const auto room =
            feed.claim(std::min<std::int64_t>(dice.between(1, 9), rows.shape[0] - row));
        std::memcpy(room.data(), &rows.values[row * rows.shape[1]], room.size());
        feed.push(std::ssize(room) / row_bytes);
        row += std::ssize(room) / row_bytes;
        std::this_thread::sleep_for(std::chrono::microseconds(dice.between(0, 600)));
      }
      feed.close();
    } catch (const Cancelled&) {
      return;
    }
  });
}

/// The caller's memory, in buffers of one to three rows.
struct Buffers {
  Buffers(std::int64_t rows, std::int64_t width) : memory(rows * width) {
    for (std::int64_t row = 0, count = 1; row < rows; row += count, count = count % 3 + 1) {
      count = std::min(count, rows - row);
      spans.push_back(
          std::as_writable_bytes(std::span(memory).subspan(row * width, count * width)));
    }
  }

  std::vector<int> memory;
  std::vector<std::span<std::byte>> spans;
};

struct Add {
  HEADRACE_HD std::int64_t operator()(std::int64_t a, std::int64_t b) const { return a + b; }
};

struct RowNumber {
  HEADRACE_HD int operator()(Index at, int /*value*/) const { return static_cast<int>(at[0]); }
};

LiveJob stirring_into(const std::shared_ptr<Sink>& sink, const Index& halo,
                      Boundary boundary = {}) {
  return [=](Job& job, const AnyArray& frames) {
    job.write(stencil<2>(Array<int>(frames), {halo[0], halo[1]}, boundary, Stir<2>{halo}), sink);
  };
}

TEST_P(Feeds, GiveWhatTheWholeArrayWouldInAnyRing) {
  for (int trial = 0; trial < 30; ++trial) {
    Dice dice(trial);
    const auto rows = Dense<int>::counting({dice.between(1, 50), dice.between(1, 20)});
    const Index halo{dice.between(0, 3), dice.between(0, 2)};
    const Boundary boundary =
        std::array{Boundary::reflect, Boundary::mirror, Boundary::nearest}.at(dice.between(0, 2));
    const Buffers buffers(trial % 3 == 0 ? 0 : 4 * halo[0] + dice.between(2, 9), rows.shape[1]);
    const Feed feed({rows.shape[1]}, DType::int32, {.buffers = buffers.spans});
    const auto sink = std::make_shared<FrameSink>();
    Result<std::int64_t> total;
    const LiveJob job = [&](Job& built, const AnyArray& frames) {
      const auto once = stencil<2>(Array<int>(frames), {halo[0], halo[1]}, boundary, Stir<2>{halo});
      stirring_into(sink, halo, boundary)(built, once);
      total = built.compute(
          reduce(map_indexed(Array<int>(frames), RowNumber{}), std::int64_t{0}, Add{}));
    };

    const std::jthread producer = produce(feed, rows, trial);
    const Report report = runtime({.host_memory = 4 * MiB}, 1 + trial % 2)
                              .run(feed, job, trial % 4 == 0 ? in_chunks_of({2, 7}) : RunOptions{});
    SCOPED_TRACE(trial);
    EXPECT_EQ(sink->dense.shape, rows.shape);
    EXPECT_EQ(sink->dense.values, stirred(halo, boundary, stirred(halo, boundary, rows)).values);
    EXPECT_EQ(total.get(), rows.shape.product() * (rows.shape[0] - 1) / 2);
    EXPECT_EQ(report.frames, rows.shape[0]);
    EXPECT_LE(report.peak_host_bytes, 4 * MiB);
    EXPECT_EQ(std::pair(sink->commits, sink->abandonments), std::pair(1, 0));
  }
}

TEST_P(Feeds, WriteEachResultBeforeAnotherFrameComes) {
  const Feed feed({4}, DType::int32);
  const auto sink = std::make_shared<FrameSink>();
  const std::jthread producer([&] {
    for (std::int64_t pushed = 1; pushed <= 6; ++pushed) {
      std::ranges::fill(feed.claim(), std::byte{1});
      feed.push();
      if (pushed > 1) sink->reached.wait(pushed - 2);
      EXPECT_EQ(sink->reached, pushed - 1);
    }
    feed.close();
  });
  const Report report = runtime({.host_memory = MiB}).run(feed, stirring_into(sink, {1, 0}));
  EXPECT_EQ(sink->reached, 6);
  EXPECT_GT(report.mean_delay_seconds, 0);
  EXPECT_GE(report.max_delay_seconds, report.mean_delay_seconds);
}

TEST(Feed, IsCopiedFromTheCallersBuffersWithNoReading) {
  const auto rows = Dense<int>::counting({40, 8});
  const Buffers buffers(6, 8);
  const Feed feed({8}, DType::int32, {.buffers = buffers.spans});
  const std::jthread producer = produce(feed, rows);
  const Report report = runtime_with({std::make_shared<TestDevice>()}, {})
                            .run(feed, stirring_into(std::make_shared<FrameSink>(), {1, 1}));
  EXPECT_GT(report.busy(Stage::upload), 0);
  EXPECT_EQ(report.busy(Stage::read), 0);
}

TEST(Feed, EndsWithNoOutputAtAFaultInAnyOperation) {
  const auto rows = Dense<int>::counting({9, 4});
  for (int fault = 0; fault < 7; ++fault) {
    std::atomic<int> operations = 0;
    const auto device = std::make_shared<TestDevice>(fault, [&](TestDevice::Operation, int) {
      if (operations++ == fault) throw DeviceError("a fault");
    });
    Runtime runtime = runtime_with({device}, {});
    for (const bool fails : {true, false}) {
      const Buffers buffers(4, 4);
      const Feed feed({4}, DType::int32, {.buffers = buffers.spans});
      const auto sink = std::make_shared<FrameSink>();
      const std::jthread producer = produce(feed, rows);
      const auto run = [&] { runtime.run(feed, stirring_into(sink, {1, 1})); };
      if (fails) {
        EXPECT_THAT(run, Throws<DeviceError>("a fault"));
      } else {
        run();
      }
      EXPECT_EQ(std::pair(sink->commits, sink->abandonments),
                std::pair(fails ? 0 : 1, fails ? 1 : 0));
    }
  }
}

TEST(Feed, EndsWhileItWaitsIfTheProducerFailsOrTheCallerStops) {
  Runtime runtime({.devices = "cpu"});
  const LiveJob job = stirring_into(std::make_shared<FrameSink>(), {0, 0});
  const auto after_a_claim = [&](const Feed& feed, const std::function<void()>& action) {
    return std::jthread([=] {
      std::ignore = feed.claim();
      action();
    });
  };

  const Feed broken({4}, DType::int32);
  const auto first =
      after_a_claim(broken, [&] { broken.fail(std::make_exception_ptr(IoError("cable"))); });
  EXPECT_THAT([&] { runtime.run(broken, job); }, Throws<IoError>("cable"));
  EXPECT_THAT([&] { runtime.run(broken, job); }, Throws<UsageError>("served a run already"));

  const Feed idle({4}, DType::int32);
  std::stop_source stop;
  const auto second = after_a_claim(idle, [&] { stop.request_stop(); });
  EXPECT_THROW(runtime.run(idle, job, {.stop = stop.get_token()}), Cancelled);
  EXPECT_THROW(std::ignore = idle.claim(), Cancelled);
}

TEST(Feed, ProcessesWhatWasPushedBeforeItsProducerFailedAndHasItSalvaged) {
  const Feed feed({4}, DType::int32);
  const auto sink = std::make_shared<FrameSink>();
  const std::jthread producer([&] {
    std::ranges::fill(feed.claim(5), std::byte{0});
    feed.push(5);
    feed.fail(std::make_exception_ptr(std::runtime_error("cable")));
  });
  EXPECT_THAT([&] { Runtime({.devices = "cpu"}).run(feed, stirring_into(sink, {1, 1})); },
              Throws<IoError>("cable; kept 5"));
  EXPECT_EQ(std::pair(sink->commits, sink->abandonments), std::pair(0, 1));
}

TEST(Feed, WithoutAFrameIsAnError) {
  const Feed feed({4}, DType::int32);
  const auto sink = std::make_shared<FrameSink>();
  feed.close();
  EXPECT_THAT([&] { Runtime({.devices = "cpu"}).run(feed, stirring_into(sink, {1, 1})); },
              Throws<IoError>("before its first whole frame"));
  EXPECT_EQ(sink->commits, 0);
}

TEST(Feed, RefusesBeforeAnyFrameWhatItCannotServe) {
  Runtime runtime({.devices = "cpu"});
  const auto sink = std::make_shared<FrameSink>();
  const auto running = [&](const LiveJob& job, const FeedOptions& options = {}) {
    return [&runtime, job, options] { runtime.run(Feed({4}, DType::int32, options), job); };
  };
  EXPECT_THAT(running(stirring_into(sink, {1, 1}, Boundary::wrap)),
              Throws<UsageError>("needs the end"));
  const LiveJob since_the_start = [&](Job& job, const AnyArray& frames) {
    const auto all_so_far = [](Box box, int /*input*/) {
      box.set(0, 0, box.end(0));
      return box;
    };
    job.write(map_blocks({frames}, DType::int32, {.runs_on = RunsOn::any, .input_box = all_so_far},
                         [](auto&&...) {}),
              sink);
  };
  EXPECT_THAT(running(since_the_start), Throws<UsageError>("need the start"));
  EXPECT_THAT(running(stirring_into(std::make_shared<DenseSink<int>>(), {1, 1})),
              Throws<UsageError>("cannot grow"));
  EXPECT_THAT(running([](Job& job, const AnyArray& frames) { job.persist(frames); }),
              Throws<UsageError>("more than one pass"));
  EXPECT_THAT(running([](Job& /*job*/, const AnyArray& /*frames*/) {}),
              Throws<UsageError>("no use"));
  const LiveJob observed = [&](Job& job, const AnyArray& frames) {
    const Every<Array<int>> every{1, [](Job&, const Array<int>&, std::int64_t) {}};
    IterateOptions<Array<int>> options{.steps = 2};
    options.every.push_back(every);
    job.write(frames, sink);
    job.persist(iterate<1>(array_of<int>({1, 2}), options, Stir<1>{{1}}));
  };
  EXPECT_THAT(running(observed), Throws<UsageError>("no observers"));
  const Buffers buffers(5, 4);
  EXPECT_THAT(running(stirring_into(sink, {2, 0}), {.buffers = buffers.spans}),
              Throws<BudgetError>("hold 5 frames, and this job needs 6"));
  EXPECT_THAT([&] { Feed({3}, DType::int32, {.buffers = buffers.spans}); },
              Throws<UsageError>("no whole number of frames"));
  EXPECT_THAT([] { Feed({3}, DType::int32).push(); }, Throws<UsageError>("but 0 claimed"));
}

}  // namespace
}  // namespace headrace::test
