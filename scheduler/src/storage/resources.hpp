#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <headrace/detail/device.hpp>
#include <headrace/detail/pinning.hpp>

#include "device_choice.hpp"
#include "device_memory.hpp"
#include "meter.hpp"
#include "staging.hpp"

namespace headrace::detail {

/// How many ranks may run on the same cores as this one. All ranks ask together.
int ranks_on_these_cores(const Cluster& cluster);

/// What a runtime has to run jobs with, and how much of it arrays and passes hold.
struct Resources {
  /// @throws UsageError, BudgetError, DeviceError
  Resources(Devices all, const RuntimeOptions& options);
  Resources(DeviceChoice choice, const RuntimeOptions& options);

  Cluster cluster;
  Devices devices;
  std::vector<std::string> warnings;  ///< They name the cards that were left out.
  /// For each device, this counts the ranks that take from its memory.
  std::vector<int> tenants;
  std::optional<std::int64_t> device_budget;
  std::int64_t host_budget;
  std::int64_t pinned_budget;
  std::optional<std::filesystem::path> scratch;  ///< It is empty if no folder on a disk was found.
  Staging staging;
  Decode decode;

  std::vector<std::shared_ptr<DeviceMemory>> device_memories;
  std::shared_ptr<Meter> host_meter = std::make_shared<Meter>();
  std::shared_ptr<Meter> pinned_meter = std::make_shared<Meter>();

  /// It is held while a job is planned. A rank's abort may then only announce another attempt.
  mutable std::mutex planning;

  /// @throws IoError if there is none.
  [[nodiscard]] const std::filesystem::path& scratch_folder() const;

  /// Pins through the context of one of the GPUs, and not whichever the calling thread has.
  [[nodiscard]] Pinning pin(const void* data, std::int64_t bytes) const;
};

/// Those of the runtime that this thread works for, if any. A user's function that is called on
/// such a thread must not wait for that runtime.
inline thread_local const Resources* resources_served = nullptr;

}  // namespace headrace::detail
