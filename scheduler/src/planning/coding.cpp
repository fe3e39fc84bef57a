#include "coding.hpp"

#include <algorithm>

#include <headrace/units.hpp>

namespace headrace::detail {
namespace {

/// Costs are in the time to read and upload one byte. This is about that rate on PCIe 5.
constexpr double cost_per_second = 35e9;

/// A worker waits about this long for the events of one more stage.
constexpr double launch_seconds = 100e-6;

/// A few long storage chunks keep some cores busy, but leave most of a card idle.
bool might_be_faster(const Endpoint& source, const DeviceCosts& costs, const Machine& machine) {
  const auto count = static_cast<double>(source.touched_by(Box::whole(source.shape)));
  const double multiprocessors = machine.multiprocessors * machine.devices;
  return std::max(costs.latency_seconds, count * costs.multiprocessor_seconds / multiprocessors) <
         costs.core_seconds * std::max(count / machine.cores, 1.0);
}

bool may_decode(const Endpoint& source, const DeviceCosts& costs, const Machine& machine) {
  // A storage chunk that is not decoded whole has no scratch of its own to wait in.
  if (!source.layout.decoded_whole && costs.device_bytes > machine.staging_buffer_bytes + KiB)
    return false;
  return machine.decode == Decode::gpu ||
         (machine.decode == Decode::automatic && might_be_faster(source, costs, machine));
}

/// @return whether the devices do its coding.
bool place(Endpoint& end, const Machine& machine, bool is_source, bool wanted) {
  const std::optional<DeviceCosts>& costs = end.layout.device_costs;
  if (!costs || machine.multiprocessors == 0) return false;
  end.coded_on_device = wanted && (!is_source || may_decode(end, *costs, machine));
  const double seconds = end.coded_on_device ? costs->multiprocessor_seconds /
                                                   (machine.multiprocessors * machine.devices)
                                             : costs->core_seconds / machine.cores;
  // Without filters the host handles only what it reads, however much a slice leaves out.
  const std::int64_t bytes = end.layout.decoded_whole ? end.buffer_bytes() : costs->device_bytes;
  end.cost_per_coded_byte = cost_per_second * seconds / static_cast<double>(bytes);
  // The decoding of the chunks in flight overlaps.
  const int overlapping = is_source ? machine.pipeline_slots * machine.devices : 1;
  end.cost_per_launch = cost_per_second * (launch_seconds + costs->latency_seconds / overlapping);
  return end.coded_on_device;
}

}  // namespace

std::optional<PassGraph> with_coding(PassGraph graph, const Machine& machine, Coding coding) {
  // A feed's passes are planned anew for every few frames, and are too short to gain.
  const bool may = graph.feed == nullptr;
  Coding placed{false, false};
  for (PassGraph::Vertex& vertex : graph.vertices)
    placed.decodes = place(vertex.endpoint, machine, true, may && coding.decodes) || placed.decodes;
  // The CPU's encoder gives other bytes, which must not depend on which device takes a chunk.
  for (PassGraph::Output& output : graph.outputs)
    placed.encodes =
        place(output.endpoint, machine, false, may && coding.encodes && machine.alike) ||
        placed.encodes;
  if (placed.decodes != coding.decodes || placed.encodes != coding.encodes) return std::nullopt;
  return graph;
}

}  // namespace headrace::detail
