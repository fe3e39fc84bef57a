// Seeded random solvers of several fields and substeps, against the same steps on whole arrays.

#include <map>
#include <numeric>
#include <set>
#include <sstream>

#include <headrace/iterate.hpp>
#include <headrace/map.hpp>
#include <headrace/reduce.hpp>

#include "support/digest.hpp"
#include "support/each_device.hpp"
#include "support/ranks.hpp"
#include "support/settings.hpp"
#include "support/temporary_folder.hpp"

namespace headrace::test {
namespace {

constexpr int rank = 3;
constexpr int table_size = 7;

using State = std::tuple<Array<int>, Array<std::uint8_t>, Array<Triple>>;
using Steps = std::int64_t;

template <class T>
HEADRACE_HD int number_of(T value) {
  return value;
}

HEADRACE_HD int number_of(Triple value) { return value.number(); }

/// An update depends on its step, its place, the table, and every element within its reach.
struct Mix {
  template <class... Read>
  [[nodiscard]] HEADRACE_HD int of(Steps step, std::int64_t z, std::int64_t y, std::int64_t x,
                                   int entry, const Read&... read) const {
    Digest digest;
    digest.add(step + 3 * z + 5 * y + 7 * x + entry);
    for (auto i = -before[0]; i <= after[0]; ++i) {
      for (auto j = -before[1]; j <= after[1]; ++j) {
        for (auto k = -before[2]; k <= after[2]; ++k) (digest.add(number_of(read(i, j, k))), ...);
      }
    }
    return static_cast<int>(digest.state);
  }

  [[nodiscard]] Reach reach() const {
    return {std::vector(before.begin(), before.end()), std::vector(after.begin(), after.end())};
  }

  Index before;
  Index after;
};

template <class T>
using W = Window<T, rank>;

struct Outer {
  HEADRACE_HD std::tuple<int, Triple> operator()(Point<rank> at, W<int> a, W<std::uint8_t> b,
                                                 W<Triple> c, W<int> full, W<std::int16_t> thin,
                                                 View<const int, 1> table) const {
    const int mixed =
        mix.of(at.step, at[0], at[1], at[2], table(at.step % table_size), a, b, c, full, thin);
    return {mixed, Triple::of(mixed + 1)};
  }

  Mix mix;
};

struct Again {
  HEADRACE_HD int operator()(Point<rank> at, W<int> a, W<std::uint8_t> b, W<Triple> c, W<int> full,
                             W<std::int16_t> thin) const {
    return mix.of(at.step, at[0], at[1], at[2], 0, a, b, c, full, thin);
  }

  Mix mix;
};

template <class T>
using In = PitchedView<const T, rank>;

template <class T>
struct Around {
  HEADRACE_HD T operator()(std::int64_t i, std::int64_t j, std::int64_t k) const {
    return view.global(z + i, y + j, x + k);
  }

  const In<T>& view;
  std::int64_t z, y, x;
};

struct MixIntoScratch {
  HEADRACE_HD void operator()(std::int64_t z, std::int64_t y, std::int64_t x) const {
    mixed.global(z, y, x) = mix.of(step, z, y, x, 0, Around<int>{a, z, y, x},
                                   Around<std::uint8_t>{b, z, y, x}, Around<Triple>{c, z, y, x},
                                   Around<int>{full, z, y, x}, Around<std::int16_t>{thin, z, y, x});
  }

  Mix mix;
  Steps step;
  In<int> a;
  In<std::uint8_t> b;
  In<Triple> c;
  In<int> full;
  In<std::int16_t> thin;
  View<int, rank> mixed;
};

struct Narrow {
  HEADRACE_HD void operator()(std::int64_t z, std::int64_t y, std::int64_t x) const {
    out.global(z, y, x) = mixed.global(z, y, x);
  }

