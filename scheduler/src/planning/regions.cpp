#include "regions.hpp"

#include <algorithm>

#include "alignment.hpp"
#include "chunking.hpp"
#include "frame_needs.hpp"
#include "graph/feed_source.hpp"
#include "storage/store_endpoints.hpp"

namespace headrace::detail {
namespace {

Box live_region(const PassGraph& graph) {
  const FrameNeeds needs(graph);
  const auto& ending = graph.feed->ending();
  if (!ending) return needs.region(0, needs.ready(0, graph.feed->shape()[0]));
  if (ending->results_done > graph.shape[0])
    throw UsageError("the job gives fewer results than it had before the feed was closed");
  return needs.region(ending->results_done, graph.shape[0]);
}

/// A storage chunk that is written whole belongs to one rank. One that is decoded whole does too,
/// unless that leaves a rank idle.
std::vector<Box> shares_of_results(const PassGraph& graph, int ranks) {
  const Shape grain = grain_of(graph);
  for (const PassGraph::Vertex& vertex : graph.vertices) {
    const Endpoint& source = vertex.endpoint;
    if (grain.product() > 1 || !source.layout.decoded_whole || source.shape != graph.shape)
      continue;
    auto shares = shares_of(graph.shape, ranks, source.layout.storage_chunk);
    if (std::ssize(shares) == ranks) return shares;
  }
  return shares_of(graph.shape, ranks, grain);
}

}  // namespace

std::vector<Box> shares_of(const Shape& shape, int ranks, const Shape& unit) {
  if (shape.rank() == 0 || shape.product() == 0) return {Box::whole(shape)};
  const Grid units(Box::whole(shape), unit.rank() > 0 ? unit : Shape::filled(shape.rank(), 1));
  const int axis = Split::axis_for(units.counts(), ranks);
  return slabs_of(shape, axis, units.cell()[axis], ranks);
}

Box share_of(const std::vector<Box>& shares, int rank) {
  return rank < std::ssize(shares) ? shares[rank] : Box::whole({0});
}

void set_region(PassGraph& graph, const Cluster& cluster) {
  if (graph.feed) graph.region = live_region(graph);
  if (cluster.size() == 1) return;

  for (const PassGraph::Vertex& vertex : graph.vertices) {
    if (!vertex.rearranged) continue;
    throw UsageError(
        "a step that reorders a whole array, as sort does, cannot span ranks; run the "
        "job in one process");
  }
  graph.shares = shares_of_results(graph, cluster.size());
  for (const PassGraph::Output& output : graph.outputs) {
    const Sink& sink = *output.target.sink;
    if (!sink.spans_ranks())
      throw UsageError(sink.name() + " cannot be written by several ranks; write to HDF5");
    if (const Store* store = store_behind(sink)) graph.shares = store->site().shares;
  }
  if (graph.shares.empty()) return;
  graph.region = share_of(graph.shares, cluster.rank());
  // The shares of a fold are of its one layer, for which all of the axis is run over.
  if (graph.runs && !graph.region.empty())
    graph.region.set(graph.runs->axis, 0, graph.runs->extent);
}

}  // namespace headrace::detail
