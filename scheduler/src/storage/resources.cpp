#include "resources.hpp"

#include <algorithm>
#include <future>

#include <headrace/detail/host_memory.hpp>
#include <headrace/detail/network.hpp>
#include <headrace/error.hpp>
#include <headrace/signature.hpp>

#include "scratch_folder.hpp"

namespace headrace::detail {
namespace {

bool is_staged(const std::shared_ptr<Device>& device) { return device->info().staged; }

std::vector<int> tenants_of(const Devices& devices, const Cluster& cluster) {
  const int of_gpus = neighbours(cluster, key_of_gpus(devices)).count;
  const int of_host = neighbours(cluster).count;
  std::vector<int> tenants;
  for (const auto& device : devices) tenants.push_back(is_staged(device) ? of_gpus : of_host);
  return tenants;
}

Staging staging_for(const Devices& devices, const RuntimeOptions& options,
                    std::int64_t host_budget) {
  if (devices.empty()) throw UsageError("a runtime needs a device");
  const int ranks = ranks_on_these_cores(options.cluster);
  Staging staging = plan_staging(options, host_budget, usable_core_count() / ranks,
                                 std::ranges::any_of(devices, is_staged));
  std::vector<Cores> nodes;
  for (const auto& device : devices) {
    const Cores& node = device->info().cores;
    if (!node.empty() && std::ranges::find(nodes, node) == nodes.end()) nodes.push_back(node);
  }
  // The nodes take threads in turn, until each has one for every core of this rank's share.
  for (std::int64_t taken = 0; taken < staging.threads; ++taken) {
    for (const Cores& node : nodes) {
      if (taken < ceil_div(std::ssize(node), ranks)) staging.nodes.push_back(node);
    }
  }
  staging.nodes.resize(staging.threads);
  return staging;
}

}  // namespace

int ranks_on_these_cores(const Cluster& cluster) {
  return neighbours(cluster, signature_of(allowed_cores())).count;
}

Resources::Resources(Devices all, const RuntimeOptions& options)
    : Resources(choose_devices(std::move(all), options.cluster), options) {}

Resources::Resources(DeviceChoice choice, const RuntimeOptions& options)
    : cluster(options.cluster),
      devices(std::move(choice.devices)),
      warnings(std::move(choice.warnings)),
      tenants(tenants_of(devices, cluster)),
      device_budget(options.device_memory),
      host_budget(
          options.host_memory.value_or(available_host_memory() / 2 / neighbours(cluster).count)),
      pinned_budget(options.pinned_memory.value_or(host_budget)),
      scratch(options.scratch ? options.scratch : default_scratch_folder()),
      staging(staging_for(devices, options, host_budget)),
      decode(options.decode) {
  const auto decodes = [&](const auto& device) {
    return device->info().multiprocessors > 0 && staging.pinned;
  };
  if (decode == Decode::gpu && std::ranges::none_of(devices, decodes))
    throw UsageError("decoding on a GPU needs one among the devices, and pinned memory");
  for (const auto& device : devices)
    device_memories.push_back(std::make_shared<DeviceMemory>(device));
}

const std::filesystem::path& Resources::scratch_folder() const {
  if (!scratch) throw IoError("the folders for temporary files are in memory, and not on a disk");
  return *scratch;
}

Pinning Resources::pin(const void* data, std::int64_t bytes) const {
  const auto device = std::ranges::find_if(devices, is_staged);
  if (device == devices.end()) return nullptr;
  return std::async(std::launch::async, [&] { return (*device)->pin(data, bytes); }).get();
}

}  // namespace headrace::detail
