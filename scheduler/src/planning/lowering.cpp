#include "lowering.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/units.hpp>

#include "planning/iteration/iteration_plan.hpp"
#include "rechunk.hpp"
#include "storage/list_consumer.hpp"
#include "storage/store_endpoints.hpp"
#include "whole_axes.hpp"

namespace headrace::detail {
namespace {

/// Shorter runs of a file cost more in calls than in bytes.
constexpr std::int64_t useful_run_bytes = 256 * KiB;

void require_not_live(const NodePtr& array) {
  if (const FeedSource* feed = feed_of(array)) refuse_second_pass(*feed);
}

std::shared_ptr<Store> store_to_persist(PlanBuilder& builder, const Node& array) {
  if (builder.budget.cluster().size() > 1) throw UsageError("an array cannot persist across ranks");
  const Site site =
      builder.site_on_devices(array.shape, size_of(array.dtype))
          .value_or(builder.budget.site_off_devices(array.shape, size_of(array.dtype)));
  const auto store = std::make_shared<Store>(array.name, array.shape, array.dtype, site);
  builder.allocate(store);
  return store;
}

std::shared_ptr<ListStore> give_store_to(Target& list, PlanBuilder& builder) {
  // The page cache serves a longer list as well as memory of its own would.
  constexpr std::int64_t ample_bytes = 256 * MiB;
  const Node& step = *list.node;
  const std::int64_t longest = std::min(step.shape.product(), ample_bytes) * step.partial_bytes();
  auto store = std::make_shared<ListStore>(
      step.name, step.partial_bytes() / size_of(step.dtype),
      std::get<Reduce>(step.operation).merge_rows, builder.budget.resources(),
      builder.budget.take_some_host(std::min(3 * longest, ample_bytes)));
  list.sink = store;
  list.list = store.get();
  return store;
}

class Lowering final : public Passes {
 public:
  explicit Lowering(PlanBuilder& builder) : builder_(builder) {}

  void finish(std::vector<Target> targets, JobPlan& plan) && {
    for (const auto& source : builder_.read_again) {
      // The CPU's memory is the host's, where the page cache already has what needs no decoding.
      if (builder_.machine().multiprocessors > 0 || source->layout().decoded_whole)
        kept_.emplace_back(source, nullptr);
    }
    // A list has its memory from the start, while the earlier passes hold theirs.
    for (Target& target : targets) {
      if (!target.use_rows) continue;
      give_store_to(target, builder_);
      builder_.has_nested_jobs = true;
    }
    lower(targets);
    for (Target& target : targets) {
      if (target.keep || target.use_rows) require_not_live(target.node);
      if (target.keep)
        target.sink = sink_into(store_to_persist(builder_, *target.node), target.keep);
    }
    use_copies(targets, false);
    const auto copies = plan_optional_passes(targets);
    plan.results = builder_.plan_chosen_passes(targets);
    plan.preparation = std::exchange(builder_.tasks, {});

    for (const auto& [source, store] : stored_) builder_.free(store);
    for (const auto& store : copies) builder_.free(store);
    plan.cleanup = std::move(builder_.tasks);
  }

  /// Three pipeline slots hold an input and an output each, and steps need as much again.
  [[nodiscard]] std::int64_t chunk_bytes() const override {
    std::int64_t bytes = std::min(builder_.machine().budget / 12, 2 * GiB);
    if (const auto& asked = builder_.options.chunk_shape) {
      double elements = 1;
      for (const std::int64_t extent : *asked) elements *= static_cast<double>(extent);
      bytes = static_cast<std::int64_t>(std::min(static_cast<double>(bytes), 8 * elements));
    }
    if (!builder_.strategy.resident) bytes = bytes * builder_.strategy.max_depth / 1024;
    return builder_.choose_chunk_bytes(std::max<std::int64_t>(bytes, 256));
  }

