#pragma once

#include <functional>

#include <headrace/detail/device.hpp>
#include <headrace/scaling.hpp>

#include "projection.hpp"

namespace headrace::detail {

/// It is called after the last trial, with the run on one device and its processor time.
using LoadFinder = std::function<SharedLoad(const Report& alone, double core_seconds)>;

/// `measure_scaling`, for devices that are open already.
Scaling study_scaling(const Experiment& experiment, const ScalingOptions& options,
                      const Devices& devices, const LoadFinder& find_load);

}  // namespace headrace::detail
