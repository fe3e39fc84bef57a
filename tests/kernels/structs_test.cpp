#include <headrace/calc.hpp>
#include <headrace/cast.hpp>
#include <headrace/complex.hpp>
#include <headrace/filters.hpp>
#include <headrace/flatfield.hpp>
#include <headrace/gaussian.hpp>
#include <headrace/heat.hpp>
#include <headrace/histogram.hpp>
#include <headrace/join.hpp>
#include <headrace/map.hpp>
#include <headrace/percentiles.hpp>
#include <headrace/project.hpp>
#include <headrace/rescale.hpp>
#include <headrace/scan.hpp>
#include <headrace/slice.hpp>
#include <headrace/sort.hpp>
#include <headrace/stats.hpp>
#include <headrace/stencil.hpp>
#include <headrace/transpose.hpp>
#include <headrace/unpack.hpp>

#include "support/each_device.hpp"
#include "support/settings.hpp"

namespace headrace::test {
namespace {

Array<Pair<float>> some_pairs() {
  return map(array_of(Dense<float>::counting({2, 3, 4})),
             [](float x) { return Pair<float>{x, -x}; });
}

TEST(Pairs, AreRefusedByEveryStepThatComputes) {
  const AnyArray numbers = array_of(Dense<float>::counting({2, 3, 4}));
  const std::vector<std::function<void(const AnyArray&)>> steps{
      [](const AnyArray& a) { stats(a); },
      [](const AnyArray& a) { cast<float>(a); },
      [](const AnyArray& a) { cast(a, DType::uint64); },
      [](const AnyArray& a) { calc("x + 1", {{"x", a}}); },
      [](const AnyArray& a) { minimum_filter(a, 3); },
      [](const AnyArray& a) { maximum_filter(a, 3); },
      [](const AnyArray& a) { uniform_filter(a, 3); },
      [](const AnyArray& a) { median_filter(a, 3); },
      [](const AnyArray& a) { gaussian(a, 1.0); },
      [](const AnyArray& a) { heat(a, {.steps = 1}); },
      [](const AnyArray& a) { histogram(a, 4); },
      [](const AnyArray& a) { percentiles(a, {50}); },
      [](const AnyArray& a) { project(a, Statistic::max, {{0}}); },
      [](const AnyArray& a) { bin(a, 2); },
      [](const AnyArray& a) { rescale(a); },
      [](const AnyArray& a) { preview(a); },
      [](const AnyArray& a) { cumsum(a); },
      [](const AnyArray& a) { sort(a); },
      [](const AnyArray& a) { unpack(a, {.missing = {1}}); },
      [&](const AnyArray& a) { flatfield(a, numbers, numbers); },
      [&](const AnyArray& a) { flatfield(numbers, a, numbers); },
      [](const AnyArray& a) { flatfield(a, std::array<std::int64_t, 2>{0, 1}); }};
  for (const auto& step : steps) {
    EXPECT_THAT([&] { step(some_pairs()); }, Throws<UsageError>("holds headrace::Pair<float>"))
        << "step " << &step - steps.data();
  }
}

TEST(Pairs, StayPairsWhereverTheyAreMoved) {
  const AnyArray pairs = some_pairs();
  Runtime cpu({.devices = "cpu"});
  for (const AnyArray& moved :
       {slice(pairs, Box::whole({1, 2, 3})), plane(pairs, 0, 1), transpose(pairs), flatten(pairs),
        take(pairs, std::array<std::int64_t, 2>{1, 0}), cpu.persist(pairs)}) {
    EXPECT_THAT([&] { stats(moved); }, Throws<UsageError>("holds headrace::Pair<float>"));
  }
  const auto last = map(cast<Pair<float>>(plane(plane(transpose(pairs), 0, 3), 0, 2)),
                        [](Pair<float> pair) { return pair.second; });
  EXPECT_THAT(values_of(std::move(cpu), last), testing::ElementsAre(-11, -23));
}

TEST(Pairs, AreNotMadeOfOtherElements) {
  EXPECT_THAT([] { cast<Pair<float>>(array_of<float>({1})); }, Throws<UsageError>("map"));
  EXPECT_THAT([] { cast<Pair<int>>(some_pairs()); },
              Throws<UsageError>("but it holds headrace::Pair<float>"));
  EXPECT_THAT(
      [] {
        stencil(some_pairs(), 1, Boundary::constant(1),
                [](Window<Pair<float>, 3> u) { return u.centre(); });
      },
      Throws<UsageError>("the only constant boundary of headrace::Pair<float> is 0"));
}

/// Moves elements that are made of counting numbers, and those numbers themselves, in the same way.
template <class T>
void expect_moves_to_match(Runtime& runtime, T (*make)(int)) {
  const Shape shape{5, 37, 41};
  const auto numbers = Dense<int>::counting(shape);
  const Array<T> elements = array_of(
      Dense<T>::of(shape, [&](const Index& at) { return make(numbers[at]); }), {.pinned = true});
  const std::vector<std::function<AnyArray(const AnyArray&)>> moves{
      [](const AnyArray& a) { return transpose(a); },
      [](const AnyArray& a) { return transpose(a, {1, 0, 2}); },
      [](const AnyArray& a) { return plane(a, 2, 3); },
      [](const AnyArray& a) { return plane(plane(plane(a, 0, 1), 0, 2), 0, 3); },
      [](const AnyArray& a) { return flatten(slice(a, {{1, 2, 3}, {3, 30, 20}})); },
      [](const AnyArray& a) {
        return broadcast_to(slice(a, Box::whole({5, 37, 1})), {2, 5, 37, 3});
      },
      [&](const AnyArray& a) { return transpose(runtime.persist(a), {0, 2, 1}); }};
  for (const auto& move : moves) {
    const auto moved_numbers = std::make_shared<DenseSink<int>>();
    const auto moved = std::make_shared<DenseSink<T>>();
    runtime.write(move(array_of(numbers)), moved_numbers);
    runtime.write(move(elements), moved);
    EXPECT_TRUE(std::ranges::equal(moved->dense.values, moved_numbers->dense.values, {}, {}, make))
        << "move " << &move - moves.data();
  }
}

HEADRACE_ON_EACH_DEVICE(WideElements);

TEST_P(WideElements, MoveAsNumbersDo) {
  using Colour = std::array<std::uint8_t, 3>;
  Runtime three = runtime({.device_memory = 256 * KiB}, 3);
  expect_moves_to_match(three, Triple::of);
  expect_moves_to_match<Colour>(three, [](int i) {
    return Colour{static_cast<std::uint8_t>(i), static_cast<std::uint8_t>(i >> 8), 7};
  });
  expect_moves_to_match<Complex<double>>(three, [](int i) { return Complex<double>(i, -i); });
  expect_moves_to_match<std::complex<float>>(three,
                                             [](int i) { return std::complex<float>(i, 1); });
}

TEST(ComplexNumbers, ComputeAsTheStandardOnesDo) {
  const std::complex<double> a(3, -4);
  const std::complex<double> b(1e200, 2e200);
  const Complex<double> own = a;
  const auto expect_near = [](std::complex<double> found, std::complex<double> expected) {
    EXPECT_LE(std::abs(found - expected), 1e-14 * std::abs(expected));
  };
  expect_near(own * b - 2.0 * own + 1.0, a * b - 2.0 * a + 1.0);
  expect_near(own / b, a / b);
  expect_near(exp(conj(own)), std::exp(std::conj(a)));
  expect_near(Complex<double>::polar(abs(own), arg(own)), a);
  EXPECT_THAT([] { stats(array_of<Complex<float>>({1})); }, Throws<UsageError>("holds complex64"));
}

}  // namespace
}  // namespace headrace::test
