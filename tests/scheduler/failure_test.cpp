#include <atomic>
#include <stdexcept>

#include <headrace/stencil.hpp>

#include "support/dense.hpp"
#include "support/each_device.hpp"
#include "support/meeting.hpp"
#include "support/test_device.hpp"

namespace headrace::test {
namespace {

using Operation = TestDevice::Operation;
using testing::AllOf;

Array<int> shifted(const Array<int>& array) {
  return stencil(array, 1, Boundary::wrap, [](Window<int, 1> u) { return u(1); });
}

Array<int> twelve() { return array_of(Dense<int>::counting({12})); }

void expect_to_work(Runtime& runtime) {
  const auto sink = std::make_shared<DenseSink<int>>();
  runtime.write(twelve(), sink, in_chunks_of({1}));
  EXPECT_EQ(sink->dense.values, Dense<int>::counting({12}).values);
  EXPECT_EQ(sink->commits, 1);
  EXPECT_EQ(sink->abandonments, 0);
}

/// Returns whether the operation of that number ever came.
bool fail_one_operation(Operation failing, int failing_number, bool pinned) {
  std::atomic<bool> armed = true;
  const auto faulty =
      std::make_shared<TestDevice>(failing_number, [&](Operation operation, int number) {
        if (operation == failing && number == failing_number && armed.exchange(false))
          throw DeviceError("injected");
      });
  const auto sound = std::make_shared<TestDevice>();
  Runtime runtime = runtime_with({sound, faulty}, {.host_memory = MiB, .threads = 3});
  const auto sink = std::make_shared<DenseSink<int>>(Storage{.pinned = pinned});

  std::string message;
  try {
    runtime.write(shifted(array_of(Dense<int>::counting({12}), {.pinned = pinned})), sink,
                  in_chunks_of({1}));
  } catch (const DeviceError& error) {
    message = error.what();
  }
  const bool came = !armed.exchange(false);
  EXPECT_EQ(testing::Value(message, testing::MatchesRegex("chunk [0-9]+ on test device: injected")),
            came)
      << message;
  EXPECT_EQ(sink->commits, came ? 0 : 1);
  EXPECT_EQ(sink->abandonments, came ? 1 : 0);
  EXPECT_EQ(sound->allocated_bytes() + faulty->allocated_bytes(), 0);
  expect_to_work(runtime);
  return came;
}

TEST(Failures, OfEachDeviceOperationInTurnReachTheCallerAndLeaveTheRuntimeUsable) {
  for (const bool pinned : {false, true}) {
    for (const auto operation :
         {Operation::allocation, Operation::upload, Operation::launch, Operation::download}) {
      int number = 0;
      // How far the faulty device gets depends on how much the other takes from it.
      for (int misses = 0; misses < 5;)
        ++(fail_one_operation(operation, number, pinned) ? number : misses);
      EXPECT_GT(number, 0);
    }
  }
}

TEST(Failures, OfADeviceWhoseChunksWereTakenOverReachTheCallerToo) {
  Meeting stuck(2);
  Meeting relieved(2);
  const TestDevices both = linked_cards(
      2, all_links(TestDevice::PeerLink::absent), [&](int card, Operation operation, int number) {
        if (card == 1 && operation == Operation::upload && number == 1)
          throw DeviceError("injected");
        if (operation != Operation::launch) return;
        if (number == 0) stuck.attend();
        if (number == (card == 1 ? 0 : 11)) relieved.attend();
      });
  const auto array = shifted(array_of(Dense<int>::counting({12}), {.pinned = true}));
  EXPECT_THAT([&] { values_of(runtime_on(both), array, in_chunks_of({1})); },
              Throws<DeviceError>("injected"));
}

TEST(Failures, ToPinLeaveFewerSlotsPinnedOrNoneAndGiveAWarning) {
  for (const auto& [limit, words] :
       {std::pair{64 * MiB, "only 64.0 MiB of 128 MiB"}, std::pair{0 * MiB, "none of 128 MiB"}}) {
    const auto device = std::make_shared<TestDevice>();
    device->limit_pinning(limit);
    Runtime runtime = runtime_with({device}, {.host_memory = GiB, .threads = 16});
    const auto sink = std::make_shared<DenseSink<int>>();
    EXPECT_THAT(runtime.write(twelve(), sink, in_chunks_of({1})).warnings,
                testing::ElementsAre(testing::HasSubstr(words)));
    EXPECT_EQ(sink->dense.values, Dense<int>::counting({12}).values);
  }
}

TEST(Failures, OfADeviceToHaveItsBudgetFreeGiveASmallerPlan) {
  const auto device = std::make_shared<TestDevice>();
  device->limit_memory(16 * KiB);
  Runtime runtime = runtime_with({device}, {.device_memory = GiB, .threads = 2});
  const Dense<int> values = Dense<int>::counting({100'000});
  const auto sink = std::make_shared<DenseSink<int>>();
  EXPECT_THAT(runtime.write(array_of(values), sink).warnings,
              testing::ElementsAre(testing::HasSubstr("only 16.0 KiB to spare")));
  EXPECT_LE(device->peak_bytes(), 16 * KiB);
  EXPECT_EQ(sink->dense.values, values.values);
}

HEADRACE_ON_EACH_DEVICE(UserFailures);

TEST_P(UserFailures, OfAnyTypeAreNestedInTheError) {
  const auto step = map_chunks(twelve(), {.runs_on = RunsOn::any},
                               // NOLINTNEXTLINE(bugprone-std-exception-baseclass): as users may.
                               [](Chunk&, View<const int>, View<int>) { throw 42; });
  try {
    runtime().write(step, std::make_shared<DenseSink<int>>());
    FAIL() << "the run ended well";
  } catch (const KernelError& error) {
    EXPECT_THAT(error.what(), testing::StartsWith("chunk 0 on "));
    EXPECT_THROW(std::rethrow_if_nested(error), int);
  }
}

TEST_P(UserFailures, OfASinkToFinishLeaveNoOtherCommitted) {
  struct Late final : DenseSink<int> {
    void finish() override { throw IoError("no room after all"); }
  };
  const auto first = std::make_shared<DenseSink<int>>();
  Job job;
  job.write(twelve(), first);
  job.write(twelve(), std::make_shared<Late>());
  EXPECT_THAT([&] { runtime().run(job); }, Throws<IoError>("dense sink: no room after all"));
  EXPECT_EQ(first->commits, 0);
}

TEST_P(UserFailures, ASourceThatChangesAtTheLastMomentIsNoticed) {
  struct Changing final : DenseSource<int> {
    Changing() : DenseSource(Dense<int>::counting({12})) {}
    void verify() const override {
      if (changed) throw IoError("it has changed");
    }
    std::atomic<bool> changed = false;
  };
  const auto source = std::make_shared<Changing>();
  const auto sink = std::make_shared<DenseSink<int>>();
  const auto change = [&](const Progress& done) { source->changed = done.chunks_done == 12; };
  EXPECT_THAT(
      [&] {
        runtime().write(AnyArray(source), sink, {.chunk_shape = Shape{1}, .on_progress = change});
      },
      Throws<IoError>("dense source: it has changed"));
  EXPECT_EQ(sink->commits, 0);
}

TEST_P(UserFailures, OfASourceNameItAndTheBox) {
  struct Broken final : DenseSource<int> {
    Broken() : DenseSource(Dense<int>::counting({12})) {}
    void read(const Block& piece, std::span<std::byte> scratch) const override {
      if (piece.box.origin[0] == 8) throw std::runtime_error("bad sector");
      DenseSource::read(piece, scratch);
    }
  };
  Runtime shared = runtime({}, 2);
  const auto sink = std::make_shared<DenseSink<int>>();
  EXPECT_THAT([&] { shared.write(AnyArray(std::make_shared<Broken>()), sink, in_chunks_of({2})); },
              Throws<IoError>("could not read [8:10] of dense source: bad sector"));
  EXPECT_EQ(sink->abandonments, 1);
  expect_to_work(shared);
}

TEST_P(UserFailures, OfASinkAbandonTheOthersToo) {
  struct Full final : DenseSink<int> {
    void write(const ConstBlock& /*piece*/, std::span<std::byte> /*scratch*/) override {
      throw IoError("no room");
    }
  };
  Runtime shared = runtime({}, 2);
  const auto other = std::make_shared<DenseSink<int>>();
  Job job;
  job.write(twelve(), other);
  job.write(twelve(), std::make_shared<Full>());
  EXPECT_THAT([&] { shared.run(job, in_chunks_of({2})); },
              Throws<IoError>("of dense sink: no room"));
  EXPECT_EQ(other->commits, 0);
  EXPECT_EQ(other->abandonments, 1);
  expect_to_work(shared);
}

TEST_P(UserFailures, OfAKernelNameTheStepAndTheChunk) {
  const auto step = map_chunks(twelve(), {.name = "picky", .runs_on = RunsOn::any},
                               [](Chunk& chunk, View<const int>, View<int>) {
                                 if (chunk.origin()[0] == 0)
                                   throw std::domain_error("not this one");
                               });
  Runtime shared = runtime();
  EXPECT_THAT([&] { shared.write(step, std::make_shared<DenseSink<int>>(), in_chunks_of({2})); },
              testing::ThrowsMessage<KernelError>(AllOf(testing::StartsWith("chunk 0 on "),
                                                        testing::EndsWith("picky: not this one"))));
  expect_to_work(shared);
}

TEST(RunsWithinRuns, AreRefusedOnTheThreadsOfDevicesAndOfSinks) {
  struct Nesting final : DenseSink<int> {
    void write(const ConstBlock& /*piece*/, std::span<std::byte> /*scratch*/) override { nest(); }

    std::function<void()> nest;
  };
  Runtime shared({.devices = "cpu,cpu"});
  const auto plain = [] { return std::make_shared<DenseSink<int>>(); };
  const auto nest = [&](auto&&...) { shared.write(twelve(), plain()); };
  const auto is_refused = Throws<Error>("within one of its runs");

  const auto sink = std::make_shared<Nesting>();
  sink->nest = nest;
  EXPECT_THAT([&] { shared.write(twelve(), sink); }, is_refused);
  const AnyArray step = map_blocks({twelve()}, DType::int32, {.runs_on = RunsOn::any}, nest);
  EXPECT_THAT([&] { shared.write(step, plain()); }, is_refused);
  EXPECT_THAT([&] { shared.write(twelve(), plain(), {.on_progress = nest}); }, is_refused);
  expect_to_work(shared);
}

TEST_P(UserFailures, CancellingStopsTheRunEarly) {
  std::stop_source stop;
  std::int64_t done = 0;
  const auto cancel = [&](const Progress& progress) {
    done = progress.chunks_done;
    stop.request_stop();
  };
  Runtime shared = runtime();
  const auto sink = std::make_shared<DenseSink<int>>();
  EXPECT_THROW(
      shared.write(twelve(), sink,
                   {.chunk_shape = Shape{1}, .on_progress = cancel, .stop = stop.get_token()}),
      Cancelled);
  EXPECT_EQ(done, 1);
  EXPECT_EQ(sink->abandonments, 1);
  expect_to_work(shared);
}

TEST_P(UserFailures, ASourceThatHoldsMoreThanTheHostBudgetIsRefusedBeforeAnythingBegins) {
  const auto sink = std::make_shared<DenseSink<int>>();
  const auto hungry = array_of(Dense<int>::counting({12}), {.layout = {.host_bytes = 3 * MiB}});
  EXPECT_THAT([&] { runtime({.host_memory = 2 * MiB}).write(hungry, sink); },
              Throws<BudgetError>("6.00 MiB would do"));
  EXPECT_EQ(sink->abandonments + sink->commits, 0);
  EXPECT_LE(runtime({.host_memory = 6 * MiB}).write(hungry, sink).peak_host_bytes, 6 * MiB);
}

}  // namespace
}  // namespace headrace::test
