// Seeded random iterations, run with random settings, against the same steps on whole arrays.

#include <numeric>
#include <set>
#include <sstream>

#include <headrace/map.hpp>
#include <headrace/reduce.hpp>
#include <headrace/stencil.hpp>

#include "support/each_device.hpp"
#include "support/settings.hpp"
#include "support/stirring.hpp"

namespace headrace::test {
namespace {

/// Tells the state before a step from the state after it.
struct Weigh {
  HEADRACE_HD int operator()(int before, int after) const { return before + 3 * after; }
};

bool ends(std::int64_t weight) { return weight % 4 == 0; }

Reduction<bool> weight_ends(const Array<int>& before, const Array<int>& after) {
  return reduce(map(before, after, Weigh{}), std::int64_t{0}, Sum{}).then(ends);
}

template <int Rank>
class RandomIteration : public Dice {
 public:
  explicit RandomIteration(std::uint64_t seed) : Dice(seed) {
    const int longest = std::array{0, 6000, 80, 20, 9}.at(Rank);
    for (int axis = 0; axis < Rank; ++axis) {
      shape_.push_back(between(1, one_in(4) ? 6 : longest));
      halo_.push_back(between(0, Rank < 3 || (axis == 0 && one_in(3)) ? 3 : 1));
    }
    options_.steps = between(1, Rank < 3 ? 14 : 6);
    options_.halo = std::vector(halo_.begin(), halo_.end());
    options_.boundary = {static_cast<Boundary::Mode>(between(0, 4)), 7};
    options_.check_every = between(1, 5);
    if (one_in(3)) options_.until = weight_ends;
    story << "seed " << seed << ", " << shape_ << ", halo " << halo_ << " in mode "
          << static_cast<int>(options_.boundary.mode);
    expected = noise<int>();
  }

  Array<int> graph() {
    Array<int> array = array_of(expected, {.pinned = one_in(4)});
    if (one_in(4)) array = stirred_once(array);
    array = one_in(2) ? iterated(array) : iterated(array, noise<std::uint8_t>(), noise<double>());
    if (one_in(6)) array = iterated(array);
    return one_in(4) ? stirred_once(array) : array;
  }

  /// Each of the places for the state is likely.
  RuntimeOptions runtime_options() {
    RuntimeOptions options{.host_memory = one_in(3) ? 42 * KiB : MiB,
                           .threads = between(1, 4),
                           .exchange = one_in(3) ? Exchange::host : Exchange::automatic};
    if (one_in(2)) options.device_memory = std::max(12 * KiB, between(1, 6) * shape_.product());
    return options;
  }

  Dense<int> expected;
  std::int64_t steps = 0;
  std::ostringstream story;

 private:
  template <class T>
  Dense<T> noise() {
    return Dense<T>::of(shape_, [&](const Index&) { return between(0, 250); });
  }

  Array<int> stirred_once(const Array<int>& array) {
    expected = stirred(halo_, Boundary::nearest, expected);
    return stencil<Rank>(array, options_.halo, Boundary::nearest, Stir<Rank>{halo_});
  }

  template <class... Side>
  Array<int> iterated(const Array<int>& state, const Dense<Side>&... sides) {
    for (std::int64_t step = 1; step <= options_.steps; ++step) {
      const auto before =
          std::exchange(expected, stirred(halo_, options_.boundary, expected, sides...));
      ++steps;
      if (options_.until && step % options_.check_every == 0 &&
          ends(std::transform_reduce(before.values.begin(), before.values.end(),
                                     expected.values.begin(), 0L, Sum{}, Weigh{}))) {
        break;
      }
    }
    return iterate<Rank>(state, options_, Stir<Rank>{halo_}, array_of(sides)...);
  }

  Shape shape_;
  Index halo_;
  IterateOptions<Array<int>> options_;
};

/// Adds where the plan keeps the state to `places`.
template <int Rank>
void check_case(std::uint64_t seed, const MakeRuntime& make_runtime,
                std::set<std::string>& places) {
  RandomIteration<Rank> random(seed);
  const auto sink = std::make_shared<DenseSink<int>>();
  Job job;
  job.write(random.graph(), sink);
  RuntimeOptions options = random.runtime_options();
  const int devices = random.between(1, 8);
  Runtime runtime =
      runtime_for(job, options, [&] { return make_runtime(options, devices, random); });
  const Plan plan = runtime.plan(job);
  SCOPED_TRACE(testing::Message() << random.story.str() << '\n' << plan);
  for (const Plan::Pass& pass : plan.passes) places.insert(pass.sinks[0]);

  const Report report = runtime.run(job);
  ASSERT_TRUE(sink->dense.values == random.expected.values);
  EXPECT_EQ(report.steps, random.steps);
  EXPECT_LE(report.peak_host_bytes, plan.host_budget);
  for (const Report::Device& device : report.devices) {
    EXPECT_LE(device.peak_bytes, options.device_memory.value_or(device.peak_bytes));
  }
}

void check_cases(const MakeRuntime& make_runtime) {
  const std::uint64_t cases = thinned(160);
  const std::uint64_t first = first_seed(cases);
  std::set<std::string> places;
  for (std::uint64_t seed = first; seed < first + cases && !testing::Test::HasFailure();
       seed += 4) {
    check_case<1>(seed, make_runtime, places);
    check_case<2>(seed + 1, make_runtime, places);
    check_case<3>(seed + 2, make_runtime, places);
    check_case<4>(seed + 3, make_runtime, places);
  }
  using testing::Contains, testing::EndsWith;
  EXPECT_THAT(places, Contains(EndsWith("on the devices")));
  EXPECT_THAT(places, Contains(EndsWith("memory")));
  EXPECT_THAT(places, Contains(EndsWith("in a scratch file")));
}

HEADRACE_ON_EACH_GROUP(RandomIterations);

TEST_P(RandomIterations, EqualTheWholeArrayReference) {
  check_cases([](const RuntimeOptions& options, int devices, Dice& /*dice*/) {
    return runtime(options, devices);
  });
}

TEST(RandomIterationsOnMixedDevices, EqualTheWholeArrayReference) {
  check_cases(runtime_on_mixed_devices);
}

}  // namespace
}  // namespace headrace::test
