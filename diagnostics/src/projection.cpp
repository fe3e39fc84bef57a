#include "projection.hpp"

#include <algorithm>

namespace headrace::detail {
namespace {

double capacity_for(Stage stage, const Growth& growth) {
  if (stage == Stage::read || stage == Stage::write) return growth.storage;
  return stage == Stage::compute || stage == Stage::decode ? growth.processors : growth.links;
}

double critical_seconds(const Timing& timing) {
  return std::max(timing.busy(timing.bottleneck()),
                  timing.busy(Stage::read) + timing.busy(Stage::write));
}

}  // namespace

Timing project(const Report& alone, const Growth& growth) {
  Timing whole{alone.seconds};
  for (const Timing& pass : alone.pass_timings) {
    Timing grown;
    for (const Stage stage : stages) {
      const auto i = static_cast<std::size_t>(stage);
      const double fixed =
          stage == Stage::decode ? std::min(pass.decode_latency_seconds, pass.busy(stage)) : 0;
      grown.busy_seconds.at(i) =
          fixed + (pass.busy(stage) * growth.work - fixed) / capacity_for(stage, growth);
      whole.busy_seconds.at(i) += grown.busy(stage);
    }
    // Copies on the I/O threads run side by side, so their sum can exceed the pass.
    const double before = critical_seconds(pass);
    const double scale = before > pass.seconds ? pass.seconds / before : 1;
    whole.seconds += scale * (critical_seconds(grown) - before);
  }
  return whole;
}

}  // namespace headrace::detail
