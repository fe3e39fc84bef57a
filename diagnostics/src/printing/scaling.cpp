#include <array>
#include <ostream>

#include <fmt/format.h>

#include <headrace/scaling.hpp>

#include "printing/json.hpp"

namespace headrace {
namespace {

constexpr const char* heading = "  devices    seconds  speedup  efficiency  limited by";

std::string row_of(const Scaling::Point& point) {
  return fmt::format("  {:7} {:10.4f} {:8.2f} {:10.0f}%  {}", point.devices, point.seconds,
                     point.speedup, 100 * point.efficiency(), point.limit());
}

detail::Json json_of(const Scaling::Point& point) {
  return {{"devices", point.devices},
          {"seconds", point.seconds},
          {"speedup", point.speedup},
          {"efficiency", point.efficiency()},
          {"bottleneck", to_string(point.bottleneck)}};
}

detail::Json json_of_projection(const Scaling::Point& point) {
  detail::Json json = json_of(point);
  json["shared_limit"] = point.shared_limit ? detail::Json(point.limit()) : detail::Json();
  json["seconds_from_disk"] =
      point.seconds_from_disk > 0 ? detail::Json(point.seconds_from_disk) : detail::Json();
  return json;
}

}  // namespace

std::string to_string(SharedResource resource) {
  constexpr std::array names{"host cores", "host memory", "PCIe switch"};
  return names.at(static_cast<std::size_t>(resource));
}

std::ostream& operator<<(std::ostream& out, const Scaling& scaling) {
  out << fmt::format("{} scaling, measured\n{}  projected s  adding\n",
                     scaling.weak ? "Weak" : "Strong", heading);
  for (const Scaling::Run& run : scaling.runs) {
    out << fmt::format("{:<53}{:13.4f}  {}\n", row_of(run), run.projected_seconds,
                       scaling.devices[run.devices - 1]);
  }
  for (const std::string& warning : scaling.warnings) out << warning << ".\n";
  if (scaling.shared_hardware) {
    out << "These devices share one card or CPU, and its memory: they are not several GPUs.\n";
  }
  const bool knows_disk = scaling.projections[0].seconds_from_disk > 0;
  out << fmt::format("\nProjection, not measured: this host with more devices like {}\n{}{}\n",
                     scaling.devices[0], heading, knows_disk ? "  from disk s" : "");
  for (const Scaling::Point& point : scaling.projections) {
    out << (knows_disk ? fmt::format("{:<54}{:12.4f}", row_of(point), point.seconds_from_disk)
                       : row_of(point))
        << '\n';
  }
  return out << fmt::format(
             "By this projection a second device gives {:.2f} times the speed, reading and "
             "writing twice as fast give {:.2f}, and half of the cores give {:.2f}.\n",
             scaling.projections[0].speedup, scaling.with_faster_storage.speedup,
             scaling.with_half_the_cores.speedup);
}

std::string to_json(const Scaling& scaling) {
  auto runs = detail::Json::array();
  for (const Scaling::Run& run : scaling.runs) {
    runs.emplace_back(json_of(run))["projected_seconds"] = run.projected_seconds;
  }
  auto projections = detail::Json::array();
  for (const Scaling::Point& point : scaling.projections)
    projections.push_back(json_of_projection(point));
  return detail::to_text(
      {{"scaling", scaling.weak ? "weak" : "strong"},
       {"devices", scaling.devices},
       {"warnings", scaling.warnings},
       {"shared_hardware", scaling.shared_hardware},
       {"runs", runs},
       {"projections", projections},
       {"projection_with_faster_storage", json_of(scaling.with_faster_storage)},
       {"projection_with_half_the_cores", json_of_projection(scaling.with_half_the_cores)}});
}

}  // namespace headrace
