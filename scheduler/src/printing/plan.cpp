#include <algorithm>
#include <ostream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/plan.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/units.hpp>

#include "json.hpp"

namespace headrace {

namespace {

std::string repetition(const Plan::Pass& pass) {
  if (pass.live) return " at most, again and again as frames arrive";
  if (pass.times == 0) return ", until the test passes";
  if (pass.may_end_early) return ", at most " + toolkit::counted(pass.times, "time");
  return pass.times > 1 ? ", " + toolkit::counted(pass.times, "time") : "";
}

std::string listed(const std::vector<std::string>& names) {
  return toolkit::printable(fmt::to_string(fmt::join(names, ", ")));
}

/// The fields of an iteration all have one name.
std::string listed_once(std::vector<std::string> names) {
  names.erase(std::ranges::unique(names).begin(), names.end());
  return listed(names);
}

void print(std::ostream& out, const Plan::Pass& pass, std::int64_t budget) {
  out << fmt::format("  {} {} of {}\n", pass.resident ? "slabs " : "chunks", pass.chunks,
                     to_string(pass.chunk_shape))
      << fmt::format("  memory {} of {} on each device\n", format_bytes(pass.device_bytes),
                     format_bytes(budget));
  if (!pass.sources.empty()) {
    out << fmt::format("  reads  {}", listed_once(pass.sources));
    if (pass.bytes_read > 0) {
      out << fmt::format(": {}, amplification {:.2f}", format_bytes(pass.bytes_read),
                         pass.amplification);
    }
    out << (pass.decodes_on_device ? ", decoded on the devices\n" : "\n");
  }
  if (!pass.steps.empty()) out << fmt::format("  steps  {}\n", listed(pass.steps));
  if (pass.exchange_bytes > 0) {
    out << fmt::format("  sends  {} between devices in each\n", format_bytes(pass.exchange_bytes));
  }
  out << fmt::format("  gives  {}{}{}\n", listed_once(pass.sinks),
                     pass.bytes_written > 0 ? ": " + format_bytes(pass.bytes_written) : "",
                     pass.encodes_on_device ? ", encoded on the devices" : "");
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Plan& plan) {
  out << fmt::format("devices  {}\n", fmt::join(plan.devices, ", "))
      << fmt::format("host     {} of {}, {} pinned, {} I/O threads\n",
                     format_bytes(plan.host_bytes), format_bytes(plan.host_budget),
                     format_bytes(plan.pinned_bytes), plan.threads);
  if (plan.ranks > 1) out << fmt::format("ranks    {}, of which this is one's share\n", plan.ranks);
  if (plan.scratch_bytes > 0) out << fmt::format("scratch  {}\n", format_bytes(plan.scratch_bytes));
  int number = 0;
  for (const Plan::Pass& pass : plan.passes) {
    out << fmt::format("pass {} over {}{}\n", ++number, to_string(pass.shape), repetition(pass));
    print(out, pass, plan.device_budget);
  }
  return out;
}

std::string to_json(const Plan& plan) {
  auto passes = detail::Json::array();
  for (const Plan::Pass& pass : plan.passes) {
    passes.push_back(
        {{"sources", pass.sources},
         {"steps", pass.steps},
         {"sinks", pass.sinks},
         {"shape", std::vector(pass.shape.begin(), pass.shape.end())},
         {"chunk_shape", std::vector(pass.chunk_shape.begin(), pass.chunk_shape.end())},
         {"chunks", pass.chunks},
         {"device_bytes", pass.device_bytes},
         {"bytes_read", pass.bytes_read},
         {"bytes_written", pass.bytes_written},
         {"amplification", pass.amplification},
         {"decodes_on_device", pass.decodes_on_device},
         {"encodes_on_device", pass.encodes_on_device},
         {"resident", pass.resident},
         {"exchange_bytes", pass.exchange_bytes},
         {"times", pass.times > 0 ? detail::Json(pass.times) : detail::Json()},
         {"may_end_early", pass.may_end_early},
         {"live", pass.live}});
  }
  return detail::to_text({{"passes", passes},
                          {"devices", plan.devices},
                          {"device_budget", plan.device_budget},
                          {"host_budget", plan.host_budget},
                          {"host_bytes", plan.host_bytes},
                          {"pinned_bytes", plan.pinned_bytes},
                          {"scratch_bytes", plan.scratch_bytes},
                          {"threads", plan.threads},
                          {"ranks", plan.ranks}});
}

}  // namespace headrace
