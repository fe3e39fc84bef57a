// Yee's scheme with six fields. Rates count each field once for each half step, as a copy of it
// would read and write it once, and only the steps are timed.

#include <cmath>
#include <map>

#include "setup.hpp"

namespace {

using Field = hr::Array<float>;
using Fields = std::tuple<Field, Field, Field, Field, Field, Field>;
using W = hr::Window<float, 3>;

constexpr std::int64_t steps = 96;

struct Electric {
  HEADRACE_HD auto operator()(hr::Point<3> at, W ex, W ey, W ez, W hx, W hy, W hz) const {
    const auto d = [](W h, int axis) { return h.centre() - h.along(axis, -1); };
    const float drive = at.is(1, 2, 3) ? std::sin(0.3F * static_cast<float>(at.step)) : 0;
    return std::tuple{ex.centre() + (d(hz, 1) - d(hy, 2)) / 2,
                      ey.centre() + (d(hx, 2) - d(hz, 0)) / 2,
                      ez.centre() + (d(hy, 0) - d(hx, 1)) / 2 + drive};
  }
};

struct Magnetic {
  HEADRACE_HD auto operator()(W ex, W ey, W ez, W hx, W hy, W hz) const {
    const auto d = [](W e, int axis) { return e.along(axis, 1) - e.centre(); };
    return std::tuple{hx.centre() - (d(ez, 1) - d(ey, 2)) / 2,
                      hy.centre() - (d(ex, 2) - d(ez, 0)) / 2,
                      hz.centre() - (d(ey, 0) - d(ex, 1)) / 2};
  }
};

struct Bits {
  template <class... Value>
  HEADRACE_HD std::uint64_t operator()(Value... values) const {
    std::uint64_t digest = 0;
    ((digest = digest * 1'000'003 + hr::toolkit::bit_cast<std::uint32_t>(values)), ...);
    return digest;
  }
};

struct Outcome {
  double seconds;
  std::uint64_t digest;
  bool resident;
};

/// An observer that wants nothing still ends each temporal block, so `every` bounds their depth.
Outcome solve(const hr::RuntimeOptions& options, std::int64_t count, std::int64_t every) {
  const Field noise(hr::generate(setup().shape, hr::Pattern::noise));
  const Fields end = hr::iterate(Fields{noise, noise, noise, noise, noise, noise},
                                 {.steps = count,
                                  .boundary = hr::Boundary::constant(0),
                                  .every = {{every, [](hr::Job&, const Fields&, std::int64_t) {}}}},
                                 hr::substeps(hr::update<0, 1, 2>(Electric{}, hr::Reach{1, 0}),
                                              hr::update<3, 4, 5>(Magnetic{}, hr::Reach{0, 1})));
  hr::Job job;
  const auto digest = job.compute(hr::reduce(end, std::uint64_t{0}, Bits{}, std::plus{}));
  hr::Runtime runtime(options);
  const bool resident = runtime.plan(job).passes.at(1).resident;
  const double seconds = runtime.run(job).pass_timings.at(1).seconds;
  return {seconds, digest.get(), resident};
}

/// All ways must give the bits that one device gives with the state on it.
void fdtd(benchmark::State& state, int devices, bool resident, std::int64_t count,
          std::int64_t every) {
  hr::RuntimeOptions options{.devices = setup().devices};
  static std::map<std::int64_t, std::uint64_t> expected;
  if (!expected.contains(count)) expected[count] = solve(options, count, count).digest;
  for (int more = 1; more < devices; ++more) options.devices += "," + setup().devices;
  if (!resident) options.device_memory = 6 * setup().bytes() / 4;
  for ([[maybe_unused]] auto run : state) {
    const Outcome outcome = solve(options, count, every);
    state.SetIterationTime(outcome.seconds);
    if (outcome.digest != expected[count] || outcome.resident != resident)
      state.SkipWithError("the result or the plan is wrong");
  }
  state.SetBytesProcessed(2 * count * 6 * setup().bytes());
}

HEADRACE_BENCHMARK(fdtd, resident, 1, true, steps, steps);
HEADRACE_BENCHMARK(fdtd, resident_on_four, 4, true, steps, steps);
HEADRACE_BENCHMARK(fdtd, in_temporal_blocks, 1, false, steps, steps);
HEADRACE_BENCHMARK(fdtd, once_a_step, 1, false, 4, 1);

}  // namespace
