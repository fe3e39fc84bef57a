#include <atomic>
#include <future>
#include <thread>

#include <headrace/accumulate.hpp>
#include <headrace/iterate.hpp>
#include <headrace/map.hpp>
#include <headrace/passes.hpp>
#include <headrace/reduce.hpp>
#include <headrace/scaling.hpp>
#include <headrace/stencil.hpp>

#include "support/each_device.hpp"
#include "support/ranks.hpp"
#include "support/settings.hpp"

namespace headrace::test {
namespace {

using Operation = TestDevice::Operation;
using Plane = View<const int, 2>;

TestDevices four_cards(const std::function<void(int, Operation, int)>& hook = {}) {
  return linked_cards(4, all_links(TestDevice::PeerLink::sound), hook);
}

int count_of(const TestDevices& cards, Operation operation) {
  int count = 0;
  for (const auto& card : cards) count += card->count(operation);
  return count;
}

Array<int> plus_one(const Array<int>& array) {
  return map(array, [](int x) { return x + 1; });
}

TEST(LoopsOfJobs, MoveAndAllocateNothingEvenBesideASlowDevice) {
  const TestDevices cards = four_cards([](int card, Operation operation, int /*number*/) {
    if (card == 2 && operation == Operation::launch)
      std::this_thread::sleep_for(std::chrono::milliseconds(15));
  });
  Runtime runtime = runtime_on(cards);
  Array<int> x = runtime.persist(array_of(Dense<int>::counting({101, 64})));
  const auto step = [&] {
    Job job;
    const auto next = job.persist(plus_one(x));
    const auto sum =
        job.compute(reduce(std::tuple{x, x}, std::int64_t{0}, std::minus{}, std::plus{}));
    const Report report = runtime.run(job);
    EXPECT_EQ(sum.get(), 0);
    x = next.get();
    return report;
  };
  step();
  step();
  const int allocations = count_of(cards, Operation::allocation);
  const int exchanges = count_of(cards, Operation::exchange);
  const Report three = step() + step() + step();
  EXPECT_EQ(count_of(cards, Operation::allocation), allocations);
  EXPECT_EQ(count_of(cards, Operation::exchange), exchanges);
  EXPECT_EQ(three.passes, 3);
  EXPECT_THAT(three.devices, testing::Each(testing::Field(&Report::Device::chunks, 3)));
  EXPECT_EQ(runtime.compute(reduce(x, 1 << 30, [](int a, int b) { return std::min(a, b); })), 5);

  x = array_of<int>({1});
  for (const auto& card : cards) EXPECT_EQ(card->allocated_bytes(), 0);
}

TEST(LoopsOfJobs, ExchangeOnlyHalosAndKeepWithinTheBudget) {
  const TestDevices cards = four_cards();
  Runtime runtime = runtime_on(cards, {.device_memory = 160 * KiB});
  Array<int> x = runtime.persist(array_of(Dense<int>::counting({256, 64})));
  for (int step = 0; step < 6; ++step) {
    Job job;
    const auto next = job.persist(
        stencil(x, {1 + step % 3, 0}, Boundary::nearest, [](Window<int, 2> u) { return u(1, 0); }));
    EXPECT_EQ(runtime.run(job).exchange_bytes, 6 * (1 + step % 3) * 64 * 4);
    x = next.get();
  }
  for (const auto& card : cards) EXPECT_LE(card->peak_bytes(), 160 * KiB);
}

TEST(LoopsOfJobs, AreMeasuredWhole) {
  const auto experiment = [](const Trial& trial) {
    const Report report = trial.runtime.measure([&] {
      Array<int> x = trial.runtime.persist(array_of(Dense<int>::counting({64, 64})));
      for (int step = 0; step < 4; ++step) x = trial.runtime.persist(plus_one(x));
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    });
    EXPECT_EQ(report.passes, 5);
    EXPECT_EQ(report.pass_timings.size(), 5);
    EXPECT_EQ(report.bytes_read, 64 * 64 * 4);
    return report;
  };
  const Scaling scaling =
      measure_scaling(experiment, {.runtime = {.devices = "cpu,cpu"}, .repeat = 1});
  EXPECT_THAT(scaling.runs,
              testing::Each(testing::Field(&Scaling::Run::seconds, testing::Gt(0.02))));
}

TEST(KeptStates, OutliveTheirPassesAndCountTowardsTheBudget) {
  struct Counted {
    explicit Counted(std::atomic<int>& live) : count(live) { ++count; }
    Counted(const Counted&) = delete;
    ~Counted() { --count; }

    std::atomic<int>& count;
  };
  std::atomic<int> live = 0;
  std::atomic<int> made = 0;
  const auto copy = [&](const KeptState& state) {
    return map_chunks(array_of(Dense<int>::counting({64, 64})),
                      {.runs_on = RunsOn::any, .state = state},
                      [&](Chunk& chunk, Plane in, View<int, 2> out) {
                        chunk.state([&] { return ++made, Counted(live); });
                        std::ranges::copy(in, out.begin());
                      });
  };
  Runtime runtime = runtime_on({std::make_shared<TestDevice>()}, {.device_memory = 64 * KiB});
  {
    const KeptState state(56 * KiB);
    for (int job = 0; job < 3; ++job) {
      const Report report = runtime.write(copy(state), std::make_shared<DenseSink<int>>());
      EXPECT_THAT(report.devices[0].peak_bytes,
                  testing::AllOf(testing::Gt(56 * KiB), testing::Le(64 * KiB)));
    }
    EXPECT_EQ(made, 1);
    EXPECT_EQ(live, 1);
    EXPECT_THROW(runtime.write(copy(KeptState(16 * KiB)), std::make_shared<DenseSink<int>>()),
                 BudgetError);
  }
  EXPECT_EQ(live, 0);
  runtime.write(copy(KeptState(16 * KiB)), std::make_shared<DenseSink<int>>());
}

Array<int> counting_up(const IterateOptions<Array<int>>& options) {
  return iterate(array_of(Dense<int>::counting({40, 30})), options,
                 [](Window<int, 2> u) { return u(0, 0) + 1; });
}

TEST(Observers, WriteWhileTheStepsGoOnAndHoldNoMemoryAfterwards) {
  struct Waiting final : DenseSink<int> {
    void finish() override {
      has_waited = later_step.wait_for(std::chrono::seconds(30)) == std::future_status::ready;
    }

    std::future<void> later_step;
    bool has_waited = false;
  };
  std::promise<void> later_step;
  const auto snapshot = std::make_shared<Waiting>();
  snapshot->later_step = later_step.get_future();
  // On several cards the slabs move by the speeds that are measured, and their sizes with them.
  const TestDevices cards{std::make_shared<TestDevice>()};
  std::vector<std::int64_t> held;
  const auto observe = [&](Job& job, const Array<int>& state, std::int64_t step) {
    held.push_back(cards[0]->allocated_bytes());
    step == 5 ? job.write(state, snapshot) : job.write(state, std::make_shared<DenseSink<int>>());
  };
  bool has_told = false;
  const auto on_progress = [&](const Progress& progress) {
    if (progress.bytes_done >= 9L * 40 * 30 * 4 && !std::exchange(has_told, true))
      later_step.set_value();
  };
  runtime_on(cards).write(counting_up({.steps = 30, .every = {{5, observe}}}),
                          std::make_shared<DenseSink<int>>(), {.on_progress = on_progress});
  EXPECT_TRUE(snapshot->has_waited);
  EXPECT_EQ(snapshot->dense.values[7], 12);
  ASSERT_EQ(held.size(), 6);
  // Before the first snapshot, the pass that loaded the state still has its workspace.
  const std::int64_t slab_with_halo =
      round_up(size_of({40 + 2, 30 + 2}, DType::int32), chunk_alignment);
  EXPECT_THAT(std::span(held).subspan(1), testing::Each(2 * slab_with_halo))
      << testing::PrintToString(held);
}

TEST(Observers, GetTheirReductionsAndCannotKeepTheState) {
  std::vector<Result<int>> least;
  std::optional<Array<int>> escaped;
  const auto observe = [&](Job& job, const Array<int>& state, std::int64_t /*step*/) {
    least.push_back(
        job.compute(reduce(state, 1 << 30, [](int a, int b) { return std::min(a, b); })));
    escaped = state;
  };
  Runtime runtime({.devices = "cpu,cpu"});
  runtime.persist(counting_up({.steps = 7, .every = {{3, observe}}}));
  ASSERT_EQ(least.size(), 2);
  EXPECT_EQ(least[0].get(), 3);
  EXPECT_EQ(least[1].get(), 6);
  EXPECT_THAT([&] { runtime.persist(escaped.value()); },
              Throws<UsageError>("only within the test or the job"));

  const auto fail = [](Job& /*job*/, const Array<int>& /*state*/, std::int64_t /*step*/) {
    throw IoError("no room");
  };
  EXPECT_THAT(
      [&] { runtime.persist(counting_up({.name = "up", .steps = 7, .every = {{4, fail}}})); },
      Throws<IoError>("up, after step 4: no room"));
}

TEST(Refusals, KeepARunFromWaitingForItself) {
  Runtime runtime({.devices = "cpu"});
  const auto total = reduce(counting_up({.steps = 1}), 0, std::plus{});
  EXPECT_THAT([&] { runtime.compute(total.then([&](int) { return runtime.compute(total); })); },
              Throws<UsageError>("within one of its runs"));
  EXPECT_GT(runtime.compute(total), 0);
}

TEST(Refusals, EndAChainBeforeItCouldOverflowTheStack) {
  Array<int> chain = counting_up({.steps = 1});
  const auto lengthen = [&] {
    for (int step = 0; step < 4096; ++step) chain = plus_one(chain);
  };
  EXPECT_THAT(lengthen, Throws<UsageError>("at most 4096 steps"));
}

TEST(Refusals, CountTheModesOfABoundary) {
  std::vector modes(max_rank, Boundary::Mode::wrap);
  modes[0] = Boundary::Mode::nearest;
  EXPECT_THAT([&] { counting_up({.steps = 1, .boundary = Boundary::for_each_axis(modes)}); },
              Throws<UsageError>("has 8 modes"));
}

TEST(Observers, CanNeitherUseTheRuntimeNorPersist) {
  Runtime runtime({.devices = "cpu"});
  const auto observing = [&](const auto& observe) {
    return [&, observe] { runtime.persist(counting_up({.steps = 2, .every = {{1, observe}}})); };
  };
  EXPECT_THAT(
      observing([&](Job&, const Array<int>& state, std::int64_t) { runtime.persist(state); }),
      Throws<UsageError>("within one of its runs"));
  EXPECT_THAT(
      observing([](Job& job, const Array<int>& state, std::int64_t) { job.persist(state); }),
      Throws<UsageError>("cannot persist"));
}

TEST(Observers, OnRanksOutlastAnAttemptAtPlanningThatFails) {
  on_ranks(2, [](const Cluster& cluster) {
    std::vector<Result<int>> least;
    int attempts = 0;
    const auto build = [&](Passes& /*passes*/, const std::vector<AnyArray>& in) {
      if (attempts++ == 0 && cluster.rank() == 0) throw BudgetError("injected");
      // The other rank listens for aborts several times meanwhile.
      if (attempts == 1) std::this_thread::sleep_for(std::chrono::milliseconds(100));
      return in[0];
    };
    const auto observe = [&](Job& job, const Array<int>& state, std::int64_t /*step*/) {
      const Array<int> same(in_passes({state}, {"same", state.shape(), state.dtype()}, build));
      least.push_back(job.compute(reduce(same, 99, [](int a, int b) { return std::min(a, b); })));
    };
    const auto end = counting_up({.steps = 3, .every = {{2, observe}}});
    Runtime({.devices = "cpu", .cluster = cluster}).compute(reduce(end, 0, std::plus{}));
    EXPECT_EQ(attempts, 2);
    EXPECT_EQ(least.at(0).get(), 2);
  });
}

TEST(ResidentRanks, AllEndWhenOneFailsAtAnyOperation) {
  for (int failing = 0, failures = 1; failures > 0; ++failing) {
    std::atomic<int> thrown = 0;
    Dense<int> output = zeros<int>({40, 30});
    on_ranks(3, [&](const Cluster& cluster) {
      std::atomic<int> operations = 0;
      const auto card =
          std::make_shared<TestDevice>(0, [&](Operation /*operation*/, int /*number*/) {
            if (cluster.rank() == 1 && operations++ == failing) throw DeviceError("injected");
          });
      try {
        runtime_on({card}, {.cluster = cluster}).write(counting_up({.steps = 3}), into(output));
      } catch (const DeviceError& error) {
        thrown += std::string_view(error.what()).ends_with("injected") ? 1 : 0;
      }
    });
    failures = thrown;
    EXPECT_EQ(failures, output.values.back() == 1202 && failures == 0 ? 0 : 3)
        << "operation " << failing;
  }
}

Array<int> along(int axis, const Array<int>& array, const std::string& name) {
  return map_chunks(array, {.name = name, .runs_on = RunsOn::any, .whole_axes = {axis}},
                    [](Chunk& /*chunk*/, View<const int> in, View<int> out) {
                      std::ranges::copy(in, out.begin());
                    });
}

TEST(WholeAxes, GetAPassBetweenThemOnlyWhereTheyConflict) {
  const Array<int> cube = array_of(Dense<int>::counting({48, 50, 60}));
  const auto passes_for = [](const Array<int>& array, std::int64_t budget,
                             const Storage& storage = {}) {
    Job job;
    job.write(array, std::make_shared<DenseSink<int>>(storage));
    return Runtime({.devices = "cpu", .device_memory = budget}).plan(job).passes.size();
  };
  const Array<int> all = along(0, along(1, along(2, cube, "x"), "y"), "z");
  EXPECT_EQ(passes_for(all, GiB), 1);
  EXPECT_EQ(passes_for(all, 256 * KiB), 2);
  EXPECT_EQ(passes_for(all, 8 * KiB), 3);
  EXPECT_EQ(passes_for(along(0, along(0, cube, "z"), "z"), 8 * KiB), 1);
  EXPECT_EQ(passes_for(along(0, cube, "z"), 256 * KiB,
                       {{.storage_chunk = {1, 50, 60}, .decoded_whole = true}}),
            2);
}

TEST(Refusals, NameTheStepAndTheInput) {
  const Array<int> plane = array_of(Dense<int>::counting({9000, 4}));
  Runtime runtime({.devices = "cpu", .device_memory = 16 * KiB});
  EXPECT_THAT([&] { runtime.persist(plus_one(along(0, plus_one(plane), "columns"))); },
              Throws<BudgetError>("too little for the step 'columns'"));

  const auto kernel = [](Chunk& /*chunk*/, Plane /*a*/, Plane /*b*/, View<int, 2> /*out*/) {};
  const Array<float> floats = array_of(Dense<float>::counting({4, 4}));
  EXPECT_THAT(
      [&] { map_chunks({plane, floats}, {.name = "blend"}, kernel); },
      Throws<UsageError>("blend: input 1: expected an array of int32, but it holds float32"));
  EXPECT_THAT(
      [&] { accumulate({plane, plane}, "ik,kj->ij", {}, kernel); },
      Throws<UsageError>(
          "accumulate: the axis 'k' has 9000 elements in input 1, but 4 in an earlier one"));
  EXPECT_THAT([&] { accumulate({plane, plane}, "ik,jl->ij", {}, kernel); },
              Throws<UsageError>("has 2 that are neither"));
  EXPECT_THAT(
      [&] {
        stencil(
            plane, 1, {}, [](Window<int, 2> u, Window<float, 2> /*side*/) { return u(0, 0); },
            floats);
      },
      Throws<UsageError>(
          "stencil: side array 0 has the shape (4, 4), which does not broadcast to (9000, 4)"));
}

}  // namespace
}  // namespace headrace::test
