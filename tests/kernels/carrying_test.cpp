// Plans that follow the storage: totals that are carried along the frames, storage chunks that are
// not cut, and arrays that stay on the devices for several passes.

#include <atomic>

#include <headrace/cast.hpp>
#include <headrace/filters.hpp>
#include <headrace/gaussian.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/percentiles.hpp>
#include <headrace/project.hpp>
#include <headrace/rescale.hpp>
#include <headrace/scan.hpp>
#include <headrace/stats.hpp>
#include <headrace/toolkit/runs.hpp>
#include <headrace/transpose.hpp>

#include "support/dense.hpp"
#include "support/dice.hpp"
#include "support/each_device.hpp"

namespace headrace::test {
namespace {

/// It is never read past its planning unless it is small, and counts what is.
struct Compressed final : Source {
  Compressed(const Shape& shape, const Shape& unit)
      : Source("frames", shape, DType::int32), unit(unit) {}

  [[nodiscard]] Layout layout() const override {
    return {.storage_chunk = unit, .decoded_whole = true};
  }

  void read(const Block& piece, std::span<std::byte> /*scratch*/) const override {
    decoded += piece.box.size();
    Index position = Index::filled(piece.box.rank(), 0);
    int* next = piece.view<int>().data();
    do {
      std::int64_t value = 0;
      for (int axis = 0; axis < position.rank(); ++axis)
        value = 31 * value + piece.box.origin[axis] + position[axis];
      *next++ = static_cast<int>(value * value % 1009) - 500;
    } while (toolkit::advance(position, piece.box.shape));
  }

  [[nodiscard]] double times_decoded() const {
    return static_cast<double>(decoded.exchange(0)) / static_cast<double>(shape().product());
  }

