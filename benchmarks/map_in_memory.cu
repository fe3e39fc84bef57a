// A `map` from the caller's memory to the caller's memory, with each part of the pipeline added in
// turn.

#include <fstream>
#include <optional>
#include <utility>

#include "setup.hpp"

namespace {

struct Affine {
  HEADRACE_HD float operator()(float x) const { return 2 * x + 1; }
};

/// Pinning the arrays takes longer than a run, so the runs share them.
struct Arrays {
  void prepare(hr::Pin wanted) {
    if (std::exchange(pin, wanted) == wanted) return;
    job = {};
    const hr::Array<float> array(hr::memory_source(in, {std::ssize(in)}, wanted));
    job.write(hr::map(array, Affine{}), hr::memory_sink(out, wanted));
  }

  std::vector<float> in = setup().noise();
  std::vector<float> out = std::vector<float>(in.size());
  std::optional<hr::Pin> pin;
  hr::Job job;
};

void map(benchmark::State& state, hr::Pin pin, hr::Overlap overlap) {
  static Arrays arrays;
  arrays.prepare(pin);
  fill_with_zeros(arrays.out);
  hr::RuntimeOptions options{.devices = setup().devices, .device_memory = setup().bytes() / 4};
  if (pin == hr::Pin::no) options.pinned_memory = 0;
  hr::Runtime runtime(options);

  const bool traced = overlap == hr::Overlap::both_ways && !setup().trace.empty();
  hr::Report report;
  for ([[maybe_unused]] auto run : state) {
    report = runtime.run(arrays.job, {.overlap = overlap, .trace = traced});
    state.SetIterationTime(report.seconds);
  }
  state.SetBytesProcessed(setup().bytes());
  if (!holds(arrays.out, [](std::int64_t i) { return Affine{}(arrays.in[i]); }))
    state.SkipWithError("the result is wrong");
  if (traced) std::ofstream(setup().trace) << hr::to_trace(report);
}

HEADRACE_BENCHMARK(map, pageable, hr::Pin::no, hr::Overlap::none);
HEADRACE_BENCHMARK(map, pinned, hr::Pin::yes, hr::Overlap::none);
HEADRACE_BENCHMARK(map, one_way, hr::Pin::yes, hr::Overlap::one_way);
HEADRACE_BENCHMARK(map, both_ways, hr::Pin::yes, hr::Overlap::both_ways);

}  // namespace
