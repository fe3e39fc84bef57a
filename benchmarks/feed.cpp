// `stats` of frames that are pushed from the caller's buffers, as fast as the job lets go of them.

#include <algorithm>
#include <numeric>
#include <thread>

#include "setup.hpp"

namespace {

/// A detector fills the buffers by DMA, at no cost to the host's cores. So they are filled once,
/// and the producer only goes round them.
void feed(benchmark::State& state) {
  const hr::Shape frame{setup().shape[1], setup().shape[2]};
  const std::int64_t frames_in_ring = std::min<std::int64_t>(setup().shape[0], 32);
  const std::int64_t laps = 4 * setup().shape[0] / frames_in_ring;
  std::vector<float> ring(frames_in_ring * frame.product());
  std::ranges::generate(
      ring, [next = 0U]() mutable { return static_cast<float>(next++ * 2654435761U >> 22); });
  const hr::Feed feed(frame, hr::DType::float32,
                      {.buffers = {std::as_writable_bytes(std::span(ring))}});

  // Pinning is no part of the rate, nor of a delay: a source that has pinned the ring keeps it so.
  const auto pinned = hr::memory_source(ring, {std::ssize(ring)}, hr::Pin::yes);
  hr::Runtime runtime({.devices = setup().devices});
  runtime.compute(hr::stats(hr::AnyArray(pinned)));

  hr::Result<hr::Stats> stats;
  for ([[maybe_unused]] auto run : state) {
    const std::jthread producer([&] {
      try {
        for (std::int64_t i = 0; i < laps * frames_in_ring; ++i) {
          std::ignore = feed.claim();
          feed.push();
        }
        feed.close();
      } catch (const hr::Cancelled&) {
        return;
      }
    });
    const hr::Report report = runtime.run(feed, [&](hr::Job& job, const hr::AnyArray& frames) {
      stats = job.compute(hr::stats(frames));
    });
    state.SetIterationTime(report.seconds);
    state.SetBytesProcessed(report.array_bytes);
    state.counters["mean_delay_ms"] = 1e3 * report.mean_delay_seconds;
    state.counters["max_delay_ms"] = 1e3 * report.max_delay_seconds;
  }
  if (stats.get().sum != static_cast<double>(laps) * std::accumulate(ring.begin(), ring.end(), 0.0))
    state.SkipWithError("the result is wrong");
}

BENCHMARK(feed)->Iterations(1)->UseManualTime();

}  // namespace
