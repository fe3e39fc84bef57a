#include <headrace/join.hpp>
#include <headrace/metadata.hpp>

#include "support/dense.hpp"
#include "support/dice.hpp"
#include "support/each_device.hpp"

namespace headrace::test {
namespace {

HEADRACE_ON_EACH_GROUP(Joins);

TEST_P(Joins, EqualTheWholeArraysLaidEndToEnd) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    Shape shape;
    Shape chunk;
    for (int rank = dice.between(1, 4); rank > 0; --rank) {
      shape.push_back(dice.between(1, 9));
      chunk.push_back(dice.between(2, 5));
    }
    const int axis = dice.between(0, shape.rank() - 1);
    const bool stacks = dice.one_in(2);
    const auto whole = Dense<std::int16_t>::counting(shape);

    std::vector<Array<std::int16_t>> parts;
    for (std::int64_t begin = 0; begin < shape[axis];) {
      std::vector extents(shape.begin(), shape.end());
      const std::int64_t length = extents[axis] = stacks ? 1 : dice.between(0, shape[axis] - begin);
      auto part = Dense<std::int16_t>::of(Shape(extents), [&](Index at) {
        at[axis] += begin;
        return whole[at];
      });
      if (stacks) extents.erase(extents.begin() + axis);
      part.shape = Shape(extents);
      parts.push_back(array_of(part));
      begin += length;
    }
    const auto joined = stacks ? stack(parts, axis - shape.rank()) : concatenate(parts, axis);
    ASSERT_EQ(joined.shape(), shape) << "seed " << seed;
    ASSERT_EQ(values_of(runtime({}, 2), joined, in_chunks_of(chunk)), whole.values)
        << "seed " << seed;
  }
}

AnyArray days(const char* units, const std::vector<long double>& times,
              const char* quantity = "K") {
  Metadata metadata({std::ssize(times)});
  metadata.axes[0].name = "time";
  metadata.attributes.set("units", quantity);
  metadata.variables = {Variable::coordinate("time", 0, HostArray(times, DType::int32))};
  metadata.variables[0].attributes.set("units", units);
  return array_of(std::vector<int>(times.size())).with_metadata(metadata);
}

TEST(JoinedLabels, HaveTimesInTheFinestUnits) {
  const Metadata metadata =
      concatenate({days("days since 2000-01-01", {0, 1}), days("hours since 2000-01-03", {12})})
          .metadata();
  EXPECT_EQ(metadata.coordinate(0)->read(Box::whole({3})), HostArray({-48, -24, 12}, DType::int64));
  EXPECT_EQ(metadata.coordinate(0)->attributes.text("units"), "hours since 2000-01-03");
  EXPECT_EQ(metadata.attributes.text("units"), "K");
}

TEST(JoinedLabels, MustAgree) {
  const AnyArray first = days("days since 2000-01-01", {0, 1});
  EXPECT_THAT([&] { concatenate({first, days("days since 2000-01-01", {2}, "m")}); },
              Throws<UsageError>("concatenate: array 1: its units are 'm'"));
  EXPECT_THAT([&] { stack({first, days("days since 2000-01-01", {0, 2})}); },
              Throws<UsageError>("its time has other values"));
  EXPECT_THAT([&] { concatenate({first, array_of<float>({1})}); },
              Throws<UsageError>("it holds float32"));
  EXPECT_THAT([&] { concatenate({first, first}, 1); }, Throws<UsageError>("no axis 1"));
  Metadata packed = first.metadata();
  packed.attributes.set("scale_factor", 2.0);
  EXPECT_THAT([&] { concatenate({first, first.with_metadata(packed)}); },
              Throws<UsageError>("unpack the arrays first"));
}

}  // namespace
}  // namespace headrace::test
