#include <algorithm>

#include <headrace/report.hpp>

namespace headrace {
namespace {

void add_devices(std::vector<Report::Device>& devices, const std::vector<Report::Device>& later) {
  for (std::size_t i = 0; i < later.size(); ++i) {
    if (i == devices.size()) devices.push_back({later[i].name});
    devices[i].chunks += later[i].chunks;
    devices[i].peak_bytes = std::max(devices[i].peak_bytes, later[i].peak_bytes);
  }
}

void add_exchanges(std::vector<Report::Traffic>& exchanges,
                   const std::vector<Report::Traffic>& later) {
  for (const Report::Traffic& traffic : later) {
    const auto same = std::ranges::find_if(exchanges, [&](const Report::Traffic& other) {
      return other.from == traffic.from && other.to == traffic.to && other.route == traffic.route;
    });
    if (same == exchanges.end()) {
      exchanges.push_back(traffic);
    } else {
      same->bytes += traffic.bytes;
    }
  }
}

}  // namespace

Report& operator+=(Report& report, const Report& later) {
  if (&report == &later) return report += Report(later);
  for (Report::Span span : later.timeline) {
    span.begin += report.seconds;
    span.end += report.seconds;
    report.timeline.push_back(span);
  }
  report.seconds += later.seconds;
  report.startup_seconds += later.startup_seconds;
  std::ranges::transform(report.busy_seconds, later.busy_seconds, report.busy_seconds.begin(),
                         std::plus{});
  if (later.decode_latency_seconds > 0)
    report.decode_latency_seconds = later.decode_latency_seconds;
  if (later.frames > 0) {
    const double share =
        static_cast<double>(later.frames) / static_cast<double>(report.frames + later.frames);
    report.mean_delay_seconds += share * (later.mean_delay_seconds - report.mean_delay_seconds);
  }
  for (const auto count :
       {&Report::passes, &Report::chunks, &Report::steps, &Report::resumed_chunks,
        &Report::resumed_steps, &Report::bytes_read, &Report::bytes_taken_over,
        &Report::bytes_written, &Report::exchange_bytes, &Report::array_bytes, &Report::frames})
    report.*count += later.*count;
  report.peak_host_bytes = std::max(report.peak_host_bytes, later.peak_host_bytes);
  report.ranks = std::max(report.ranks, later.ranks);
  report.max_delay_seconds = std::max(report.max_delay_seconds, later.max_delay_seconds);
  add_devices(report.devices, later.devices);
  add_exchanges(report.exchanges, later.exchanges);
  std::ranges::copy(later.pass_timings, std::back_inserter(report.pass_timings));
  for (const std::string& warning : later.warnings) {
    if (std::ranges::count(report.warnings, warning) == 0) report.warnings.push_back(warning);
  }
  return report;
}

}  // namespace headrace