  [[nodiscard]] Shape grain_of(const AnyArray& array) const override {
    Shape grain = array.shape();
    std::int64_t elements = useful_run_bytes / size_of(array.dtype());
    for (int axis = grain.rank() - 1; axis >= 0; --axis) {
      grain[axis] = std::clamp<std::int64_t>(grain[axis], 1, elements);
      elements /= grain[axis];
    }
    for (const Node* node : nodes_of({{array.node(), nullptr}})) {
      if (!node->source() || node->shape != array.shape()) continue;
      if (const Endpoint end(*node->source()); end.layout.decoded_whole)
        return end.covering(Box::whole(Shape::filled(grain.rank(), 1))).shape;
    }
    return grain;
  }

  [[nodiscard]] bool is_live(const AnyArray& array) const override {
    return feed_of(array.node()) != nullptr;
  }

  /// With several runs each, fast devices can take over from slow ones.
  [[nodiscard]] std::int64_t carried_runs() const override {
    const Machine machine = builder_.machine();
    if (!builder_.strategy.carries || !machine.alike) return 0;
    return machine.devices == 1 ? 1 : 2 * machine.devices;
  }

  std::vector<std::shared_ptr<const Source>> store(const std::vector<AnyArray>& arrays) override {
    std::vector<Target> targets = targets_for(arrays);
    std::vector<std::shared_ptr<const Source>> sources;
    for (Target& target : targets) {
      Site site = builder_.budget.site_off_devices(target.node->shape, size_of(target.node->dtype));
      // Pinning takes longer than the one pass that it would speed up.
      if (site.place == Site::Place::pinned_host) site.place = Site::Place::host;
      sources.push_back(open(target, site));
    }
    add_passes(std::move(targets));
    return sources;
  }

  Sources store_all_on_devices(const std::vector<AnyArray>& arrays) override {
    std::vector<Target> targets = targets_for(arrays);
    std::int64_t item_bytes = 0;
    for (const AnyArray& array : arrays) {
      if (array.shape() != arrays[0].shape())
        throw UsageError("arrays that are stored on the devices together have one shape");
      item_bytes += size_of(array.dtype());
    }
    const std::optional<Site> site =
        arrays.empty() ? std::nullopt : builder_.site_on_devices(arrays[0].shape(), item_bytes);
    if (!site) return {};
    Sources sources;
    for (Target& target : targets) sources.push_back(open(target, *site));
    add_passes(std::move(targets));
    return sources;
  }

  void release(const std::shared_ptr<const Source>& stored) override {
    const auto entry = stored_.extract(stored);
    if (!entry) throw UsageError("only an array that these passes hold can be released");
    builder_.free(entry.mapped());
  }

  void consume(const AnyList& list, std::int64_t most_bytes,
               std::function<void(const ListRows&)> use) override {
    std::vector<Target> targets{{list.node(), nullptr}};
    lower(targets);
    require_not_live(targets[0].node);
    auto store = give_store_to(targets[0], builder_);
    targets[0].sink = list_consumer(std::move(store), builder_.budget.resources(),
                                    builder_.budget.take_some_host(most_bytes), std::move(use));
    add_passes(std::move(targets));
  }

 private:
  void add(const Job& job) override {
    std::vector<Target> targets = job.targets();
    lower(targets);
    add_passes(std::move(targets));
  }

  std::vector<Target> targets_for(const std::vector<AnyArray>& arrays) {
    std::vector<Target> targets(arrays.size());
    std::ranges::transform(arrays, targets.begin(),
                           [](const AnyArray& array) { return Target{array.node(), nullptr}; });
    lower(targets);
    return targets;
  }