  View<int, rank> mixed;
  PitchedView<std::uint8_t, rank> out;
};

struct Middle {
  void operator()(Chunk& chunk, In<int> a, In<std::uint8_t> b, In<Triple> c, In<int> full,
                  In<std::int16_t> thin, PitchedView<std::uint8_t, rank> out) const {
    if (whole_extent > 0 && out.extent(1) != whole_extent)
      throw KernelError("the whole axis is cut");
    const View<int, rank> mixed(chunk.scratch<int>(chunk.box().size()), chunk.box());
    for_each(chunk, chunk.box(), MixIntoScratch{mix, chunk.step(), a, b, c, full, thin, mixed});
    for_each(chunk, chunk.box(), Narrow{mixed, out});
  }

  Mix mix;
  std::int64_t whole_extent;
};

struct WeighFields {
  HEADRACE_HD std::int64_t operator()(int before, int after, Triple c) const {
    return before + 3 * after + c.number();
  }
};

bool ends_solver(std::int64_t weight) { return weight % 5 == 0; }

/// A solver, what it should give, and what a run has given.
class RandomSolver : public Dice {
 public:
  explicit RandomSolver(std::uint64_t seed) : Dice(seed) {
    for (int axis = 0; axis < rank; ++axis)
      shape_.push_back(between(1, one_in(4) ? 4 : std::array{30, 12, 12}.at(axis)));
    for (Mix& mix : mixes_) {
      const bool one_sided = one_in(2);
      for (int axis = 0; axis < rank; ++axis) {
        mix.before.push_back(between(0, axis == 0 ? 2 : 1));
        mix.after.push_back(one_sided ? between(0, 1) : mix.before[axis]);
      }
    }
    Shape thin = shape_;
    for (int axis = 0; axis < rank; ++axis) thin[axis] = one_in(2) ? 1 : thin[axis];
    fields_ = {noise(shape_), noise(shape_), noise(shape_)};
    sides_ = {noise(shape_), noise(thin)};
    table_ = noise({table_size});
    story << "seed " << seed << ", " << shape_ << " beside " << thin << " in mode "
          << static_cast<int>(boundary_.mode);
    take_steps();
  }

  /// Each of the places for the state is likely.
  RuntimeOptions runtime_options() {
    RuntimeOptions options{.host_memory = one_in(4) ? 64 * KiB : MiB,
                           .threads = between(1, 4),
                           .exchange = one_in(3) ? Exchange::host : Exchange::automatic};
    if (one_in(2)) options.device_memory = std::max(24 * KiB, between(2, 20) * shape_.product());
    return options;
  }

  /// Several ranks may each call it.
  Job job() {
    const auto as = []<class T>(T, const Dense<int>& dense) {
      return array_of(Dense<T>::of(dense.shape, [&](const Index& at) { return dense[at]; }));
    };
    IterateOptions<State> options{
        .steps = most_steps_, .boundary = boundary_, .check_every = check_every_};
    if (whole_) options.whole_axes = {1};
    if (tests_) {
      options.until = [](const State& before, const State& after) {
        return reduce(std::tuple{std::get<0>(before), std::get<0>(after), std::get<2>(before)},
                      std::int64_t{0}, WeighFields{}, Sum{})
            .then(ends_solver);
      };
    }
    if (every_ > 0) {
      options.every.push_back({every_, [this](Job& job, const State& state, Steps step) {
                                 job.write(map(std::get<2>(state), FromTriple{}),
                                           into(snapshots_.at(step)));
                               }});
    }
    const State start{array_of(fields_[0]), as(std::uint8_t{}, fields_[1]),
                      map(array_of(fields_[2]), ToTriple{})};
    const auto outer =
        update<0, 2>(with_table(array_of(table_), Outer{mixes_[0]}), mixes_[0].reach());
    const auto middle = update_chunks<1>(
        {.runs_on = compiled_for,
         .reach = mixes_[1].reach(),
         .scratch = [](const Shape& part) { return scratch_bytes<int>(part.product()); }},
        Middle{mixes_[1], whole_ ? shape_[1] : 0});
    const auto solve = [&](const auto& body) {
      return iterate(start, options, body, array_of(sides_[0]), as(std::int16_t{}, sides_[1]));
    };
    const auto [a, b, c] =
        again_ ? solve(substeps(outer, middle, update<0>(Again{mixes_[2]}, mixes_[2].reach())))
               : solve(substeps(outer, middle));
    Job job;
    job.write(a, into(a_));
    job.write(b, into(b_));
    job.write(map(c, FromTriple{}), into(c_));
    return job;
  }

