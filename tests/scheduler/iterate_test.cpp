#include <atomic>
#include <filesystem>
#include <thread>

#include <headrace/map.hpp>
#include <headrace/reduce.hpp>

#include "support/each_device.hpp"
#include "support/stirring.hpp"
#include "support/temporary_folder.hpp"
#include "support/test_device.hpp"

namespace headrace::test {
namespace {

using Operation = TestDevice::Operation;
using enum TestDevice::PeerLink;
using testing::EndsWith;

TestDevices cards(int count) { return linked_cards(count, all_links(sound)); }

Plan plan_of(const Runtime& runtime, const AnyArray& array) {
  Job job;
  job.write(array, std::make_shared<DenseSink<int>>());
  return runtime.plan(job);
}

Array<int> counted_up(const Shape& shape, const IterateOptions<Array<int>>& options) {
  return iterate(from_function(shape, [](const Index&) { return 0; }), options,
                 [](Window<int, 2> u) { return u(0, 0) + 1; });
}

auto until_all_reach(int value) {
  return [value](const Array<int>& /*before*/, const Array<int>& after) {
    return reduce(after, value, [](int a, int b) { return std::min(a, b); })
        .then([value](int least) { return least == value; });
  };
}

TEST(Iterations, StayOnTheDevicesIfTheyFitThereTogether) {
  const StirredPlane plane(20, {200, 100});
  const RuntimeOptions options{.device_memory = 100 * KiB};
  EXPECT_FALSE(plan_of(runtime_on(cards(1), options), plane.array).passes[1].resident);

  Runtime three = runtime_on(cards(3), options);
  EXPECT_TRUE(plan_of(three, plane.array).passes[1].resident);
  const Report report = plane.check_on(three);
  EXPECT_EQ(bytes_used(report), sizeof(int) * 200 * 100);
  EXPECT_EQ(report.bytes_written, sizeof(int) * 200 * 100);
}

TEST(Iterations, TakeManyStepsOnEachTripIfTheyDoNot) {
  const Plan plan =
      plan_of(runtime_on(cards(1), {.device_memory = 64 * MiB, .host_memory = 4 * GiB}),
              counted_up({16384, 16384}, {.steps = 200}));
  std::int64_t blocks = 0;
  for (const Plan::Pass& pass : plan.passes) blocks += pass.times;
  EXPECT_LE(blocks, 10);
  EXPECT_LE(plan.host_bytes, 2 * GiB + 64 * MiB);
  EXPECT_EQ(plan.scratch_bytes, 0);
}

TEST(Iterations, FillTheBudgetWithTheirTemporalBlocks) {
  for (const std::int64_t budget : {40 * MiB, 50 * MiB, 60 * MiB, 70 * MiB}) {
    const Plan plan =
        plan_of(runtime_on(cards(1), {.device_memory = budget, .host_memory = 4 * GiB}),
                counted_up({9001, 9001}, {.steps = 400}));
    EXPECT_GT(plan.passes.at(0).device_bytes, budget * 3 / 4);
    EXPECT_LE(plan.passes.at(0).device_bytes, budget);
  }
}

TEST(Iterations, SpillPastTheHostBudgetIntoFilesThatHaveNoNames) {
  const TemporaryFolder folder;
  const StirredPlane plane(40, {200, 100});
  RuntimeOptions options{
      .device_memory = 60 * KiB, .host_memory = 100 * KiB, .scratch = folder.path()};
  Runtime runtime = runtime_on(cards(1), options);
  EXPECT_EQ(plan_of(runtime, plane.array).scratch_bytes, sizeof(int) * 2 * 200 * 100);
  plane.check_on(runtime, {.on_progress = [&](const Progress&) {
                   EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
                 }});

  options.scratch = folder / "absent";
  runtime = runtime_on(cards(1), options);
  EXPECT_THAT([&] { plane.check_on(runtime); }, Throws<IoError>("needs a --scratch folder"));
}

TEST(Iterations, EndAtTheFirstTestThatPassesOrAtTheirLimit) {
  for (const std::int64_t budget : {30 * KiB, MiB}) {
    const auto last_value = [&](std::optional<std::int64_t> steps) {
      const auto array =
          counted_up({100, 100}, {.steps = steps, .until = until_all_reach(10), .check_every = 4});
      return values_of(runtime_on(cards(2), {.device_memory = budget}), array).back();
    };
    EXPECT_EQ(last_value(std::nullopt), 12);
    EXPECT_EQ(last_value(100), 12);
    EXPECT_EQ(last_value(11), 11);
    EXPECT_EQ(last_value(3), 3);
    EXPECT_EQ(last_value(0), 0);
  }
}

TEST(Iterations, ThatTwoResultsShareRunOnce) {
  const auto array = counted_up({20, 20}, {.steps = 6});
  Job job;
  const auto sum = job.compute(reduce(array, 0, std::plus{}));
  job.write(map(array, std::negate{}), std::make_shared<DenseSink<int>>());
  EXPECT_EQ(runtime_on(cards(2)).run(job).steps, 6);
  EXPECT_EQ(sum.get(), 2400);
}

TEST(Iterations, ReportProgressAndCanBeCancelledWithoutALimit) {
  for (const std::int64_t budget : {30 * KiB, MiB}) {
    Runtime runtime = runtime_on(cards(2), {.device_memory = budget});
    const auto sink = std::make_shared<DenseSink<int>>();
    Progress last{};
    runtime.write(counted_up({100, 100}, {.steps = 30}), sink,
                  {.on_progress = [&](const Progress& progress) { last = progress; }});
    EXPECT_GT(last.bytes, 0);
    EXPECT_EQ(last.bytes_done, last.bytes);

    std::stop_source stop;
    const auto cancel_later = [&](const Progress& progress) {
      EXPECT_EQ(progress.bytes, 0);
      if (progress.bytes_done > MiB) stop.request_stop();
    };
    EXPECT_THROW(runtime.write(counted_up({100, 100}, {.until = until_all_reach(1 << 30)}), sink,
                               {.on_progress = cancel_later, .stop = stop.get_token()}),
                 Cancelled);
  }
}

TEST(Iterations, RefuseWhatMakesNoSense) {
  const auto building = [](const IterateOptions<Array<int>>& options) {
    return [options] { counted_up({4, 4}, options); };
  };
  EXPECT_THAT(building({}), Throws<UsageError>("would never end"));
  EXPECT_THAT(building({.steps = -1}), Throws<UsageError>("the number of steps is 0 to"));
  EXPECT_THAT(building({.steps = 1, .halo = -1}), Throws<UsageError>("a halo is 0 to"));
  EXPECT_THAT(building({.until = until_all_reach(1), .check_every = 0}),
              Throws<UsageError>("between tests"));
  EXPECT_THAT([] { counted_up({4}, {.steps = 1}); }, Throws<UsageError>("axes"));
  EXPECT_THAT(
      [] {
        iterate<1>(array_of<int>({1, 2}), {.steps = 1}, Stir<1>{{1}}, array_of<int>({1, 2, 3}));
      },
      Throws<UsageError>("side array 0 has the shape (3,), which does not broadcast"));
}

TEST(Iterations, MovePlanesOffADeviceThatIsSlow) {
  const TestDevices both =
      linked_cards(2, all_links(sound), [](int card, Operation operation, int) {
        if (card == 1 && operation == Operation::launch) {
          std::this_thread::sleep_for(std::chrono::milliseconds(15));
        }
      });
  const Dense<int> side = Dense<int>::counting({48, 10});
  Dense<int> expected = side;
  for (int step = 0; step < 200; ++step) expected = stirred({1, 1}, Boundary::wrap, expected, side);
  const auto array = iterate<2>(array_of(side), {.steps = 200, .boundary = Boundary::wrap},
                                Stir<2>{{1, 1}}, array_of(side));
  EXPECT_EQ(values_of(runtime_on(both), array), expected.values);
  EXPECT_LT(both[1]->count(Operation::launch), both[0]->count(Operation::launch) / 2);
}

/// Returns whether the operation of that number ever came.
bool fail_one_operation(const RuntimeOptions& options, Operation failing, int failing_number) {
  std::atomic<bool> armed = true;
  const TestDevices three = linked_cards(
      3, [](int from, int to) { return from < to ? sound : absent; },
      [&](int card, Operation operation, int number) {
        if (card == 1 && operation == failing && number == failing_number &&
            armed.exchange(false)) {
          throw DeviceError("injected");
        }
      });
  Runtime runtime = runtime_on(three, options);
  const auto array =
      counted_up({48, 48}, {.steps = 5, .until = until_all_reach(9), .check_every = 2});
  const auto sink = std::make_shared<DenseSink<int>>();
  std::string message;
  try {
    runtime.write(array, sink);
  } catch (const DeviceError& error) {
    message = error.what();
  }
  const bool came = !armed.exchange(false);
  EXPECT_EQ(testing::Value(message,
                           testing::AllOf(testing::HasSubstr("test device"), EndsWith("injected"))),
            came)
      << message;
  EXPECT_EQ(sink->commits, came ? 0 : 1);
  EXPECT_EQ(sink->abandonments, came ? 1 : 0);
  for (const auto& card : three) EXPECT_EQ(card->allocated_bytes(), 0);
  EXPECT_THAT(values_of(std::move(runtime), array), testing::Each(5));
  return came;
}

TEST(Iterations, SurviveTheFailureOfEachDeviceOperationInTurn) {
  for (const std::int64_t budget : {8 * KiB, MiB}) {
    for (const auto operation : {Operation::allocation, Operation::upload, Operation::launch,
                                 Operation::download, Operation::exchange}) {
      int number = 0;
      while (fail_one_operation({.device_memory = budget}, operation, number))
        number += 1 + number / 12;
      EXPECT_TRUE(number > 0 || budget < MiB);
    }
  }
}

/// The GPU's walk is plain C++, so its arithmetic is checked where there is no GPU too.
template <int Rank>
void expect_columns_to_fill(const Box& part, int depth) {
  const Index halo = Index::filled(Rank, 1);
  const Box all = Box::whole(grown(part, Index::filled(Rank, 2)).shape);
  const auto in = Dense<int>::counting(all.shape);
  std::vector<int> out(all.size(), -1);
  using Table = detail::StencilKernel<Stir<Rank>, Rank, toolkit::Pointers<int>, 1, int>::Table;
  const ConstBlock input{std::as_bytes(std::span(in.values)).data(), DType::int32, all};
  const Block output{std::as_writable_bytes(std::span(out)).data(), DType::int32, all};
  const detail::Columns columns(Table::of({halo}, {halo, halo}, {&input, 1}, {&output, 1}, part),
                                depth);
  for (std::int64_t thread = 0; thread < columns.threads(); ++thread)
    ASSERT_TRUE(columns.compute(thread));

  const Dense<int> whole = stirred(halo, {}, in);
  EXPECT_TRUE(out == Dense<int>::of(all.shape,
                                    [&](const Index& at) {
                                      return part.contains({at, halo}) ? whole[at] : -1;
                                    })
                         .values)
      << part << " in columns of " << depth;
}

TEST(Columns, FillTheirPartAndNothingElse) {
  for (const int depth : {8, 16}) {
    for (const std::int64_t width : {1, 3, 64, 65, 300}) {
      expect_columns_to_fill<1>({{2}, {width}}, depth);
      for (const std::int64_t length : {1, 16, 17, 70}) {
        expect_columns_to_fill<2>({{1, 2}, {length, width}}, depth);
        expect_columns_to_fill<3>({{2, 1, 3}, {length, 5, width}}, depth);
      }
    }
    expect_columns_to_fill<4>({{1, 2, 1, 2}, {18, 2, 3, 5}}, depth);
  }
}

}  // namespace
}  // namespace headrace::test
