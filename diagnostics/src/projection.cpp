#include "projection.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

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

double seconds_in_passes(const Report& report) {
  return std::transform_reduce(report.pass_timings.begin(), report.pass_timings.end(), 0.0,
                               std::plus{}, [](const Timing& pass) { return pass.seconds; });
}

/// A copy engine touches each byte once. A copy between a staging buffer and a file's pages reads
/// it and writes it too. The link's time is used, since compressed bytes may be what crosses it.
double host_memory_traffic(const Report& alone, const Checkup& machine) {
  if (machine.gpus.empty()) return 2 * static_cast<double>(alone.bytes_read + alone.bytes_written);
  const Checkup::Gpu& gpu = machine.gpus.front();
  double bytes = 0;
  for (const Timing& pass : alone.pass_timings) {
    bytes += pass.busy(Stage::upload) * gpu.upload * (pass.busy(Stage::read) > 0 ? 3 : 1);
    bytes += pass.busy(Stage::download) * gpu.download * (pass.busy(Stage::write) > 0 ? 3 : 1);
  }
  return bytes;
}

/// Cards that lose little by uploading together say nothing of where their common limit lies.
double seconds_in_switch(const Report& alone, const Checkup& machine) {
  if (machine.gpus.size() < 2 || machine.all_uploading <= 0) return 0;
  if (machine.all_uploading > 0.9 * machine.uploading_apart()) return 0;
  const Checkup::Gpu& gpu = machine.gpus.front();
  double bytes = 0;
  for (const Timing& pass : alone.pass_timings) {
    bytes +=
        std::max(pass.busy(Stage::upload) * gpu.upload, pass.busy(Stage::download) * gpu.download);
  }
  return bytes / machine.all_uploading;
}

Timing project_stages(const Report& alone, const Growth& growth) {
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

}  // namespace

SharedLoad shared_load_of(const Report& alone, double core_seconds, const Checkup& machine) {
  const auto seconds_for = [](double amount, double rate) { return rate > 0 ? amount / rate : 0; };
  // The run itself shows that no load is longer than its passes, whatever the estimates say.
  const double passes = seconds_in_passes(alone);
  // Planning and committing, which lie outside the passes, keep one core busy.
  const double cores_in_passes = std::max(core_seconds - (alone.seconds - passes), 0.0);
  // Later passes read stored arrays, or the source again, and not the disk.
  const auto source_bytes = static_cast<double>(alone.pass_timings.size() > 1
                                                    ? std::min(alone.bytes_read, alone.array_bytes)
                                                    : alone.bytes_read);
  return {std::min(passes, seconds_for(cores_in_passes, machine.cores)),
          std::min(passes, seconds_for(host_memory_traffic(alone, machine), machine.memory_rate)),
          std::min(passes, seconds_in_switch(alone, machine)),
          seconds_for(source_bytes, machine.folder.disk_read)};
}

Projection project(const Report& alone, const SharedLoad& load, const Growth& growth) {
  Projection projection{project_stages(alone, growth), std::nullopt};
  const double outside_passes = alone.seconds - seconds_in_passes(alone);
  double& seconds = projection.timing.seconds;
  for (const auto& [resource, busy] : {std::pair(SharedResource::cores, load.cores / growth.cores),
                                       {SharedResource::memory, load.memory},
                                       {SharedResource::pcie_switch, load.pcie_switch}}) {
    // A load that only equals the stages' time, to rounding, is not the limit.
    const double least = outside_passes + busy * growth.work;
    if (least <= seconds * (1 + 1e-9)) continue;
    seconds = least;
    projection.shared_limit = resource;
  }
  if (load.disk > 0)
    projection.seconds_from_disk = std::max(seconds, outside_passes + load.disk * growth.work);
  return projection;
}

}  // namespace headrace::detail
