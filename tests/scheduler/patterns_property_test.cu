// Seeded random jobs of each pattern of the kernel API, against loops over whole arrays.

#include <complex>
#include <set>

#include <headrace/accumulate.hpp>
#include <headrace/complex.hpp>
#include <headrace/map.hpp>
#include <headrace/reduce_by_key.hpp>
#include <headrace/stencil.hpp>

#include "support/digest.hpp"
#include "support/each_device.hpp"
#include "support/ranks.hpp"
#include "support/settings.hpp"

namespace headrace::test {
namespace {

using I = std::int64_t;
using Plane = View<const int, 2>;
using Z = Complex<double>;

/// What a job should give, and how to check that it has. Several ranks may each call `add`.
struct Pattern {
  std::function<std::function<void()>(Job&)> add;
  std::function<void()> check = [] {};
};

class Patterns : public Dice {
 public:
  explicit Patterns(std::uint64_t seed) : Dice(seed) {}

  Dense<int> noise(const Shape& of, int low = 0, int high = 250) {
    return Dense<int>::of(of, [&](const Index&) { return between(low, high); });
  }

  /// The array may lie in storage chunks that are decoded whole.
  Storage storage() {
    if (one_in(2)) return {.pinned = one_in(3)};
    return {{.storage_chunk = {between(1, 9), between(1, 9)}, .decoded_whole = true}};
  }

  /// Makes a pattern that writes one array.
  template <class T, class Build>
  static Pattern writing(const Dense<T>& expected, const Build& build) {
    const auto found = std::make_shared<Dense<T>>(zeros<T>(expected.shape));
    return {[=](Job& job) {
              job.write(build(), into(*found));
              return [] {};
            },
            [=] { EXPECT_TRUE(found->values == expected.values); }};
  }

  /// Makes a pattern that computes one reduction, which every rank checks.
  template <class T, class Build>
  static Pattern computing(const T& expected, const Build& build) {
    return {[=](Job& job) {
      return [=, found = job.compute(build())] { EXPECT_EQ(found.get(), expected); };
    }};
  }

  Shape shape{between(1, 90), between(1, 70)};
  Boundary boundary{static_cast<Boundary::Mode>(between(0, 4))};
  Dense<int> a = noise(shape);
  Dense<int> b = noise(shape);
  Array<int> first = array_of(a, storage());
  Array<int> second = array_of(b, storage());
};

struct Widen {
  HEADRACE_HD std::tuple<Triple, Z> operator()(int x, int y, View<const int, 1> table) const {
    return {Triple::of(table(x % 5)), Z(x, y) * Z(0, 1)};
  }
};

struct Differences {
  HEADRACE_HD std::tuple<int, Z> operator()(Point<2> at, Window<Triple, 2> t, Window<Z, 2> z,
                                            Window<int, 2> row) const {
    return {t(-1, 1).number() + row(0, -1) + static_cast<int>(at[0] - at[1]),
            z(1, -1) - conj(z(0, 1))};
  }
};

struct TwoWays {
  HEADRACE_HD void operator()(I y, I x) const {
    real.global(y, x) = z.global(y, x).re + sums.global(y, x);
    imaginary.global(y, x) = static_cast<int>(z.global(y, x).im);
  }

  Plane sums;
  View<const Z, 2> z;
  View<double, 2> real;
  View<int, 2> imaginary;
};

struct Join {
  HEADRACE_HD Z operator()(double real, int imaginary) const {
    return {real, static_cast<double>(imaginary)};
  }
};

Pattern several_outputs(Patterns& p) {
  const Dense<int> table = p.noise({5});
  const Dense<int> row = p.noise({p.shape[1]});
  const auto looked_up =
      Dense<int>::of(p.shape, [&](const Index& at) { return table.values[p.a[at] % 5]; });
  const auto z = [&](I y, I x) {
    return std::complex<double>(-p.b.extended({y, x}, p.boundary),
                                p.a.extended({y, x}, p.boundary));
  };
  const auto expected = Dense<Z>::of(p.shape, [&](const Index& at) {
    const I y = at[0];
    const I x = at[1];
    const auto sum =
        looked_up.extended({y - 1, x + 1}, p.boundary) + row.extended({x - 1}, p.boundary) + y - x;
    return z(y + 1, x - 1) - std::conj(z(y, x + 1)) + static_cast<double>(sum);
  });
  return Patterns::writing(expected, [&p, table, row] {
    const auto [sums, differences] =
        stencil(map(p.first, p.second, with_table(array_of(table), Widen{})), 1, p.boundary,
                Differences{}, array_of(row));
    const auto [real, imaginary] = map_chunks(
        {sums, differences}, {.runs_on = compiled_for},
        [](Chunk& chunk, Plane in, View<const Z, 2> both, View<double, 2> re, View<int, 2> im) {
          for_each(chunk, chunk.box(), TwoWays{in, both, re, im});
        });
    return map(real, imaginary, Join{});
  });
}

/// Weighs each element's neighbour below by the sum of its own row.
struct WeighedAt {
  HEADRACE_HD I operator()(I i) const {
    I row = 0;
    for (I x = 0; x < b.extent(1); ++x) row += b(i / b.extent(1) + 1, x);
    return row * a(i / b.extent(1) + 2, i % b.extent(1));
  }

