#include <cstring>

#include <headrace/filters.hpp>
#include <headrace/project.hpp>
#include <headrace/scan.hpp>
#include <headrace/select.hpp>
#include <headrace/sort.hpp>
#include <headrace/stats.hpp>

#include "support/each_device.hpp"
#include "support/settings.hpp"
#include "support/temporary_folder.hpp"

namespace headrace::test {
namespace {

HEADRACE_ON_EACH_GROUP(Lists);

TEST_P(Lists, AreInRowMajorOrderForAnyChunksAndDensity) {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    Dice dice(seed);
    Shape shape;
    Shape chunk;
    for (std::uint64_t axis = 0; axis < seed % 4; ++axis) {
      shape.push_back(dice.between(seed == 7 ? 0 : 1, std::array{0, 90'000, 400, 50}.at(seed % 4)));
      chunk.push_back(dice.between(static_cast<int>(shape[static_cast<int>(axis)]) / 5 + 1,
                                   2 * shape[static_cast<int>(axis)] + 1));
    }
    const int rarity = std::array{1, 2, 300}.at(seed % 3);
    const auto mask =
        Dense<float>::of(shape, [&](const Index&) { return dice.one_in(rarity) ? -0.5 : 0; });
    const auto values =
        Dense<Triple>::of(shape, [&](const Index&) { return Triple::of(dice.between(0, 999)); });
    std::vector<std::int64_t> indices;
    std::vector<Triple> chosen;
    for (std::int64_t i = 0; i < shape.product(); ++i) {
      if (mask.values[i] == 0) continue;
      std::ranges::copy(position_in(Box::whole(shape), i), std::back_inserter(indices));
      chosen.push_back(values.values[i]);
    }

    const auto places = std::make_shared<DenseSink<std::int64_t>>();
    const auto elements = std::make_shared<DenseSink<Triple>>();
    Job job;
    job.write(argwhere(array_of(mask)), places);
    job.write(select(array_of(values), array_of(mask)), elements);
    runtime({.host_memory = seed % 5 == 0 ? 128 * KiB : 16 * MiB}, dice.between(1, 4))
        .run(job, in_chunks_of(chunk));
    EXPECT_EQ(places->dense.shape, (Shape{std::ssize(chosen), shape.rank()})) << seed;
    EXPECT_TRUE(places->dense.values == indices) << seed;
    EXPECT_TRUE(elements->dense.values == chosen) << seed;
  }
}

TEST_P(Lists, PersistAndTakeFurtherSteps) {
  const Array<std::int16_t> values = array_of(Dense<std::int16_t>{{2, 3}, {9, 8, 7, 6, 5, 4}});
  const List<std::int16_t> outer = select(values, array_of<std::uint8_t>({1, 0, 1}));
  Runtime both = runtime({}, 2);
  const Array<std::int16_t> kept = both.persist(outer);
  const AnyArray sorted = both.persist(outer.then([](const AnyArray& rows) { return sort(rows); }));
  EXPECT_THAT(values_of(runtime(), kept), testing::ElementsAre(9, 7, 6, 4));
  EXPECT_THAT(values_of(runtime(), Array<std::int16_t>(sorted)), testing::ElementsAre(4, 6, 7, 9));
}

TEST_P(Lists, TakeAnyByteButZeroForTrue) {
  struct Bytes final : Source {
    Bytes() : Source("bytes", {10}, DType::boolean) {}

    void read(const Block& piece, std::span<std::byte> /*scratch*/) const override {
      const std::array<std::uint8_t, 10> bytes{0, 255, 2, 0, 128, 0, 0, 1, 0, 64};
      std::memcpy(piece.data, &bytes.at(piece.box.origin[0]), piece.box.size());
    }
  };
  const AnyArray mask(std::make_shared<Bytes>());
  const auto places = std::make_shared<DenseSink<std::int64_t>>();
  runtime({}, 1).write(argwhere(mask), places);
  EXPECT_THAT(places->dense.values, testing::ElementsAre(1, 2, 4, 7, 9));
}

TEST(LongLists, WaitInScratchWithinTheHostBudget) {
  const TemporaryFolder folder;
  const AnyList all =
      argwhere(array_of(Dense<std::uint8_t>::of({300, 400}, [](const Index&) { return 1; })));
  const auto sink = std::make_shared<DenseSink<std::int64_t>>();
  const auto run_with = [&](const std::filesystem::path& scratch) {
    return Runtime({.devices = "cpu", .host_memory = 256 * KiB, .scratch = scratch})
        .write(all, sink, in_chunks_of({100, 90}));
  };
  EXPECT_THAT([&] { run_with(folder / "absent"); }, Throws<IoError>("needs a scratch folder"));
  EXPECT_EQ(sink->commits, 0);
  EXPECT_LE(run_with(folder.path()).peak_host_bytes, 256 * KiB);
  EXPECT_EQ(sink->dense.values, Dense<std::int64_t>::of({120'000, 2}, [](const Index& at) {
                                  return at[1] == 0 ? at[0] / 400 : at[0] % 400;
                                }).values);
}

template <class T>
void expect_steps_to_keep_types() {
  // An Array's constructor throws unless the step has given the type that its overload promises.
  const Array<T> array = array_of(Dense<T>::counting({3, 4}));
  const auto is_typed = []<class Result>(const Array<Result>& result) {
    return result.dtype() == dtype_of<Result>;
  };
  EXPECT_TRUE(is_typed(minimum_filter(array, 3)) && is_typed(maximum_filter(array, 3)) &&
              is_typed(median_filter(array, 3)) && is_typed(uniform_filter(array, 3)) &&
              is_typed(sort(array)) && is_typed(cumsum(array)));
  EXPECT_TRUE(is_typed(project<Statistic::sum>(array)) &&
              is_typed(project<Statistic::mean>(array, {{0}})) &&
              is_typed(project<Statistic::min>(array)) &&
              is_typed(project<Statistic::std>(array)) &&
              is_typed(project<Statistic::median>(array, {{1}})) &&
              is_typed(bin<Statistic::sum>(array, 2)) && is_typed(bin<Statistic::max>(array, 2)) &&
              is_typed(bin<Statistic::mean>(array, 2)));
}

TEST(TypedArrays, StayTypedThroughBuiltInSteps) {
  expect_steps_to_keep_types<std::uint8_t>();
  expect_steps_to_keep_types<std::int32_t>();
  expect_steps_to_keep_types<Float16>();
  expect_steps_to_keep_types<float>();
  expect_steps_to_keep_types<double>();
}

}  // namespace
}  // namespace headrace::test
