#pragma once

#include <optional>

#include <headrace/checkup.hpp>
#include <headrace/report.hpp>
#include <headrace/scaling.hpp>

namespace headrace::detail {

/// How a machine and a job differ from those of a run on one device, as factors.
struct Growth {
  double processors = 1;
  double links = 1;
  double storage = 1;
  double cores = 1;
  double work = 1;
};

/// The seconds for which a run on one device would keep all of something busy that further devices
/// share with it. It is 0 where nothing is known to be shared.
struct SharedLoad {
  double cores = 0;
  double memory = 0;
  double pcie_switch = 0;
  double disk = 0;  ///< This applies only if the source is not in the page cache.
};

/// @param core_seconds is the processor time that the run's threads took between them.
/// @param machine has the device of the run as its first GPU, unless that device is the CPU.
SharedLoad shared_load_of(const Report& alone, double core_seconds, const Checkup& machine);

struct Projection {
  Timing timing;
  std::optional<SharedResource> shared_limit;
  double seconds_from_disk = 0;
};

/// What the run would take then. Each pass lasts as long as its busiest stage, plus what it spent
/// beyond that, filling and emptying the pipeline. Together they last no less than the shared load.
/// Exchanges are taken to hide behind the kernels.
Projection project(const Report& alone, const SharedLoad& load, const Growth& growth);

}  // namespace headrace::detail
