#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include <headrace/detail/device.hpp>
#include <headrace/detail/pinning.hpp>

#include "meter.hpp"
#include "planning/staging.hpp"

namespace headrace::detail {

/// How many ranks may run on the same cores as this one. All ranks ask together.
int ranks_on_these_cores(const Cluster& cluster);

/// What a runtime has to run jobs with, and how much of it arrays and passes hold.
struct Resources {
  /// @throws UsageError, BudgetError
  Resources(Devices all, const RuntimeOptions& options);

  Cluster cluster;
  Devices devices;
  /// By device: the ranks that take from its memory.
  std::vector<int> tenants;
  std::optional<std::int64_t> device_budget;
  std::int64_t host_budget;
  std::int64_t pinned_budget;
  std::optional<std::filesystem::path> scratch;
  Staging staging;
  Decode decode;

  std::vector<std::shared_ptr<Meter>> device_meters;
  std::shared_ptr<Meter> host_meter = std::make_shared<Meter>();
  std::shared_ptr<Meter> pinned_meter = std::make_shared<Meter>();

  [[nodiscard]] std::filesystem::path scratch_folder() const {
    return scratch ? *scratch : std::filesystem::temp_directory_path();
  }

  /// Pins through the context of one of the GPUs, and not whichever the calling thread has.
  [[nodiscard]] Pinning pin(const void* data, std::int64_t bytes) const;
};

}  // namespace headrace::detail
