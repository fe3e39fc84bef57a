#include "plan_builder.hpp"

#include <headrace/detail/network.hpp>

#include "graph/feed_source.hpp"
#include "storage/store_endpoints.hpp"

namespace headrace::detail {
namespace {

/// Two keep every stage busy if all chunks take equally long. The third absorbs the differences.
constexpr int overlapped_slots = 3;

/// What an earlier run chose next, if it came so far.
template <class Choice>
const Choice* precedent(PlanBuilder& builder, std::vector<Choice> StepChoices::* kind) {
  if (!builder.earlier || !builder.earlier->contains(builder.owner)) return nullptr;
  const std::vector<Choice>& all = builder.earlier->at(builder.owner).*kind;
  const std::size_t made = (builder.choices[builder.owner].*kind).size();
  return made < all.size() ? &all[made] : nullptr;
}

/// Adds what the pass reads of shared stores, and the memory for what other ranks send of that.
void plan_ghosts(const MemoryBudget& budget, PassPlan& pass) {
  const PassGraph& graph = pass.graph;
  if (std::ranges::none_of(graph.vertices, &PassGraph::Vertex::shared)) return;
  const Schedule all = graph.region.empty() ? Schedule{} : schedule_chunk(graph, graph.region, 0);
  for (int vertex = 0; vertex < std::ssize(graph.vertices); ++vertex) {
    const Store* store = graph.vertices[vertex].shared;
    if (!store) continue;
    GhostPlan& ghosts = pass.ghosts.emplace_back(GhostPlan{vertex, {}});
    std::int64_t bytes = 0;
    for (const Schedule::Load& load : all.loads) {
      if (load.vertex != vertex) continue;
      const Box& box = ghosts.boxes.emplace_back(all.buffers[load.buffer].box);
      const std::int64_t own = store->bytes() > 0 ? intersection(box, store->held()).size() : 0;
      bytes += (box.size() - own) * size_of(store->dtype());
    }
    ghosts.spills = budget.place_off_devices(pass.host_bytes + bytes) == Site::Place::scratch;
    if (!ghosts.spills) pass.host_bytes += bytes;
  }
}

/// A journal would take up a run in its middle, and ranks would divide it. Neither happens to the
/// one run of a fold into a store, which is never resumed, and whose shares leave that axis whole.
bool keeps_runs_whole(const PlanBuilder& builder, const PassGraph& graph, const CarriedRuns& runs) {
  const auto is_stored = [](const PassGraph::Output& output) {
    return store_behind(*output.target.sink) != nullptr;
  };
  return (!builder.options.resume && builder.budget.cluster().size() == 1) ||
         (runs.folds && runs.count == 1 && std::ranges::all_of(graph.outputs, is_stored));
}

PassPlan admitted(PlanBuilder& builder, PassPlan pass) {
  const FeedSource* feed = pass.graph.feed;
  if (feed != nullptr && std::exchange(builder.reads_feed, true)) refuse_second_pass(*feed);
  if (pass.graph.runs &&
      (feed != nullptr || !keeps_runs_whole(builder, pass.graph, *pass.graph.runs)))
    throw CannotCarry("a step", "the job has a feed, ranks or a journal");
  for (PassGraph::Vertex& vertex : pass.graph.vertices)
    vertex.endpoint.is_read_again =
        std::ranges::count(builder.read_again, vertex.node->source()) > 0;
  MemoryBudget& budget = builder.budget;
  plan_ghosts(budget, pass);
  budget.lend(pass.host_bytes);
  pass.held_bytes = budget.most_on_a_device();
  return pass;
}

}  // namespace

void PlanBuilder::allocate(std::shared_ptr<Store> store,
                           const std::vector<Split::Candidate>& candidates) {
  claims[store.get()] = budget.take(*store, candidates);
  tasks.emplace_back(Allocate{std::move(store)});
}

void PlanBuilder::free(std::shared_ptr<Store> store) {
  budget.give_back(claims.at(store.get()));
  tasks.emplace_back(Free{std::move(store)});
}

std::vector<PassPlan> PlanBuilder::plan_passes(const std::vector<Target>& targets) {
  std::vector<PassPlan> passes;
  for (const PassGraph& graph : budget.graphs(targets))
    passes.push_back(admitted(*this, plan_pass(graph, machine(), chunk_shape_for(graph.shape))));
  return passes;
}

std::vector<PassPlan> PlanBuilder::plan_chosen_passes(const std::vector<Target>& targets) {
  std::vector<PassPlan> passes;
  for (const PassGraph& graph : budget.graphs(targets)) {
    if (sketches) {
      passes.push_back(
          {graph, Grid(graph.region, Shape::filled(graph.region.rank(), 1)), machine()});
      continue;
    }
    const Cut* cut = precedent(*this, &StepChoices::cuts);
    PassPlan pass = cut ? repeat_pass(graph, machine(), *cut)
                        : plan_pass(graph, machine(), chunk_shape_for(graph.shape));
    choices[owner].cuts.push_back({pass.grid.cell(), pass.grid.sweep()});
    passes.push_back(admitted(*this, std::move(pass)));
  }
  return passes;
}

std::int64_t PlanBuilder::choose_chunk_bytes(std::int64_t bytes) {
  const std::int64_t* answer = precedent(*this, &StepChoices::chunk_bytes);
  return choices[owner].chunk_bytes.emplace_back(answer ? *answer : least(budget.cluster(), bytes));
}

std::optional<std::vector<Chunking>> PlanBuilder::estimate(
    const std::vector<Target>& targets) const {
  std::vector<Chunking> passes;
  for (const PassGraph& graph : budget.graphs(targets)) {
    if (graph.region.empty()) return std::nullopt;
    const auto pass = estimate_pass(graph, machine(), chunk_shape_for(graph.shape));
    if (!pass) return std::nullopt;
    passes.push_back(*pass);
  }
  return passes;
}

double PlanBuilder::least_cost(const std::vector<Target>& targets) const {
  double cost = 0;
  for (const PassGraph& graph : budget.graphs(targets))
    cost += detail::least_cost(graph, machine());
  return cost;
}

Machine PlanBuilder::machine() const {
  Machine machine = budget.machine(options.overlap == Overlap::none ? 1 : overlapped_slots);
  machine.stop = options.stop;
  return machine;
}

std::optional<Site> PlanBuilder::site_on_devices(const Shape& shape,
                                                 std::int64_t item_bytes) const {
  const std::optional<Split> split =
      strategy.resident ? budget.spread(shape, item_bytes) : std::nullopt;
  return split ? std::optional(Site{Site::Place::devices, *split}) : std::nullopt;
}

std::optional<Shape> PlanBuilder::chunk_shape_for(const Shape& shape) const {
  const std::optional<Shape>& asked = options.chunk_shape;
  return asked && asked->rank() == shape.rank() ? asked : std::nullopt;
}

void append(Tasks& tasks, std::vector<PassPlan> passes) {
  for (PassPlan& pass : passes) tasks.emplace_back(std::move(pass));
}

void refuse_second_pass(const FeedSource& feed) {
  throw UsageError("this job takes more than one pass, and " + feed.name() +
                   " goes by only once; save the stream to a file first");
}

}  // namespace headrace::detail
