// Loops of jobs on arrays that persist, and a reduction by key of a cached file.

#include <cmath>
#include <cstdio>
#include <numeric>

#include "setup.hpp"

namespace {

using Vector = hr::Array<float>;

constexpr int iterations = 20;

struct Operator {
  HEADRACE_HD float operator()(hr::Window<float, 3> u) const {
    return 6.1F * u(0, 0, 0) - u(-1, 0, 0) - u(1, 0, 0) - u(0, -1, 0) - u(0, 1, 0) - u(0, 0, -1) -
           u(0, 0, 1);
  }
};

struct AddScaled {
  HEADRACE_HD float operator()(float x, float y) const { return x + factor * y; }

  float factor;
};

Vector add_scaled(const Vector& x, double factor, const Vector& y) {
  return hr::map(x, y, AddScaled{static_cast<float>(factor)});
}

Vector apply(const Vector& u) { return hr::stencil(u, 1, hr::Boundary::constant(0), Operator{}); }

hr::Reduction<double> dot(const Vector& x, const Vector& y) {
  return hr::reduce(std::tuple{x, y}, 0.0, std::multiplies{}, std::plus{});
}

/// The rate counts one vector for each iteration.
void conjugate_gradients(benchmark::State& state) {
  hr::Runtime runtime({.devices = setup().devices});
  const Vector source = runtime.persist(Vector(hr::generate(setup().shape, hr::Pattern::noise)));
  Vector residual = source;
  Vector direction = source;
  Vector u = runtime.persist(add_scaled(source, -1, source));
  double squares = runtime.compute(dot(source, source));
  const auto iterate = [&] {
    double turn = 0;
    for (int i = 0; i < iterations; ++i) {
      direction = runtime.persist(add_scaled(residual, turn, direction));
      hr::Job search;
      const Vector image = apply(direction);
      const auto kept_image = search.persist(image);
      const auto curvature = search.compute(dot(direction, image));
      runtime.run(search);

      hr::Job advance;
      const double length = squares / curvature.get();
      const Vector rest = add_scaled(residual, -length, kept_image.get());
      const auto kept_u = advance.persist(add_scaled(u, length, direction));
      const auto kept_rest = advance.persist(rest);
      const auto next = advance.compute(dot(rest, rest));
      runtime.run(advance);
      u = kept_u.get();
      residual = kept_rest.get();
      turn = next.get() / std::exchange(squares, next.get());
    }
  };
  for ([[maybe_unused]] auto run : state) state.SetIterationTime(runtime.measure(iterate).seconds);
  state.SetBytesProcessed(iterations * setup().bytes());
  const Vector rest = add_scaled(source, -1, apply(u));
  if (std::abs(runtime.compute(dot(rest, rest)) / squares - 1) > 0.01)
    state.SkipWithError("the residual is wrong");
}

/// A job is built, planned and run, and its result is waited for.
void small_job(benchmark::State& state, bool reduces) {
  constexpr int jobs = 2000;
  constexpr std::int64_t length = 4096;
  const std::vector ones(length, 1.0F);
  hr::Runtime runtime({.devices = setup().devices});
  const Vector one = runtime.persist(Vector(hr::memory_source(ones, {length})));
  Vector x = one;
  double sum = 0;
  const auto loop = [&] {
    for (int job = 0; job < jobs; ++job) {
      if (reduces) sum += runtime.compute(dot(x, one));
      if (!reduces) x = runtime.persist(add_scaled(x, 1, one));
    }
  };
  for ([[maybe_unused]] auto run : state)
    state.SetIterationTime(runtime.measure(loop).seconds / jobs);
  if (sum + runtime.compute(dot(x, one)) != (jobs + 1) * length)
    state.SkipWithError("the result is wrong");
}

constexpr int key_count = 2000;

/// Neighbours have unrelated keys, which is the hardest case.
struct KeyOf {
  HEADRACE_HD int operator()(float value) const {
    return static_cast<int>(hr::toolkit::bit_cast<std::uint32_t>(value) * 2654435761U % key_count);
  }
};

struct CachedFile {
  CachedFile() {
    hr::Runtime().write(hr::generate(setup().shape, hr::Pattern::noise),
                        hr::open_sink(name, {.force = true}));
  }
  CachedFile(const CachedFile&) = delete;
  CachedFile& operator=(const CachedFile&) = delete;
  ~CachedFile() { std::remove(name); }

  const char* name = "keyed_values.h5";
};

void keyed(benchmark::State& state, bool by_key) {
  static const CachedFile file;
  hr::Runtime runtime({.devices = setup().devices});
  const Vector values = hr::open<float>(file.name);
  hr::Job plain;
  hr::Job with_keys;
  const auto stats = plain.compute(hr::stats(values));
  const auto sums = with_keys.compute(
      hr::reduce_by_key(hr::map(values, KeyOf{}), key_count, values, 0.0, std::plus{}));
  runtime.run(by_key ? plain : with_keys);
  for ([[maybe_unused]] auto run : state)
    state.SetIterationTime(runtime.run(by_key ? with_keys : plain).seconds);
  state.SetBytesProcessed(setup().bytes());
  if (std::abs(std::reduce(sums.get().begin(), sums.get().end()) / stats.get().sum - 1) > 1e-9)
    state.SkipWithError("the sums are wrong");
}

BENCHMARK(conjugate_gradients)->Iterations(1)->UseManualTime();
HEADRACE_BENCHMARK(small_job, reduce, true);
HEADRACE_BENCHMARK(small_job, persist, false);
HEADRACE_BENCHMARK(keyed, stats, false);
HEADRACE_BENCHMARK(keyed, by_key, true);

}  // namespace
