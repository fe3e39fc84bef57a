#include "resources.hpp"

#include <algorithm>
#include <future>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>

namespace headrace::detail {
namespace {

bool is_staged(const std::shared_ptr<Device>& device) { return device->info().staged; }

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
  Staging staging = plan_staging(options, host_budget, static_cast<int>(cores),
                                 std::ranges::any_of(devices, is_staged));
  staging.nodes = std::move(nodes);
  return staging;
}

}  // namespace

Resources::Resources(Devices all, const RuntimeOptions& options)
    : devices(std::move(all)),
      device_budget(options.device_memory),
      host_budget(options.host_memory.value_or(available_host_memory() / 2)),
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
