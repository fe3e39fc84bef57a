#include <cmath>
#include <functional>

#include <headrace/iterate.hpp>
#include <headrace/map.hpp>
#include <headrace/reduce.hpp>
#include <headrace/stencil.hpp>

#include "support/dense.hpp"
#include "support/each_device.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;

struct Scale {
  HEADRACE_HD double operator()(int x, float gain, std::uint8_t offset) const {
    return static_cast<double>(x) * gain + offset;
  }
};

struct AddPosition {
  HEADRACE_HD int operator()(const Index& position, int x) const {
    return x + 100 * static_cast<int>(position[0]);
  }
};

struct RowAndColumn {
  HEADRACE_HD std::int64_t operator()(const Index& position) const {
    return 10 * position[0] + position[1];
  }
};

struct Neighbours {
  HEADRACE_HD int operator()(Window<int, 1> u) const { return u(-1) + u(1); }
};

struct MedianOfFive {
  HEADRACE_HD int operator()(Window<int, 1> u) const {
    for (int i = -2; i < 2; ++i) {
      int below = 0;
      int above = 0;
      for (int j = -2; j <= 2; ++j) {
        below += u(j) < u(i) ? 1 : 0;
        above += u(j) > u(i) ? 1 : 0;
      }
      if (below <= 2 && above <= 2) return u(i);
    }
    return u(2);
  }
};

struct Diagonal {
  template <class AnyWindow>
  HEADRACE_HD int operator()(AnyWindow u) const {
    return u(-1, 0, 2);
  }
};

struct TwoToTheRight {
  HEADRACE_HD int operator()(Window<int, 2> u) const { return u(0, 2); }
};

/// Reads at a distance that only its last element asks for.
struct AlongAtTheEnd {
  HEADRACE_HD int operator()(Window<int, 2> u) const {
    return u.along(axis, u.centre() == last ? distance : 0);
  }

  int axis;
  std::int64_t distance;
  int last;
};

struct SideByState {
  HEADRACE_HD int operator()(Window<int, 1> u, Window<int, 1> side) const {
    return u(0) + side(-u(0));
  }
};

struct Range {
  int low;
  int high;
};

struct ToRange {
  HEADRACE_HD Range operator()(int x) const { return {x, x}; }
};

struct JoinRanges {
  HEADRACE_HD Range operator()(Range a, Range b) const {
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }
};

HEADRACE_ON_EACH_DEVICE(PointKernels);

TEST_P(PointKernels, MapBroadcastsInputsOfSeveralTypes) {
  const auto column = array_of(Dense<std::uint8_t>{{2, 1}, {10, 20}});
  const auto scaled =
      map(array_of(Dense<int>::counting({2, 3})), array_of<float>({1, 2, 0.5}), column, Scale{});
  EXPECT_THAT(values_of(runtime(), scaled, in_chunks_of({1, 2})),
              ElementsAre(10, 12, 11, 23, 28, 22.5));
}

TEST_P(PointKernels, MapTakesScalarsAndEmptyArrays) {
  EXPECT_THAT(values_of(runtime(), map(array_of(Dense<int>{{}, {4}}), std::negate{})),
              ElementsAre(-4));
  EXPECT_THAT(values_of(runtime(), map(array_of(Dense<int>{{3, 0}, {}}), std::negate{})),
              ElementsAre());
}