  /// Has the targets take each source that is to be kept from its copy on the devices. The first
  /// pass to read the source makes that copy along the way, if its chunks tile the source.
  void use_copies(std::vector<Target>& targets, bool may_join) {
    for (auto& [source, copy] : kept_) {
      Replacements replacements;
      for (const Node* node : nodes_of(targets)) {
        if (node->source() == source) replacements[node] = {};
      }
      const auto site = copy || replacements.empty()
                            ? std::nullopt
                            : builder_.site_on_devices(source->shape(), size_of(source->dtype()));
      if (site) {
        std::erase(builder_.read_again, source);
        Target copying{AnyArray(source).node(), nullptr};
        copy = AnyArray(open(copying, *site)).node();
        // The chunks of a fold do not tile its shape, even if that is the source's.
        const auto tiles_source = [&](const Target& target) {
          const Kernel* kernel = target.node->kernel();
          const bool folds = kernel != nullptr && kernel->carry.value_or(Carry{}).folds;
          return target.node->shape == copy->shape && !folds;
        };
        if (may_join && std::ranges::all_of(targets, tiles_source)) {
          targets.push_back(copying);
          continue;
        }
        append(builder_.tasks, builder_.plan_passes({copying}));
      }
      if (!copy) continue;
      for (auto& replacement : replacements) replacement.second = {copy};
      rewrite(targets, std::move(replacements));
    }
  }

  /// Makes a store the target's sink, and returns it as a source.
  std::shared_ptr<const Source> open(Target& target, const Site& site) {
    require_not_live(target.node);
    const Node& array = *target.node;
    const auto store = std::make_shared<Store>(array.name, array.shape, array.dtype, site);
    builder_.allocate(store);
    target.sink = sink_into(store);
    return stored_.emplace(array_in(store).node()->source(), store).first->first;
  }

  /// @return the stores that those passes fill.
  std::vector<std::shared_ptr<Store>> plan_optional_passes(std::vector<Target>& targets) {
    std::vector<std::shared_ptr<Store>> stores = plan_passes_between_steps(builder_, targets);
    std::ranges::copy(plan_rechunk_passes(builder_, targets), std::back_inserter(stores));
    return stores;
  }

  void add_passes(std::vector<Target> targets) {
    use_copies(targets, true);
    const auto copies = plan_optional_passes(targets);
    append(builder_.tasks, builder_.plan_chosen_passes(targets));
    for (const auto& store : copies) builder_.free(store);
  }

  void lower(std::vector<Target>& targets) {
    for (Target& target : targets) {
      target.node = lowered(target.node);
      while (target.expand) {
        target = Target(target).expand(*this, AnyArray(target.node));
        target.node = lowered(target.node);
      }
    }
  }

  NodePtr lowered(const NodePtr& root) {
    roots_.push_back(root);
    builder_.budget.take_for_states(nodes_of({{root, nullptr}}));
    return rewritten(
        root, replacements_, [&](const NodePtr& node, const std::vector<NodePtr>& inputs) {
          if (node->iteration()) return plan_iteration(builder_, node, inputs);
          const int outer =
              std::exchange(builder_.owner, node->owner > 0 ? node->owner : builder_.owner);
          const NodePtr result = lowered(built(*node, inputs).node());
          builder_.owner = outer;
          return std::vector{result};
        });
  }

  AnyArray built(const Node& node, const std::vector<NodePtr>& inputs) {
    AnyArray result = std::get<InPasses>(node.operation)
                          .build(*this, std::vector<AnyArray>(inputs.begin(), inputs.end()));
    if (result.shape() == node.shape && result.dtype() == node.dtype) return result;
    throw UsageError(fmt::format("{}: its passes give {} {}, but it promised {} {}", node.name,
                                 to_string(result.shape()), to_string(result.dtype()),
                                 to_string(node.shape), to_string(node.dtype)));
  }

  PlanBuilder& builder_;
  /// The sources that several passes read, each with its copy on the devices once there is one.
  std::vector<std::pair<std::shared_ptr<const Source>, NodePtr>> kept_;
  Replacements replacements_;
  std::vector<NodePtr> roots_;  ///< Keeps every node alive whose address is among the replacements.
  std::map<std::shared_ptr<const Source>, std::shared_ptr<Store>> stored_;
};

}  // namespace

void lower_job(PlanBuilder& builder, std::vector<Target> targets, JobPlan& plan) {
  Lowering(builder).finish(std::move(targets), plan);
}

}  // namespace headrace::detail
