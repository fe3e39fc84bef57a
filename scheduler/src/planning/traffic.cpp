#include "traffic.hpp"

#include <algorithm>

#include <headrace/toolkit/grid.hpp>
#include <headrace/units.hpp>

namespace headrace::detail {
namespace {

// Rough figures for cached files. They only have to rank chunk shapes.
constexpr double cost_per_decoded_byte = 4;
constexpr double cost_per_cut_byte = 4;  // It is copied through a cache, in short runs.
constexpr double cost_per_byte_read_encoded = 0.4;
constexpr double cost_per_written_byte = 3;
/// Runs of a file that are not much longer than a huge page share theirs with other chunks' runs.
constexpr double short_run_bytes = 2 * MiB;
constexpr double cost_per_byte_in_short_runs = 4;
constexpr double cost_per_encoded_byte = 8;
constexpr double cost_per_merged_byte = 16;
constexpr double cost_per_read_run = 16 * KiB;
constexpr double cost_per_write_run = 128 * KiB;
constexpr double cost_per_memory_run = 512;
constexpr double cost_per_gpu_byte = 0.05;
constexpr double cost_per_cpu_byte = 0.5;
/// It is higher, since a temporal block's transfers are from pinned memory and go both ways at
/// once.
constexpr double cost_per_stepped_gpu_byte = 0.06;
/// Only whole rows are padded to begin on a cache line, and others are stepped so much slower.
constexpr double cost_of_cut_rows = 1.15;
constexpr double overlap_of_steps = 0.8;

/// An array without storage chunks is stored as a single one.
double runs_in(const Endpoint& end, const Box& box) {
  const Shape& unit = end.chunked() ? end.layout.storage_chunk : end.shape;
  const Index offset = end.chunked() ? end.layout.offset : Index::filled(box.rank(), 0);
  const Shape touched = Grid(box, unit, offset).counts();

  double runs = 1;
  bool in_one_run = true;
  for (int axis = box.rank() - 1; axis >= 0; --axis) {
    const std::int64_t spanned = std::min(touched[axis] * unit[axis], end.shape[axis]);
    runs *= static_cast<double>(in_one_run ? touched[axis] : box.shape[axis]);
    in_one_run = in_one_run && (end.layout.decoded_whole || spanned == box.shape[axis]);
  }
  return runs;
}

/// The bytes of the storage chunks under `fresh`, less those that the chunk before left decoded.
double bytes_to_decode(const Endpoint& end, int vertex, const Box& fresh,
                       const Schedule* previous) {
  const Box cover = end.covering(fresh);
  std::int64_t kept = 0;
  for (const auto& load :
       previous ? std::span(previous->loads) : std::span<const Schedule::Load>{}) {
    const Box& before = previous->buffers[load.buffer].box;
    if (load.vertex != vertex || end.cut_by(before) > end.buffers) continue;
    kept = std::max(kept, intersection(cover, end.covering(before)).size());
  }
  return static_cast<double>((cover.size() - kept) * size_of(end.dtype));
}

/// A storage chunk is one thread's work, so too few of them in two chunks leave threads idle. So do
/// those that are cut: the next chunk's threads wait for the last of them.
double idleness(const Endpoint& end, const Box& box) {
  const auto touched = static_cast<double>(end.touched_by(box));
  const double awaited = std::min(static_cast<double>(end.cut_by(box)), end.threads / 2.0);
  return std::max(1 + awaited / touched, end.threads / (2 * touched));
}

/// A temporal block's launches shrink from its input's size to its output's.
double bytes_stepped(const PassGraph& graph, const Schedule& schedule) {
  double bytes = 0;
  for (const auto& operation : schedule.operations) {
    const auto* call = std::get_if<Schedule::Call>(&operation);
    const Kernel* kernel = call ? graph.vertices[call->vertex].node->kernel() : nullptr;
    if (!kernel || kernel->steps == 0) continue;
    std::int64_t ends = 0;
    for (int field = 0; field < call->outputs; ++field)
      ends += schedule.buffers[call->inputs[field]].bytes() +
              schedule.buffers[call->output + field].bytes();
    const int last = call->box.rank() - 1;
    const bool cuts_rows =
        last >= 0 && call->box.shape[last] < graph.vertices[call->vertex].node->shape[last];
    bytes += static_cast<double>(kernel->steps * kernel->substeps - 1) * static_cast<double>(ends) /
             2 * (cuts_rows ? cost_of_cut_rows : 1);
  }
  return bytes;
}

/// A part of an array on the devices is used as it lies only if it is one run.
void add_copy(Traffic& traffic, const Endpoint& held, const Schedule::Buffer& buffer) {
  if (runs_in(held, buffer.box) > 1) traffic.on_device += static_cast<double>(buffer.bytes());
}

/// @param bytes are those of the storage chunks that are coded for the box.
double coding_cost(const Endpoint& end, const Box& box, double bytes, double usual_cost) {
  const double cost = bytes * end.cost_per_coded_byte.value_or(usual_cost);
  return end.coded_on_device ? cost + end.cost_per_launch : cost * idleness(end, box);
}

/// The elements of storage chunks without filters need only be put in their places. The host does
/// that for those that it reads. A device is sent all, even what a slice leaves out.
void add_placing(Traffic& traffic, const Endpoint& end, const Box& fresh, double bytes) {
  traffic.coding += bytes * end.cost_per_coded_byte.value_or(0);
  if (!end.coded_on_device) return;
  const auto sent = static_cast<double>(end.device_bytes_for(fresh, &DeviceCosts::device_bytes));
  traffic.coding += std::max(sent - bytes, 0.0) + end.cost_per_launch;
}

void add_load(Traffic& traffic, const Endpoint& end, int vertex, const Box& fresh,
              const Schedule* previous) {
  const auto bytes = static_cast<double>(fresh.size() * size_of(end.dtype));
  traffic.read += bytes;
  (end.layout.in_memory ? traffic.memory_runs : traffic.read_runs) += runs_in(end, fresh);
  if (!end.layout.decoded_whole) return add_placing(traffic, end, fresh, bytes);
  const double decoded =
      end.coded_on_device ? bytes : bytes_to_decode(end, vertex, fresh, previous);
  const double cut =
      static_cast<double>(end.cut_by(fresh)) / static_cast<double>(end.touched_by(fresh));
  traffic.coding +=
      coding_cost(end, fresh, decoded, cost_per_decoded_byte) + cut * bytes * cost_per_cut_byte;
  if (end.coded_on_device) traffic.read_encoded += bytes;
}

void add_write(Traffic& traffic, const Endpoint& end, const Schedule::Buffer& buffer) {
  const auto bytes = static_cast<double>(buffer.bytes());
  traffic.written += bytes;
  if (end.layout.in_memory) traffic.written_to_memory += bytes;
  if (end.layout.decoded_whole)
    traffic.coding += coding_cost(end, buffer.box, bytes, cost_per_encoded_byte);
  const double runs = runs_in(end, buffer.box);
  (end.layout.in_memory ? traffic.memory_runs : traffic.write_runs) += runs;
  if (!end.layout.in_memory && !end.chunked() && runs > 1)
    traffic.written_in_short_runs += std::min(bytes, runs * short_run_bytes);
}

}  // namespace

void Traffic::add(const PassGraph& graph, const Schedule& schedule, const Schedule* previous) {
  for (const Schedule::Load& load : schedule.loads) {
    const Box fresh = reuse(schedule, load, previous).fresh;
    const PassGraph::Vertex& source = graph.vertices[load.vertex];
    if (source.held) add_copy(*this, source.endpoint, schedule.buffers[load.buffer]);
    if (!fresh.empty() && !source.held)
      add_load(*this, source.endpoint, load.vertex, fresh, previous);
  }
  for (std::size_t i = 0; i < graph.outputs.size() && schedule.has_results; ++i) {
    const PassGraph::Output& output = graph.outputs[i];
    const Node& array = *graph.vertices[output.vertex].node;
    const Schedule::Buffer& buffer = schedule.buffers[schedule.writes[i]];
    if (output.held) add_copy(*this, output.endpoint, buffer);
    merged += static_cast<double>(array.partial_bytes());
    if (array.partial_bytes() == 0 && !output.held) add_write(*this, output.endpoint, buffer);
  }
  // A buffer is written and read once, and so is what the kernels allocate themselves.
  on_device += static_cast<double>(schedule.footprint.external);
  for (const Schedule::Buffer& buffer : schedule.buffers)
    on_device += static_cast<double>(buffer.bytes());
  stepped += bytes_stepped(graph, schedule);
}

double Traffic::cost(bool on_gpu) const {
  if (!on_gpu) return transfer_cost() + (on_device + stepped) * cost_per_cpu_byte;
  if (stepped == 0) return transfer_cost() + on_device * cost_per_gpu_byte;
  // The uploads, the downloads and the steps go side by side, and the longest of them counts most.
  const double moving = transfer_cost() + std::max(read - written, 0.0);
  const double computing = (on_device + stepped) * cost_per_stepped_gpu_byte;
  return moving + computing - overlap_of_steps * std::min(moving, computing);
}

double Traffic::transfer_cost() const {
  return read - read_encoded + read_encoded * cost_per_byte_read_encoded + coding +
         read_runs * cost_per_read_run + written_to_memory +
         (written - written_to_memory) * cost_per_written_byte +
         written_in_short_runs * cost_per_byte_in_short_runs + write_runs * cost_per_write_run +
         memory_runs * cost_per_memory_run + merged * cost_per_merged_byte;
}

}  // namespace headrace::detail