  void check() const {
    EXPECT_TRUE(a_.values == expected_[0].values);
    EXPECT_TRUE(std::ranges::equal(b_.values, expected_[1].values));
    EXPECT_TRUE(c_.values == expected_[2].values);
    for (const auto& [step, expected] : expected_snapshots_)
      EXPECT_TRUE(snapshots_.at(step).values == expected.values) << "step " << step;
  }

  Steps steps = 0;
  std::ostringstream story;

 private:
  Dense<int> noise(const Shape& shape) {
    return Dense<int>::of(shape, [&](const Index&) { return between(0, 250); });
  }

  [[nodiscard]] Dense<int> mixed(const Mix& mix, int entry) const {
    return Dense<int>::of(shape_, [&](const Index& at) {
      const auto around = [&](const Dense<int>& array) {
        return [&](std::int64_t i, std::int64_t j, std::int64_t k) {
          Index position{at[0] + i, at[1] + j, at[2] + k};
          for (int axis = 0; axis < rank; ++axis)
            position[axis] *= array.shape[axis] == shape_[axis] ? 1 : 0;
          return array.extended(position, boundary_);
        };
      };
      return mix.of(steps, at[0], at[1], at[2], entry, around(expected_[0]), around(expected_[1]),
                    around(expected_[2]), around(sides_[0]), around(sides_[1]));
    });
  }

  void take_steps() {
    expected_ = fields_;
    for (bool settled = false; steps < most_steps_ && !settled;) {
      const auto before = expected_;
      expected_[0] = expected_[2] = mixed(mixes_[0], table_.values[steps % table_size]);
      for (int& value : expected_[2].values) ++value;
      expected_[1] = mixed(mixes_[1], 0);
      if (again_) expected_[0] = mixed(mixes_[2], 0);
      ++steps;
      if (every_ > 0 && steps % every_ == 0) {
        expected_snapshots_[steps] = expected_[2];
        snapshots_[steps] = zeros<int>(shape_);
      }
      const auto sum = [](const Dense<int>& dense) {
        return std::reduce(dense.values.begin(), dense.values.end(), 0L);
      };
      settled = tests_ && steps % check_every_ == 0 &&
                ends_solver(sum(before[0]) + 3 * sum(expected_[0]) + sum(before[2]));
    }
    a_ = c_ = zeros<int>(shape_);
    b_ = zeros<std::uint8_t>(shape_);
    whole_ = whole_ && shape_[0] > 1;
  }

  Boundary boundary_{static_cast<Boundary::Mode>(between(0, 4))};
  Steps most_steps_ = between(1, 9);
  Steps check_every_ = between(1, 4);
  Steps every_ = one_in(2) ? between(1, 4) : 0;
  bool tests_ = one_in(3);
  bool again_ = one_in(3);
  bool whole_ = one_in(4);
  Shape shape_;
  std::array<Mix, 3> mixes_;
  std::array<Dense<int>, 3> fields_;
  std::array<Dense<int>, 2> sides_;
  Dense<int> table_;
  std::array<Dense<int>, 3> expected_;
  std::map<Steps, Dense<int>> expected_snapshots_;
  std::map<Steps, Dense<int>> snapshots_;
  Dense<int> a_;
  Dense<std::uint8_t> b_;
  Dense<int> c_;
};

/// Whether the state lay on the devices, in the plans that a test has run.
class Placements {
 public:
  void add(const Plan& plan) {
    resident_.insert(std::ranges::any_of(plan.passes, &Plan::Pass::resident));
  }