  Plane a;
  Plane b;
};

Pattern typed_reduction(Patterns& p) {
  I expected = 0;
  for (I y = 0; y < p.shape[0]; ++y) {
    for (I x = 0; x < p.shape[1]; ++x) {
      for (I other = 0; other < p.shape[1]; ++other)
        expected += I{p.b[{y, other}]} * p.a.extended({y + 1, x}, p.boundary);
    }
  }
  return Patterns::computing(expected, [&p] {
    const ReduceOptions options{
        .runs_on = compiled_for,
        .halo = {1, 0},
        .boundary = p.boundary,
        .whole_axes = {1},
        .scratch = [](const Shape& chunk) { return reduce_scratch_bytes<I>(chunk.product()); }};
    const auto kernel = [](Chunk& chunk, Plane a, Plane b, I* total) {
      transform_reduce(chunk, chunk.box().size(), I{0}, WeighedAt{a, b}, Sum{}, total);
    };
    return reduce_chunks({p.first, p.second}, I{0}, options, kernel, Sum{});
  });
}

struct Product {
  HEADRACE_HD I operator()(int x, int y) const { return I{x} * y; }
};

Pattern by_key(Patterns& p) {
  const int count = p.between(1, p.one_in(2) ? 4 : 300);
  const bool by_row = p.one_in(2);
  const Dense<int> keys = p.noise({p.shape[0], by_row ? 1 : p.shape[1]}, -1, count - 1);
  std::vector<I> expected(count);
  for (I i = 0; i < p.shape.product(); ++i) {
    const int key = keys.values[by_row ? i / p.shape[1] : i];
    if (key >= 0) expected[key] += I{p.a.values[i]} * p.b.values[i];
  }
  return Patterns::computing(expected, [&p, keys, count] {
    return reduce_by_key(array_of(keys), count, std::tuple{p.first, p.second}, I{0}, Product{},
                         Sum{});
  });
}

/// The digest of products shows the order in which they are added.
struct AddProducts {
  HEADRACE_HD void operator()(I i, I j) const {
    Digest digest{totals.global(i, j)};
    for (I k = a.box().origin[1]; k < a.box().end(1); ++k)
      digest.add(a.global(i, k) * b.global(k, j));
    totals.global(i, j) = static_cast<int>(digest.state);
  }

  Plane a;
  Plane b;
  View<int, 2> totals;
};

Pattern matrix_product(Patterns& p) {
  const Dense<int> right = p.noise({p.shape[1], p.between(1, 60)});
  const auto expected = Dense<int>::of({p.shape[0], right.shape[1]}, [&](const Index& at) {
    Digest digest;
    for (I k = 0; k < p.shape[1]; ++k) digest.add(p.a[{at[0], k}] * right[{k, at[1]}]);
    return digest.state;
  });
  return Patterns::writing(expected, [&p, right, whole = std::string(p.one_in(3) ? "j" : "")] {
    return accumulate({p.first, array_of(right)}, "ik,kj->ij",
                      {.runs_on = compiled_for, .whole_axes = whole},
                      [](Chunk& chunk, Plane a, Plane b, View<int, 2> totals) {
                        for_each(chunk, chunk.box(), AddProducts{a, b, totals});
                      });
  });
}

struct ListLarge {
  HEADRACE_HD void operator()(I /*only*/) const {
    *count = 0;
    for (I y = in.box().origin[0]; y < in.box().end(0); ++y) {
      for (I x = in.box().origin[1]; x < in.box().end(1); ++x) {
        if (in.global(y, x) < least) continue;
        rows[2 * *count] = y * width + x;
        rows[2 * (*count)++ + 1] = in.global(y, x);
      }
    }
  }

  Plane in;
  int least;
  I width;
  I* rows;
  I* count;
};

Pattern list(Patterns& p) {
  const int least = std::array{0, 125, 248, 999}.at(p.between(0, 3));
  Dense<I> expected{{0, 2}, {}};
  for (I i = 0; i < p.shape.product(); ++i) {
    if (p.a.values[i] >= least) expected.values.insert(expected.values.end(), {i, p.a.values[i]});
  }
  expected.shape[0] = std::ssize(expected.values) / 2;
  return Patterns::writing(expected, [&p, least] {
    return list_blocks({p.first}, 2, {.runs_on = compiled_for},
                       [least, width = p.shape[1]](Chunk& chunk, std::span<const ConstBlock> in,
                                                   I* rows, I* count) {
                         for_each(chunk, 1,
                                  ListLarge{in[0].view<int, 2>(), least, width, rows, count});
                       });
  });
}

/// Reverses the lines along an axis, and adds their first elements.
struct Reverse {
  HEADRACE_HD void operator()(I y, I x) const {
    out.global(y, x) = axis == 0 ? in.global(in.extent(0) - 1 - y, x) + in.global(0, x)
                                 : in.global(y, in.extent(1) - 1 - x) + in.global(y, 0);
  }