  Shape unit;
  mutable std::atomic<std::int64_t> decoded = 0;
};

Job writing(const AnyArray& array) {
  Job job;
  job.write(cast<double>(array), std::make_shared<DenseSink<double>>());
  return job;
}

std::vector<double> doubles_of(Runtime runtime, const AnyArray& array) {
  return values_of(std::move(runtime), cast<double>(array));
}

bool has_step(const Plan& plan, const std::string& name) {
  return std::ranges::any_of(plan.passes, [&](const Plan::Pass& pass) {
    return std::ranges::count(pass.steps, name) > 0;
  });
}

HEADRACE_ON_EACH_GROUP(Carrying);

TEST_P(Carrying, ReductionsDecodeEachFrameOnceAndEqualThoseOfOneChunk) {
  Dice dice(first_seed(1));
  for (std::uint64_t round = 0; round < thinned(30); ++round) {
    const int axis = dice.between(0, 1);
    Shape shape{3, 3, 40, 50};
    shape[axis] = dice.between(60, 150);
    Shape unit{1, 1, 40, 50};
    unit[axis] = dice.between(1, 3);
    const auto source = std::make_shared<Compressed>(shape, unit);
    const auto statistic = static_cast<Statistic>(dice.between(0, 4));
    const AnyArray input =
        cast(AnyArray(source),
             std::array{DType::int32, DType::float32, DType::float64}.at(dice.between(0, 2)));
    const AnyArray result =
        project(input, statistic, dice.one_in(3) ? std::vector{axis, 3} : std::vector{axis});
    const int devices = dice.between(1, 4);
    SCOPED_TRACE(testing::Message() << "round " << round << ", " << shape << " on " << devices);
    const RuntimeOptions tight{.device_memory = 1500 * KiB};
    ASSERT_TRUE(has_step(runtime(tight, devices).plan(writing(result)),
                         "totals along axis " + std::to_string(axis)));

    const std::vector<double> found = doubles_of(runtime(tight, devices), result);
    EXPECT_EQ(source->times_decoded(), 1);
    EXPECT_EQ(doubles_of(runtime(tight, devices), result), found);
    EXPECT_THAT(found, testing::Pointwise(testing::DoubleNear(1e-4),
                                          doubles_of(Runtime({.devices = "cpu"}), result)));
  }
}

TEST_P(Carrying, AScanTakesOnePassUnlessItsResultNeedsAHalo) {
  const RuntimeOptions tight{.device_memory = 600 * KiB};
  for (const Shape& shape : {Shape{150, 30, 40}, Shape{400'000, 1, 1}}) {
    const auto source =
        std::make_shared<Compressed>(shape, Shape{shape[0] / 150, shape[1], shape[2]});
    const AnyArray sums = cumsum(AnyArray(source), 0);
    EXPECT_EQ(runtime(tight).plan(writing(sums)).passes.size(), 1);
    for (const AnyArray& result : {sums, maximum_filter(sums, {3, 1, 1})})
      EXPECT_EQ(doubles_of(runtime(tight), result),
                doubles_of(Runtime({.devices = "cpu"}), result));
  }
}

TEST(CarriedScan, CountsTheChunksThatALaterStepSkips) {
  constexpr std::int64_t first_frame = 100;
  const AnyArray sums = cumsum(
      cast<double>(AnyArray(std::make_shared<Compressed>(Shape{150, 30, 40}, Shape{1, 30, 40}))),
      0);
  const auto is_wanted = [](const Box& box) { return box.origin[0] + box.shape[0] > first_frame; };
  const AnyArray late =
      map_blocks({sums}, DType::float64,
                 {.runs_on = RunsOn::cpu,
                  .input_box = [&](const Box& box,
                                   int) { return is_wanted(box) ? box : Box::whole({0, 0, 0}); }},
                 [&](Chunk& /*chunk*/, std::span<const ConstBlock> in, const Block& out) {
                   std::fill_n(out.data, out.bytes(), std::byte{});
                   std::copy_n(in[0].data, in[0].bytes(), out.data);
                 });
  const auto found = doubles_of(Runtime({.devices = "cpu", .device_memory = 600 * KiB}), late);
  const auto expected = doubles_of(Runtime({.devices = "cpu"}), sums);
  EXPECT_TRUE(std::equal(expected.begin() + first_frame * 30 * 40, expected.end(),
                         found.begin() + first_frame * 30 * 40));
}

TEST_P(Carrying, MemoryDoesNotGrowWithTheFrames) {
  const auto peaks = [&](std::int64_t frames, const auto& step) {
    const AnyArray stack(std::make_shared<Compressed>(Shape{frames, 500, 500}, Shape{1, 500, 500}));
    const Plan plan = runtime({.device_memory = 48 * MiB}).plan(writing(step(stack)));
    return std::pair(plan.host_bytes + plan.scratch_bytes,
                     std::ranges::max(plan.passes, {}, &Plan::Pass::device_bytes).device_bytes);
  };
  const auto sum = [](const AnyArray& stack) { return project(stack, Statistic::sum, {{0}}); };
  const auto scan = [](const AnyArray& stack) { return cumsum(stack, 0); };
  EXPECT_EQ(peaks(1000, sum), peaks(10'000, sum));
  EXPECT_EQ(peaks(1000, scan), peaks(10'000, scan));
}

HEADRACE_ON_EACH_DEVICE(FollowingTheStorage);

TEST_P(FollowingTheStorage, NoChunkCutsAStorageChunkThatFits) {
  const AnyArray volume(std::make_shared<Compressed>(Shape{1100, 1900, 2050}, Shape{64, 64, 64}));
  Job job;
  job.compute(stats(volume));
  const auto expect_whole = [&](const Job& planned, std::int64_t unit) {
    const Plan::Pass pass =
        runtime({.device_memory = 60 * MiB, .host_memory = 256 * MiB}).plan(planned).passes.at(0);
    for (int axis = 0; axis < 3; ++axis)
      EXPECT_TRUE(pass.chunk_shape[axis] % unit == 0 || pass.chunk_shape[axis] == pass.shape[axis])
          << pass.chunk_shape;
    EXPECT_NEAR(pass.amplification, 1, 0.01);
  };
  expect_whole(job, 64);
  Job binning;
  binning.compute(stats(bin(volume, 2, Statistic::max)));
  expect_whole(binning, 32);
}

TEST_P(FollowingTheStorage, ThePrintedAmplificationIsWhatIsDecoded) {
  Dice dice(first_seed(1));
  for (std::uint64_t round = 0; round < thinned(60); ++round) {
    const Shape shape{dice.between(20, 60), dice.between(20, 60), dice.between(20, 60)};
    const auto source = std::make_shared<Compressed>(
        shape, Shape{dice.between(1, 16), dice.between(4, 20), dice.between(8, 20)});
    const AnyArray input(source);
    const std::array steps{input, gaussian(input, 1.0), bin(input, 2, Statistic::max),
                           transpose(input, {{2, 0, 1}})};
    const Job job = writing(steps.at(dice.between(0, 3)));
    RunOptions options;
    if (dice.one_in(2))
      options.chunk_shape = Shape{dice.between(3, 20), dice.between(3, 20), dice.between(3, 20)};
    Runtime device = runtime(
        {.device_memory = MiB, .host_memory = dice.one_in(2) ? 16 * MiB : 300 * KiB, .threads = 1});
    const double printed = device.plan(job, options).passes.at(0).amplification;
    device.run(job, options);
    EXPECT_NEAR(source->times_decoded(), printed, 1e-9) << "round " << round;
  }
}

TEST_P(FollowingTheStorage, AnArrayThatSeveralPassesReadIsDecodedOnceIfItFits) {
  const auto source = std::make_shared<Compressed>(Shape{40, 100, 100}, Shape{1, 100, 100});
  const AnyArray stretched = rescale(AnyArray(source));
  const std::vector<double> kept = doubles_of(runtime({.device_memory = 16 * MiB}, 2), stretched);
  EXPECT_LT(source->times_decoded(), 2);
  EXPECT_EQ(doubles_of(runtime({.device_memory = 16 * MiB}), stretched), kept);
  EXPECT_EQ(source->times_decoded(), 1);
  EXPECT_EQ(doubles_of(runtime({.device_memory = MiB}), stretched), kept);
  EXPECT_GE(source->times_decoded(), 3);
}

}  // namespace
}  // namespace headrace::test