  [[nodiscard]] bool has_both() const { return resident_.size() == 2; }

 private:
  std::set<bool> resident_;
};

void for_each_solver(std::uint64_t cases,
                     const std::function<void(RandomSolver&, Placements&)>& run) {
  Placements placements;
  const std::uint64_t first = first_seed(cases);
  for (std::uint64_t seed = first; seed < first + cases && !testing::Test::HasFailure(); ++seed) {
    RandomSolver solver(seed);
    SCOPED_TRACE(solver.story.str());
    run(solver, placements);
    solver.check();
  }
  EXPECT_TRUE(placements.has_both());
}

void check_solvers(const MakeRuntime& make_runtime) {
  for_each_solver(thinned(64), [&](RandomSolver& solver, Placements& placements) {
    const Job job = solver.job();
    RuntimeOptions options = solver.runtime_options();
    const int devices = solver.between(1, 8);
    Runtime runtime =
        runtime_for(job, options, [&] { return make_runtime(options, devices, solver); });
    const Plan plan = runtime.plan(job);
    const Report report = runtime.run(job);
    EXPECT_EQ(report.steps, solver.steps);
    EXPECT_LE(report.peak_host_bytes, plan.host_budget);
    for (const Report::Device& device : report.devices)
      EXPECT_LE(device.peak_bytes, options.device_memory.value_or(device.peak_bytes)) << plan;
    placements.add(plan);
  });
}

HEADRACE_ON_EACH_GROUP(RandomSolvers);

TEST_P(RandomSolvers, EqualTheWholeArrayReference) {
  check_solvers([](const RuntimeOptions& options, int devices, Dice& /*dice*/) {
    return runtime(options, devices);
  });
}

TEST_P(RandomSolvers, EqualItOnRanks) {
  for_each_solver(thinned(32), [](RandomSolver& solver, Placements& placements) {
    const RuntimeOptions chosen = solver.runtime_options();
    const int devices = solver.between(1, 2);
    on_ranks(solver.between(2, 4), [&](const Cluster& cluster) {
      const Job job = solver.job();
      RuntimeOptions options = chosen;
      options.cluster = cluster;
      Runtime own =
          runtime_for(job, options, [&] { return runtime(options, devices + cluster.rank() % 2); });
      const Plan plan = own.plan(job);
      if (cluster.rank() == 0) placements.add(plan);
      EXPECT_EQ(own.run(job).steps, solver.steps);
    });
  });
}

TEST_P(RandomSolvers, EqualItWhenTheyAreResumed) {
  std::int64_t resumed_steps = 0;
  for_each_solver(thinned(32), [&](RandomSolver& solver, Placements& placements) {
    const Job job = solver.job();
    const TemporaryFolder folder;
    // Each run gets further, so that even a pass of many chunks ends.
    for (int allowed = solver.between(2, 6);; allowed *= 2) {
      RuntimeOptions options = solver.runtime_options();
      const int devices = solver.between(1, 3);
      Runtime next = runtime_for(job, options, [&] { return runtime(options, devices); });
      placements.add(next.plan(job));
      const std::stop_source stop;
      int calls = allowed;
      try {
        const Report report = next.run(
            job, {.on_progress =
                      [&](const Progress&) {
                        if (--calls == 0) stop.request_stop();
                      },
                  .stop = stop.get_token(),
                  .resume = Resume{folder / "journal", "solver", std::chrono::seconds(0)}});
        EXPECT_EQ(report.resumed_steps + report.steps, solver.steps);
        resumed_steps += report.resumed_steps;
        return;
      } catch (const Cancelled&) {
        continue;
      }
    }
  });
  EXPECT_GT(resumed_steps, 0);
}

TEST(RandomSolversOnMixedDevices, EqualTheWholeArrayReference) {
  check_solvers(runtime_on_mixed_devices);
}

}  // namespace
}  // namespace headrace::test
