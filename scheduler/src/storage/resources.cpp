#include "resources.hpp"

#include <algorithm>
#include <future>

#include <headrace/detail/host_memory.hpp>
#include <headrace/detail/network.hpp>
#include <headrace/error.hpp>
#include <headrace/signature.hpp>

namespace headrace::detail {
namespace {

bool is_staged(const std::shared_ptr<Device>& device) { return device->info().staged; }

std::string key_of_gpus(const Devices& devices) {
  std::string key;
  for (const auto& device : devices) {
    const DeviceInfo& info = device->info();
    if (info.staged) key += signature_of(info.bus.empty() ? info.card : info.bus.string());
  }
  return key;
}

/// Ranks on one machine that name the same GPUs take them in turn, and share them if there are
/// fewer.
Devices dealt(Devices devices, const Cluster& cluster) {
  const auto [place, ranks] = neighbours(cluster, key_of_gpus(devices));
  const auto hands = std::min<std::int64_t>(ranks, std::ranges::count_if(devices, is_staged));
  Devices own;
  for (int gpu = 0; auto& device : devices) {
    if (!is_staged(device) || gpu++ % hands == place % hands) own.push_back(std::move(device));
  }
  return own;
}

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
  std::vector<Cores> nodes;
  std::size_t cores = 0;
  for (const auto& device : devices) {
    const Cores& node = device->info().cores;
    if (node.empty() || std::ranges::find(nodes, node) != nodes.end()) continue;
    nodes.push_back(node);
    cores += node.size();
  }
  if (nodes.empty()) cores = allowed_cores().size();
  cores /= ranks_on_these_cores(options.cluster);
  Staging staging = plan_staging(options, host_budget, static_cast<int>(cores),
                                 std::ranges::any_of(devices, is_staged));
  staging.nodes = std::move(nodes);
  return staging;
}

}  // namespace

int ranks_on_these_cores(const Cluster& cluster) {
  return neighbours(cluster, signature_of(allowed_cores())).count;
}

Resources::Resources(Devices all, const RuntimeOptions& options)
    : cluster(options.cluster),
      devices(dealt(std::move(all), cluster)),
      tenants(tenants_of(devices, cluster)),
      device_budget(options.device_memory),
      host_budget(
          options.host_memory.value_or(available_host_memory() / 2 / neighbours(cluster).count)),
      pinned_budget(options.pinned_memory.value_or(host_budget)),
      scratch(options.scratch),
      staging(staging_for(devices, options, host_budget)),
      decode(options.decode),
      device_meters(devices.size()) {
  const auto decodes = [&](const auto& device) {
    return device->info().zero_copy && staging.pinned;
  };
  if (decode == Decode::gpu && std::ranges::none_of(devices, decodes))
    throw UsageError("decoding on a GPU needs one among the devices, and pinned memory");
  std::ranges::generate(device_meters, [] { return std::make_shared<Meter>(); });
}

Pinning Resources::pin(const void* data, std::int64_t bytes) const {
  const auto device = std::ranges::find_if(devices, is_staged);
  if (device == devices.end()) return nullptr;
  return std::async(std::launch::async, [&] { return (*device)->pin(data, bytes); }).get();
}

}  // namespace headrace::detail