  Plane in;
  View<int, 2> out;
  int axis;
};

Pattern conflicting_axes(Patterns& p) {
  std::vector<int> axes(p.between(2, 4));
  Dense<int> expected = p.a;
  for (int& axis : axes) {
    axis = p.between(0, 1);
    expected = Dense<int>::of(p.shape, [&](Index at) {
      Index start = at;
      start[axis] = 0;
      at[axis] = p.shape[axis] - 1 - at[axis];
      return expected[at] + expected[start];
    });
  }
  return Patterns::writing(expected, [&p, axes] {
    Array<int> array = p.first;
    for (const int axis : axes) {
      array = map_chunks(array, {.runs_on = compiled_for, .whole_axes = {axis}},
                         [axis](Chunk& chunk, Plane in, View<int, 2> out) {
                           for_each(chunk, chunk.box(), Reverse{in, out, axis});
                         });
    }
    return array;
  });
}

using Run = std::function<void(Patterns&, const Pattern&, RuntimeOptions)>;

void for_each_pattern(std::uint64_t rounds, const Run& run) {
  constexpr std::array makers{several_outputs, typed_reduction, by_key, matrix_product, list,
                              conflicting_axes};
  const std::uint64_t cases = thinned(makers.size() * rounds);
  const std::uint64_t first = first_seed(cases);
  for (std::uint64_t seed = first; seed < first + cases && !testing::Test::HasFailure(); ++seed) {
    Patterns random(seed);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << random.shape);
    const Pattern pattern = makers.at(seed % makers.size())(random);
    RuntimeOptions options{.host_memory = random.one_in(3) ? 64 * KiB : MiB,
                           .threads = random.between(1, 4),
                           .exchange = random.one_in(3) ? Exchange::host : Exchange::automatic};
    if (!random.one_in(4)) options.device_memory = random.between(8, 64) * KiB;
    run(random, pattern, options);
    pattern.check();
  }
}

void run_and_check(const Pattern& pattern, RuntimeOptions& options,
                   const std::function<Runtime()>& make) {
  Job job;
  const std::function<void()> check = pattern.add(job);
  const Report report = runtime_for(job, options, make).run(job);
  check();
  EXPECT_LE(report.peak_host_bytes, options.host_memory.value_or(0));
  for (const Report::Device& device : report.devices)
    EXPECT_LE(device.peak_bytes, options.device_memory.value_or(device.peak_bytes));
}

void check_patterns(const MakeRuntime& make_runtime) {
  for_each_pattern(16, [&](Patterns& random, const Pattern& pattern, RuntimeOptions options) {
    const int devices = random.between(1, 8);
    run_and_check(pattern, options, [&] { return make_runtime(options, devices, random); });
  });
}

HEADRACE_ON_EACH_GROUP(RandomPatterns);

TEST_P(RandomPatterns, EqualTheWholeArrayReference) {
  check_patterns([](const RuntimeOptions& options, int devices, Dice& /*dice*/) {
    return runtime(options, devices);
  });
}

TEST_P(RandomPatterns, EqualItOnRanks) {
  for_each_pattern(8, [](Patterns& random, const Pattern& pattern, const RuntimeOptions& chosen) {
    on_ranks(random.between(2, 4), [&](const Cluster& cluster) {
      RuntimeOptions options = chosen;
      options.cluster = cluster;
      run_and_check(pattern, options, [&] { return runtime(options, 1 + cluster.rank() % 2); });
    });
  });
}

TEST(RandomPatternsOnMixedDevices, EqualTheWholeArrayReference) {
  check_patterns(runtime_on_mixed_devices);
}

struct Fraction {
  HEADRACE_HD float operator()(Index at) const {
    return 1e4F / static_cast<float>(1 + at[0] * 7919 % 10007);
  }
};

struct Scatter {
  HEADRACE_HD int operator()(Index at) const {
    return static_cast<int>(at[0] * at[0] % 104729 % keys);
  }

  int keys;
};

TEST_P(RandomPatterns, SumFloatsByKeyToTheSameBitsOnAnyDevices) {
  const Shape shape{300'007};
  for (const int keys : {1, 2000, 70'000}) {
    const auto sums = reduce_by_key(from_function(shape, Scatter{keys}), keys,
                                    from_function(shape, Fraction{}), 0.0F, std::plus{});
    const std::vector<float> alone = runtime().compute(sums, in_chunks_of({100'000}));
    EXPECT_EQ(runtime({}, 4).compute(sums, in_chunks_of({100'000})), alone);
    std::vector<double> exact(keys);
    for (I i = 0; i < shape[0]; ++i) exact[Scatter{keys}({i})] += Fraction{}({i});
    for (int key = 0; key < keys; ++key)
      ASSERT_NEAR(alone[key], exact[key], 1e-4 * exact[key]) << key;
  }
  EXPECT_THAT(
      [] {
        runtime().compute(
            reduce_by_key(array_of<int>({0, 3, 1}), 3, array_of<int>({1, 1, 1}), 0, std::plus{}));
      },
      Throws<ValueError>("the key at (1,) is past the last of 3 keys"));
}

}  // namespace
}  // namespace headrace::test
