#include "pass.hpp"

#include <algorithm>
#include <optional>

#include "open_sinks.hpp"
#include "storage/store.hpp"
#include "worker.hpp"

namespace headrace::detail {
namespace {

/// How many bytes of what a chunk loads and stores lie on each device.
std::vector<std::int64_t> bytes_at_home(const RunContext& run, const PassPlan& pass,
                                        std::int64_t chunk) {
  const PassGraph& graph = pass.graph;
  const Schedule schedule = schedule_chunk(graph, pass.grid[chunk], chunk);
  std::vector<std::int64_t> bytes(run.device_contexts.size());
  const auto add = [&](const Store* store, int buffer) {
    if (!store) return;
    for (const Store::Part& part : store->parts()) {
      bytes[part.number] +=
          size_of(intersection(part.box, schedule.buffers[buffer].box).shape, store->dtype());
    }
  };
  for (const auto& [vertex, buffer, decoding] : schedule.loads)
    add(graph.vertices[vertex].held, buffer);
  for (std::size_t i = 0; i < graph.outputs.size(); ++i)
    add(graph.outputs[i].held, schedule.writes[i]);
  return bytes;
}

/// Gives each chunk to the device that holds most of it. Nothing, if one lies on none of the job's
/// devices.
std::optional<std::vector<ChunkQueue::WorkQueue>> queues_by_home(
    const RunContext& run, const PassPlan& pass, const std::vector<std::int64_t>& chunks) {
  if (!pass.graph.touches_held() || pass.graph.runs) return std::nullopt;
  std::vector<ChunkQueue::WorkQueue> queues(run.job_devices.size());
  for (const std::int64_t chunk : chunks) {
    if (pass.graph.homes) {
      const auto device = std::ranges::find(run.job_devices, pass.graph.home_of(pass.grid[chunk]));
      queues[device - run.job_devices.begin()].push_back(chunk);
      continue;
    }
    const std::vector<std::int64_t> bytes = bytes_at_home(run, pass, chunk);
    const auto merit = [&](int worker_index) {
      return std::pair(bytes[run.job_devices[worker_index]], -std::ssize(queues[worker_index]));
    };
    int home = 0;
    for (int worker_index = 1; worker_index < std::ssize(run.job_devices); ++worker_index) {
      if (merit(worker_index) > merit(home)) home = worker_index;
    }
    if (bytes[run.job_devices[home]] == 0) return std::nullopt;
    queues[home].push_back(chunk);
  }
  return queues;
}

}  // namespace

void run_pass(const RunContext& run, const PassPlan& pass, Ledger& ledger) {
  const auto devices = static_cast<int>(run.job_devices.size());
  const std::vector<std::int64_t> chunks = ledger.left();
  const auto homes = queues_by_home(run, pass, chunks);
  std::vector<ChunkQueue::WorkQueue> queues = homes ? *homes : ChunkQueue::in_runs(chunks, devices);
  if (pass.interleaved) {
    for (ChunkQueue::WorkQueue& queue : queues)
      queue = ChunkQueue::interleaved(queue, pass.pipeline_slots);
  }
  ChunkQueue queue(std::move(queues), homes.has_value());
  if (pass.graph.homes) queue.keep_queues_apart();
  if (pass.graph.runs)
    queue.keep_runs_whole([&](std::int64_t chunk) { return pass.begins_run(chunk); });
  PassBuffers pass_buffers(pass.graph, run.pool.staging());
  for (const GhostPlan& ghosts : pass.ghosts) {
    pass_buffers.sources[ghosts.vertex].borrow(
        std::make_unique<GhostExchange>(run, *pass.graph.vertices[ghosts.vertex].shared, ghosts));
  }
  const std::stop_callback on_failure(run.failure.token(), [&] { queue.dismiss_all(); });
  run.on_each(run.job_devices, [&](int worker_index) {
    const WorkerContext context{run, run.device_contexts[run.job_devices[worker_index]], devices,
                                "chunk", pass.graph.decodes_on_device()};
    Worker worker(context, pass, pass_buffers, queue, worker_index, ledger);
    // The failure is raised before the worker is destroyed, so its waiting pieces are skipped.
    run.failure.guard([&] { worker.run(); });
  });
}

void run_and_commit(const RunContext& run, const PassPlan& pass) {
  OpenSinks sinks(run.failure.token(), run.resources.cluster);
  sinks.begin(pass);
  Ledger ledger(pass.grid.size());
  run_pass(run, pass, ledger);
  if (run.failure) return;
  sinks.finish();
  sinks.commit();
}

}  // namespace headrace::detail
