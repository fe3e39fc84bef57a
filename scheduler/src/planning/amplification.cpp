#include "amplification.hpp"

#include <deque>

#include "planning/schedule/pieces.hpp"
#include "storage/buffer_cache.hpp"

namespace headrace::detail {
namespace {

/// Returns the elements that are decoded for one load. It asks the cache as `EndpointBuffers` does.
std::int64_t elements_decoded(const Endpoint& source, const Box& box, const Staging& staging,
                              BufferCache& cache) {
  if (!source.layout.decoded_whole || source.coded_on_device) return box.size();
  const std::vector<Box> pieces =
      cut_into_pieces(box, source.layout, staging.buffer_bytes / size_of(source.dtype));
  std::int64_t elements = 0;
  for (const IoTask& task : tasks_for(pieces, &source)) {
    const Box cover = source.covering(task.box);
    if (cover == pieces[task.begin]) {
      elements += cover.size();
      continue;
    }
    const Grid storage_chunks(cover, source.layout.storage_chunk, source.layout.offset);
    for (std::int64_t i = 0; i < storage_chunks.size(); ++i) {
      const Box whole = storage_chunks[i];
      cache.find(Box::whole(source.shape).offset_of(whole.origin), !task.box.contains(whole),
                 [&](std::byte* /*data*/) { elements += whole.size(); });
    }
  }
  return elements;
}

}  // namespace

double bytes_touched(const PassPlan& plan, const Staging& staging) {
  std::deque<BufferCache> caches;
  for (const PassGraph::Vertex& vertex : plan.graph.vertices)
    caches.emplace_back(vertex.endpoint.buffers, 0);
  double bytes = 0;
  Schedule previous;
  for (std::int64_t chunk = 0; chunk < plan.grid.size(); ++chunk) {
    Schedule schedule = schedule_chunk(plan.graph, plan.grid[chunk], chunk);
    for (const Schedule::Load& load : schedule.loads) {
      const PassGraph::Vertex& source = plan.graph.vertices[load.vertex];
      const Box fresh = reuse(schedule, load, plan.pipeline_slots > 1 ? &previous : nullptr).fresh;
      if (fresh.empty() || source.held) continue;
      bytes += static_cast<double>(
          elements_decoded(source.endpoint, fresh, staging, caches[load.vertex]) *
          size_of(source.node->dtype));
    }
    previous = std::move(schedule);
  }
  return bytes;
}

}  // namespace headrace::detail