TEST_P(PointKernels, MapCoversRowsLongerThanABlockOfThreads) {
  const auto dense = Dense<int>::counting({3, 70'001});
  const auto expected =
      Dense<int>::of(dense.shape, [&](const Index& at) { return AddPosition{}(at, dense[at]); });
  EXPECT_EQ(values_of(runtime(), map_indexed(array_of(dense), AddPosition{})), expected.values);
}

TEST_P(PointKernels, FromFunctionSeesGlobalPositions) {
  EXPECT_THAT(
      values_of(runtime({}, 2), from_function({2, 3}, RowAndColumn{}), in_chunks_of({1, 2})),
      ElementsAre(0, 1, 2, 10, 11, 12));
}

TEST_P(PointKernels, MedianIsTheSameInChunksThinnerThanItsHalo) {
  const auto median = stencil(array_of<int>({5, 1, 9, 3, 7, 2, 8, 4, 6, 0, 10}), 2,
                              Boundary::reflect, MedianOfFive{});
  for (const std::int64_t chunk : {1, 5}) {
    EXPECT_THAT(values_of(runtime(), median, in_chunks_of({chunk})),
                ElementsAre(5, 5, 5, 3, 7, 4, 6, 4, 6, 6, 6));
  }
}

TEST_P(PointKernels, WrapReachesTheFarEndPastAShortLastChunk) {
  const auto sums =
      stencil(array_of<int>({1, 2, 3, 4, 5, 6, 7, 8, 9}), 1, Boundary::wrap, Neighbours{});
  EXPECT_THAT(values_of(runtime(), sums, in_chunks_of({5})),
              ElementsAre(11, 4, 6, 8, 10, 12, 14, 16, 9));
}

TEST_P(PointKernels, WrapAfterAPositionDependentMapSeesTruePositions) {
  const auto placed = map_indexed(array_of<int>({1, 2, 3, 4, 5, 6}), AddPosition{});
  EXPECT_THAT(
      values_of(runtime(), stencil(placed, 1, Boundary::wrap, Neighbours{}), in_chunks_of({2})),
      ElementsAre(608, 204, 406, 608, 810, 406));
}

TEST_P(PointKernels, AnInputUsedTwiceIsReadOnce) {
  const auto x = array_of<int>({1, 4, 9, 16, 25, 36});
  const auto sink = std::make_shared<DenseSink<int>>();
  const auto difference = map(x, stencil(x, 1, Boundary::constant(-1), Neighbours{}), std::minus{});
  const Report report = runtime().write(difference, sink, in_chunks_of({2}));
  EXPECT_THAT(sink->dense.values, ElementsAre(-2, -6, -11, -18, -27, 12));
  EXPECT_EQ(report.bytes_read, 6 * sizeof(int));
}

TEST_P(PointKernels, StencilTakesAHaloForEachAxis) {
  const auto dense = Dense<int>::counting({4, 3, 5});
  const auto expected = Dense<int>::of(dense.shape, [&](const Index& at) {
    return dense.extended({at[0] - 1, at[1], at[2] + 2}, Boundary::mirror);
  });
  const auto shifted = stencil<3>(array_of(dense), {1, 0, 2}, Boundary::mirror, Diagonal{});
  EXPECT_EQ(values_of(runtime(), shifted, in_chunks_of({3, 1, 2})), expected.values);
}

TEST_P(PointKernels, AReadPastTheHaloIsAnErrorThatNamesIt) {
  const auto grid = array_of(Dense<int>::counting({40, 50}));
  const auto run = [&](const Halo& halo, const auto& function) {
    return values_of(runtime(), stencil(grid, halo, Boundary::wrap, function));
  };
  EXPECT_THAT([&] { run(1, TwoToTheRight{}); },
              Throws<KernelError>("stencil: the kernel reads past its halo of (1, 1)"));
  EXPECT_THAT([&] { run({2, 0}, TwoToTheRight{}); }, Throws<KernelError>("halo of (2, 0)"));
  EXPECT_EQ(run({0, 2}, TwoToTheRight{})[48], 0);

  constexpr int last = 40 * 50 - 1;
  for (const AlongAtTheEnd& function : std::vector<AlongAtTheEnd>{
           {0, -2, last}, {1, 4, last}, {1, 1LL << 40, last}, {0, INT64_MIN, last}, {2, 0, last}}) {
    EXPECT_THAT([&] { run({1, 3}, function); }, Throws<KernelError>("halo of (1, 3)"));
  }
  EXPECT_EQ(run({1, 3}, AlongAtTheEnd{1, -3, last}).back(), last - 3);
}

TEST_P(PointKernels, AReadPastTheHaloEndsAnIterationOnOrOffTheDevices) {
  const auto zeros = array_of(std::vector<int>(20'000, 0));
  const auto ones = array_of(std::vector<int>(20'000, 1));
  for (const std::int64_t budget : {64 * KiB, 16 * MiB}) {
    const auto run = [&](std::int64_t steps) {
      return values_of(runtime({.device_memory = budget}, 2),
                       iterate(zeros, {.steps = steps, .halo = 2}, SideByState{}, ones));
    };
    EXPECT_EQ(run(3).back(), 3);
    for (const std::int64_t steps : {4, 9})
      EXPECT_THAT([&] { run(steps); }, Throws<KernelError>("halo of (2,)"));
  }
}

TEST_P(PointKernels, ReduceLiftsIntoAStruct) {
  const auto range = reduce(array_of(Dense<int>::counting({70, 300})), Range{1 << 30, -1},
                            ToRange{}, JoinRanges{});
  const auto width = range.then([](Range found) { return found.high - found.low; });
  EXPECT_EQ(runtime({}, 3).compute(width, in_chunks_of({33, 299})), 70 * 300 - 1);
}

TEST_P(PointKernels, ReduceOfNothingIsTheIdentity) {
  EXPECT_EQ(runtime().compute(reduce(array_of(std::vector<int>{}), 1.0, std::multiplies{})), 1.0);
}

TEST_P(PointKernels, FloatSumsHaveTheSameBitsForOnePlanOnAnyNumberOfDevices) {
  const auto dense = Dense<float>::of(
      {37, 500}, [](const Index& at) { return std::exp((at[0] * 7 + at[1]) % 61 - 30.5); });
  const auto sum = reduce(array_of(dense), 0.0, std::plus{});
  const double first = runtime().compute(sum, in_chunks_of({1, 170}));
  for (const int devices : {2, 3, 5})
    EXPECT_EQ(runtime({}, devices).compute(sum, in_chunks_of({1, 170})), first);
}

TEST(PointKernelArguments, AreCheckedWhenTheStepIsMade) {
  const auto line = array_of<int>({1, 2, 3});
  const auto plane = array_of(Dense<int>::counting({2, 2}));
  EXPECT_THAT([&] { map(line, plane, std::plus{}); }, Throws<UsageError>("do not broadcast"));
  EXPECT_THAT([&] { stencil(plane, 1, {}, Neighbours{}); }, Throws<UsageError>("1 axes"));
  EXPECT_THAT([&] { stencil(line, -1, {}, Neighbours{}); }, Throws<UsageError>("not -1"));
  EXPECT_THAT([&] { stencil(line, {1, 1}, {}, Neighbours{}); }, Throws<UsageError>("2 values"));
  EXPECT_THAT([&] { return Array<float>(line); }, Throws<UsageError>("holds int32"));
}

}  // namespace
}  // namespace headrace::test
