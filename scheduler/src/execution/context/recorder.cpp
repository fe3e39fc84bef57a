#include "recorder.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace headrace::detail {

void Recorder::time_pass(const void* task, const std::function<void()>& pass) {
  const Timing before{seconds_at(Clock::now()), report_.busy_seconds};
  report_.decode_latency_seconds = 0;
  pass();
  const auto [entry, is_new] = timing_of_task_.emplace(task, report_.pass_timings.size());
  Timing& timing =
      is_new ? report_.pass_timings.emplace_back() : report_.pass_timings[entry->second];
  timing.seconds += seconds_at(Clock::now()) - before.seconds;
  for (const Stage stage : stages) {
    timing.busy_seconds[static_cast<std::size_t>(stage)] +=
        report_.busy(stage) - before.busy(stage);
  }
  timing.decode_latency_seconds = report_.decode_latency_seconds;
  ++report_.passes;
}

void Recorder::add_span(const Label& label, int sharers, Interval interval) {
  const std::scoped_lock lock(mutex_);
  if (label.stage == Stage::decode) {
    const double seconds = std::chrono::duration<double>(interval.end - interval.begin).count();
    double& shortest = report_.decode_latency_seconds;
    shortest = shortest > 0 ? std::min(shortest, seconds) : seconds;
  }
  tracks_[{label.stage, label.track, label.incoming}].add(interval, [&](Interval part) {
    const auto& [stage, track, chunk, incoming] = label;
    const double begin = seconds_at(part.begin);
    const double end = seconds_at(part.end);
    // The two halves of an exchange through the host overlap, so only one is counted.
    if (!incoming) report_.busy_seconds[static_cast<std::size_t>(stage)] += (end - begin) / sharers;
    if (options_.trace) report_.timeline.push_back({stage, track, chunk, begin, end, incoming});
  });
}

void Recorder::warn(std::string warning) {
  const std::scoped_lock lock(mutex_);
  if (options_.on_warning) options_.on_warning(warning);
  report_.warnings.push_back(std::move(warning));
}

void Recorder::add_bytes(std::int64_t read, std::int64_t written) {
  const std::scoped_lock lock(mutex_);
  report_.bytes_read += read;
  report_.bytes_written += written;
}

void Recorder::add_taken_over(std::int64_t read) {
  const std::scoped_lock lock(mutex_);
  report_.bytes_taken_over += read;
}

void Recorder::add_exchange(int from, int to, Route route, std::int64_t bytes) {
  if (from == to) return;
  const std::scoped_lock lock(mutex_);
  exchanges_.try_emplace({from, to}, Report::Traffic{from, to, route, 0}).first->second.bytes +=
      bytes;
  report_.exchange_bytes += bytes;
}

void Recorder::add_exchange(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  report_.exchange_bytes += bytes;
}

void Recorder::add_chunk(int device, double bytes) {
  const std::scoped_lock lock(progress_mutex_);
  ++report_.devices[device].chunks;
  ++report_.chunks;
  ++progress_.chunks_done;
  announce(bytes);
}

void Recorder::add_progress(double bytes) {
  const std::scoped_lock lock(progress_mutex_);
  announce(bytes);
}

void Recorder::announce(double bytes) {
  progress_.bytes_done = std::llround(bytes_done_ += bytes);
  if (options_.on_progress) options_.on_progress(progress_);
}

void Recorder::add_nested(Report nested) {
  for (std::string& warning : std::exchange(nested.warnings, {})) {
    if (std::ranges::count(report_.warnings, warning) == 0) warn(std::move(warning));
  }
  for (const auto& [from, to, route, bytes] : std::exchange(nested.exchanges, {})) {
    add_exchange(from, to, route, bytes);
    nested.exchange_bytes -= bytes;
  }
  nested.seconds = 0;
  nested.pass_timings.clear();
  report_ += nested;
}

Report Recorder::finish() && {
  report_.seconds = seconds_at(Clock::now());
  for (const auto& [pair, traffic] : exchanges_) report_.exchanges.push_back(traffic);
  std::ranges::sort(report_.timeline, {}, &Report::Span::begin);
  return std::move(report_);
}

double Recorder::seconds_at(Clock::time_point time) const {
  return std::chrono::duration<double>(time - start_).count();
}

}  // namespace headrace::detail
