#include <algorithm>
#include <ostream>

#include <fmt/format.h>

#include <headrace/report.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/units.hpp>

#include "json.hpp"

namespace headrace {
namespace {

/// Devices of one name are counted, and so are a card's shares. Ranks are not told apart, since
/// there may be thousands.
std::string devices_that_ran(const Report& report) {
  std::vector<std::pair<std::string, int>> kinds;
  for (const auto& [name, chunks, peak_bytes] : report.devices) {
    // In an iteration, a device may compute a slab that others have loaded.
    if (chunks == 0 && (report.steps == 0 || peak_bytes == 0)) continue;
    std::string kind = report.ranks > 1 ? name.substr(name.find(": ") + 2) : name;
    if (kind.starts_with("share ")) kind = "a share" + kind.substr(kind.find(" of gpu"));
    auto found = std::ranges::find(kinds, kind, &std::pair<std::string, int>::first);
    if (found == kinds.end()) found = kinds.emplace(found, kind, 0);
    ++found->second;
  }
  std::string text;
  for (const auto& [kind, count] : kinds) {
    text += text.empty() ? "; ran on " : ", ";
    text += count > 1 ? fmt::format("{} x {}", count, kind) : kind;
  }
  return text;
}

}  // namespace

std::string to_string(Stage stage) {
  constexpr std::array names{"read",  "upload",   "compute", "download",
                             "write", "exchange", "decode"};
  return names.at(static_cast<std::size_t>(stage));
}

std::string to_string(Route route) {
  constexpr std::array names{"local", "peer", "host"};
  return names.at(static_cast<std::size_t>(route));
}

Stage Timing::bottleneck() const {
  const auto time_of = [&](Stage stage) { return busy(stage); };
  const Stage on_device = std::ranges::max(
      {Stage::compute, Stage::decode, Stage::upload, Stage::download, Stage::exchange}, {},
      time_of);
  if (busy(on_device) >= busy(Stage::read) + busy(Stage::write)) return on_device;
  return std::ranges::max({Stage::read, Stage::write}, {}, time_of);
}

std::ostream& operator<<(std::ostream& out, const Report& report) {
  const Stage bottleneck = report.bottleneck();
  const double per_second = report.seconds > 0 ? 1 / report.seconds : 0;
  double rate = static_cast<double>(report.array_bytes) / 1e9 * per_second;
  if (report.resumed_chunks > 0 && report.steps == 0) {
    rate *= static_cast<double>(report.chunks) /
            static_cast<double>(report.chunks + report.resumed_chunks);
  }
  if (report.resumed_steps > 0)
    out << "after " << toolkit::counted(report.resumed_steps, "resumed step") << ", ";
  if (report.resumed_chunks > 0)
    out << "after " << toolkit::counted(report.resumed_chunks, "resumed chunk") << ", ";
  if (report.frames > 0) {
    out << fmt::format("{}, delayed {:.1f} ms on average and {:.1f} at most; ",
                       toolkit::counted(report.frames, "frame"), 1e3 * report.mean_delay_seconds,
                       1e3 * report.max_delay_seconds);
  }
  if (report.ranks > 1) out << "on " << report.ranks << " ranks, ";
  const std::string work =
      report.steps > 0
          ? fmt::format("({} at {:.2f} GB/s)", toolkit::counted(report.steps, "step"),
                        rate * static_cast<double>(report.steps))
          : fmt::format("({:.2f} GB/s), {}", rate, toolkit::counted(report.chunks, "chunk"));
  return out << fmt::format("{} in {:.2f} s {}; bottleneck: {} ({:.0f}% busy){}",
                            format_bytes(report.array_bytes), report.seconds, work,
                            to_string(bottleneck), 100 * report.busy(bottleneck) * per_second,
                            devices_that_ran(report));
}

std::string to_json(const Report& report) {
  const auto busy_in = [](const Timing& timing) {
    auto busy = detail::Json::object();
    for (const Stage stage : stages) busy[to_string(stage)] = timing.busy(stage);
    return busy;
  };
  auto passes = detail::Json::array();
  for (const Timing& pass : report.pass_timings) {
    passes.push_back({{"seconds", pass.seconds}, {"busy_seconds", busy_in(pass)}});
  }
  auto devices = detail::Json::array();
  for (const auto& [name, chunks, peak_bytes] : report.devices) {
    devices.push_back({{"name", name}, {"chunks", chunks}, {"peak_bytes", peak_bytes}});
  }
  auto exchanges = detail::Json::array();
  for (const auto& [from, to, route, bytes] : report.exchanges) {
    exchanges.push_back(
        {{"from", from}, {"to", to}, {"route", to_string(route)}, {"bytes", bytes}});
  }
  return detail::to_text({{"seconds", report.seconds},
                          {"startup_seconds", report.startup_seconds},
                          {"passes", report.passes},
                          {"chunks", report.chunks},
                          {"steps", report.steps},
                          {"resumed_chunks", report.resumed_chunks},
                          {"resumed_steps", report.resumed_steps},
                          {"array_bytes", report.array_bytes},
                          {"bytes_read", report.bytes_read},
                          {"bytes_taken_over", report.bytes_taken_over},
                          {"bytes_written", report.bytes_written},
                          {"exchange_bytes", report.exchange_bytes},
                          {"peak_host_bytes", report.peak_host_bytes},
                          {"ranks", report.ranks},
                          {"frames", report.frames},
                          {"mean_delay_seconds", report.mean_delay_seconds},
                          {"max_delay_seconds", report.max_delay_seconds},
                          {"bottleneck", to_string(report.bottleneck())},
                          {"busy_seconds", busy_in(report)},
                          {"pass_timings", passes},
                          {"devices", devices},
                          {"exchanges", exchanges},
                          {"warnings", report.warnings}});
}

}  // namespace headrace
