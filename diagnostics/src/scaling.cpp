#include <algorithm>
#include <ctime>
#include <set>

#include <fmt/format.h>

#include <headrace/scaling.hpp>

#include "examination.hpp"
#include "runtime_factory.hpp"
#include "storage/device_choice.hpp"
#include "study.hpp"

namespace headrace {
namespace detail {
namespace {

constexpr int max_repeat = 1000;

struct TimedRun {
  Report report;
  double core_seconds = 0;
};

TimedRun timed_run(const Experiment& experiment, const Trial& trial) {
  const std::clock_t used_before = std::clock();
  const auto began = Clock::now();
  Report report = experiment(trial);
  const double used = static_cast<double>(std::clock() - used_before) / CLOCKS_PER_SEC;
  // What the experiment does besides its job is taken to keep one core busy.
  const double besides =
      std::chrono::duration<double>(Clock::now() - began).count() - report.seconds;
  return {std::move(report), used - std::max(besides, 0.0)};
}

TimedRun median_run(const Experiment& experiment, const Trial& trial, int repeat) {
  experiment(trial);
  std::vector<TimedRun> runs(repeat);
  std::ranges::generate(runs, [&] { return timed_run(experiment, trial); });
  std::ranges::sort(runs, {}, [](const TimedRun& run) { return run.report.seconds; });
  return runs[runs.size() / 2];
}

/// A GPU that is named twice has no more multiprocessors. Its shares have their own, as CPU devices
/// have their own cores.
Growth growth_to(const Devices& devices) {
  std::set<std::string> cards;
  std::set<std::string> gpus;
  std::size_t others = 0;
  for (const auto& device : devices) {
    const DeviceInfo& info = device->info();
    cards.insert(info.card);
    if (info.gpu) gpus.insert(info.name);
    if (!info.gpu) ++others;
  }
  return {static_cast<double>(gpus.size() + others), static_cast<double>(cards.size())};
}

}  // namespace

Scaling study_scaling(const Experiment& experiment, const ScalingOptions& options,
                      const Devices& devices, const LoadFinder& find_load) {
  if (options.repeat < 1 || options.repeat > max_repeat) {
    throw UsageError(
        fmt::format("a job is repeated 1 to {} times, not {}", max_repeat, options.repeat));
  }
  const auto most = static_cast<int>(devices.size());
  const auto first = [&](int count) { return Devices(devices.begin(), devices.begin() + count); };
  std::vector<TimedRun> runs;
  for (int count = 1; count <= most; ++count) {
    Runtime runtime = RuntimeFactory::on(first(count), options.runtime);
    runs.push_back(median_run(experiment, {runtime, count, most}, options.repeat));
  }

  const Report& alone = runs.front().report;
  const SharedLoad load = find_load(alone, runs.front().core_seconds);
  const auto work_of = [&](int count) { return options.weak ? count : 1; };
  const auto point = [&](int count, const Timing& timing) {
    return Scaling::Point{count, timing.seconds, work_of(count) * alone.seconds / timing.seconds,
                          timing.bottleneck()};
  };
  const auto projected = [&](int count, Growth growth) {
    growth.work = work_of(count);
    const Projection projection = project(alone, load, growth);
    Scaling::Point result = point(count, projection.timing);
    result.shared_limit = projection.shared_limit;
    result.seconds_from_disk = projection.seconds_from_disk;
    return result;
  };

  Scaling scaling;
  scaling.weak = options.weak;
  scaling.shared_hardware = growth_to(devices).links < most;
  for (int count = 1; count <= most; ++count) {
    scaling.devices.push_back(devices[count - 1]->info().name);
    scaling.runs.push_back(
        {point(count, runs[count - 1].report), projected(count, growth_to(first(count))).seconds});
  }
  for (const int count : {2, 4, 8}) {
    const double factor = count;
    scaling.projections.push_back(projected(count, {.processors = factor, .links = factor}));
  }
  // Whatever makes reading and writing faster takes less of the host too.
  scaling.with_faster_storage = point(1, project(alone, {}, {.storage = 2}).timing);
  scaling.with_half_the_cores = projected(1, {.cores = 0.5});
  return scaling;
}

}  // namespace detail

Scaling measure_scaling(const Experiment& experiment, const ScalingOptions& options) {
  if (options.folder && !std::filesystem::is_directory(*options.folder))
    throw IoError(options.folder->string() + " is not a folder");
  detail::DeviceChoice choice =
      detail::choose_devices(detail::open_devices(options.runtime.devices), {});
  const auto measure_load = [&](const Report& alone, double core_seconds) {
    const std::int64_t file_bytes = std::min(alone.array_bytes, CheckupOptions{}.file_bytes);
    return detail::shared_load_of(
        alone, core_seconds,
        detail::examine_shared_resources(choice.devices, options.folder, file_bytes));
  };
  Scaling scaling = detail::study_scaling(experiment, options, choice.devices, measure_load);
  scaling.warnings = std::move(choice.warnings);
  return scaling;
}

}  // namespace headrace
