#include <set>
#include <utility>

#include <fmt/format.h>

#include <headrace/report.hpp>

#include "json.hpp"

namespace headrace {

// Perfetto groups tracks by process. The I/O pool is one, with a track for each thread, and each
// device is another, with a track for each stage.
std::string to_trace(const Report& report) {
  auto events = detail::Json::array();
  const auto name = [&](const char* what, int process, int thread, const std::string& text) {
    events.push_back({{"ph", "M"},
                      {"name", what},
                      {"pid", process},
                      {"tid", thread},
                      {"args", {{"name", text}}}});
  };

  std::set<std::pair<int, int>> named;
  for (const auto& [stage, track, chunk, begin, end, incoming] : report.timeline) {
    const bool on_host = stage == Stage::read || stage == Stage::write;
    const int process = on_host ? 1 : track + 2;
    const int thread =
        10000 * process + (on_host ? track : 2 * static_cast<int>(stage) + (incoming ? 1 : 0));
    if (named.emplace(process, thread).second) {
      name("process_name", process, thread, on_host ? "I/O pool" : report.devices[track].name);
      name("thread_name", process, thread,
           on_host ? fmt::format("thread {}", track)
                   : to_string(stage) + (incoming ? ", incoming" : ""));
    }
    events.push_back({{"ph", "X"},
                      {"name", to_string(stage)},
                      {"pid", process},
                      {"tid", thread},
                      {"ts", begin * 1e6},
                      {"dur", (end - begin) * 1e6},
                      {"args", {{"chunk", chunk}}}});
  }
  return detail::to_text({{"traceEvents", events}}, -1);
}

}  // namespace headrace
