#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include <headrace/runtime.hpp>

namespace headrace {

/// One run of a scaling study.
struct Trial {
  Runtime& runtime;
  int devices;       ///< How many this trial's runtime has.
  int most_devices;  ///< How many the largest trial has.
};

/// Runs the job that is studied, and returns its report. Only the report's time counts.
using Experiment = std::function<Report(const Trial&)>;

struct ScalingOptions {
  /// The trials take the first of its devices, then the first two, and so on.
  RuntimeOptions runtime{};
  /// The runs on each number of devices, after one that warms up. The median counts.
  int repeat{3};
  /// Whether the experiment gives each device the same work, instead of dividing one job.
  bool weak{false};
  /// Where the job's source lies. If it is given, that disk is measured as a checkup does.
  std::optional<std::filesystem::path> folder{};
};

/// What all devices of a machine draw on, so that more of them bring no more of it.
enum class SharedResource : std::uint8_t { cores, memory, pcie_switch };

std::string to_string(SharedResource resource);

/// How a job's speed follows the number of devices.
struct Scaling {
  struct Point {
    int devices = 1;
    double seconds = 0;
    double speedup = 1;  ///< Work in a second, over one device's.
    Stage bottleneck = Stage::compute;
    /// A projection has this if the job would wait for it, and not for its busiest stage.
    std::optional<SharedResource> shared_limit{};
    /// A projection's time if the source is neither cached nor compressed. It is 0 if no disk was
    /// measured.
    double seconds_from_disk = 0;

    [[nodiscard]] double efficiency() const { return speedup / devices; }
    [[nodiscard]] std::string limit() const {
      return shared_limit ? to_string(*shared_limit) : to_string(bottleneck);
    }
  };

  struct Run : Point {
    /// What the projection's model gives for these devices, which shows how far to trust it.
    double projected_seconds = 0;
  };

  bool weak = false;
  std::vector<std::string> devices;
  std::vector<std::string> warnings;  ///< These name the cards that `all` left out, and say why.
  /// Whether some of the devices are one card, or one CPU. They then share its link and memory, and
  /// the runs say nothing about several GPUs.
  bool shared_hardware = false;
  std::vector<Run> runs;

  /// These are not measured, but worked out from the stages of the run on one device: 2, 4 and 8
  /// devices like the first, in this machine, whose shared resources are measured after the runs.
  std::vector<Point> projections;
  /// Likewise, one device with reading and writing twice as fast.
  Point with_faster_storage;
  /// Likewise, one device with half of the host's cores.
  Point with_half_the_cores;
};

/// @throws what a Runtime or the experiment does, UsageError if `repeat` is not 1 to 1000.
Scaling measure_scaling(const Experiment& experiment, const ScalingOptions& options = {});

/// A table.
std::ostream& operator<<(std::ostream& out, const Scaling& scaling);

std::string to_json(const Scaling& scaling);

/// A plot of the speedup: measured, projected and ideal.
std::string to_svg(const Scaling& scaling);

}  // namespace headrace
