#include "rechunk.hpp"

#include <algorithm>
#include <limits>

#include <headrace/units.hpp>

#include "storage/store_endpoints.hpp"

namespace headrace::detail {
namespace {

using SourcePtr = std::shared_ptr<const Source>;

/// Costs are rough, and a store takes room, so a rechunk pass must win clearly.
constexpr double least_gain = 1.5;

/// Larger tiles save nothing more.
constexpr std::int64_t ample_tile_bytes = MiB;

constexpr double impossible = std::numeric_limits<double>::infinity();

/// Decoding in larger batches is no reason to copy an array, whose memory grows with the job.
double cost_of(const std::optional<std::vector<Chunking>>& passes) {
  if (!passes) return impossible;
  double cost = 0;
  for (const Chunking& pass : *passes) cost += pass.cost - pass.launches;
  return cost;
}

/// A job that reads one of its sources from a store.
struct Rechunk {
  Rechunk(const PlanBuilder& builder, const SourcePtr& source, const std::vector<Target>& targets,
          const Site& site)
      : store(std::make_shared<Store>("a copy of " + source->name(), source->shape(),
                                      source->dtype(), site)),
        copy(array_in(store).node()),
        there{{AnyArray(source).node(), sink_into(store)}},
        back(targets) {
    Replacements replacements;
    for (const Node* node : nodes_of(targets)) {
      if (node->source() == source) replacements[node] = {copy};
    }
    rewrite(back, std::move(replacements));
    const auto first = builder.estimate(there);
    const auto second = builder.estimate(back);
    if (!first || !second) return;
    cost = cost_of(first) + cost_of(second);
    shared = first->front().grid.cell();
    narrow_to_loads(graphs_of(back), *second);
  }

  void narrow_to_loads(const std::vector<PassGraph>& graphs, const std::vector<Chunking>& passes) {
    for (std::size_t pass = 0; pass < graphs.size(); ++pass) {
      const Schedule schedule = schedule_chunk(graphs[pass], passes[pass].grid[0], 0);
      for (const auto& [vertex, buffer, decoding] : schedule.loads) {
        if (graphs[pass].vertices[vertex].node != copy.get()) continue;
        shared =
            intersection(Box::whole(shared), Box::whole(schedule.buffers[buffer].box.shape)).shape;
      }
    }
  }

  std::shared_ptr<Store> store;
  NodePtr copy;
  std::vector<Target> there;
  std::vector<Target> back;
  double cost = impossible;
  Shape shared;  ///< The largest box that lies within a chunk of either pass.
};

/// Starts from the chunks that each pass would choose by itself, and then tries larger tiles.
Rechunk best_rechunk(const PlanBuilder& builder, const SourcePtr& source,
                     const std::vector<Target>& targets) {
  const Shape& shape = source->shape();
  Rechunk best(builder, source, targets, {Site::Place::host});
  if (best.cost == impossible) return best;

  const bool spills =
      builder.budget.place_off_devices(size_of(shape, source->dtype())) == Site::Place::scratch;
  Site site{.place = spills ? Site::Place::scratch : Site::Place::host, .tile = best.shared};
  best.cost = impossible;
  if (spills && !builder.budget.can_spill(size_of(shape, source->dtype()))) return best;
  while (true) {
    if (Rechunk next(builder, source, targets, site); next.cost < best.cost) best = std::move(next);
    if (site.tile == shape || size_of(site.tile, source->dtype()) >= ample_tile_bytes) return best;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      site.tile[axis] = std::min(2 * site.tile[axis], shape[axis]);
    }
  }
}

std::vector<SourcePtr> sources_in_files(const std::vector<Target>& targets) {
  std::vector<SourcePtr> sources;
  for (const Node* node : nodes_of(targets)) {
    const SourcePtr source = node->source();
    if (!source || source->layout().in_memory || node->shape.product() == 0) continue;
    if (const Store* store = store_behind(*source); store && !store->site().shares.empty())
      continue;
    if (std::ranges::find(sources, source) == sources.end()) sources.push_back(source);
  }
  return sources;
}

}  // namespace

std::vector<std::shared_ptr<Store>> plan_rechunk_passes(PlanBuilder& builder,
                                                        std::vector<Target>& targets) {
  std::vector<std::shared_ptr<Store>> stores;
  const auto is_live = [](const Target& target) { return feed_of(target.node) != nullptr; };
  if (builder.options.chunk_shape || builder.earlier || builder.sketches ||
      std::ranges::any_of(targets, is_live))
    return stores;

  for (const SourcePtr& source : sources_in_files(targets)) {
    const double direct = cost_of(builder.estimate(targets));
    if (direct == impossible || direct < least_gain * builder.least_cost(targets)) break;
    Rechunk rechunk = best_rechunk(builder, source, targets);
    if (direct < least_gain * rechunk.cost) continue;
    builder.has_optional_passes = true;
    builder.allocate(stores.emplace_back(rechunk.store));
    append(builder.tasks, builder.plan_passes(rechunk.there));
    targets = std::move(rechunk.back);
  }
  return stores;
}

}  // namespace headrace::detail
