#include "temporal_plan.hpp"

#include <algorithm>
#include <limits>

#include <headrace/units.hpp>

#include "storage/store_endpoints.hpp"

namespace headrace::detail {
namespace {

using Field = IterationState::Field;

constexpr std::int64_t host_bytes_for_observers = 256 * MiB;

/// Both stores of the state are zeroed and pinned. It is in the unit of `Traffic::cost`.
constexpr double cost_per_stored_byte = 8;

class TemporalPlanner {
 public:
  explicit TemporalPlanner(IterationDraft& draft)
      : draft_(draft), builder_(draft.builder), iteration_(draft.iteration) {}

  std::vector<NodePtr> plan() && {
    // The observers' jobs are planned later, and their sinks need memory that the state leaves.
    if (!iteration_.observers.empty()) builder_.budget.take_some_host(host_bytes_for_observers);
    const Site site = builder_.budget.site_off_devices(draft_.node.shape, 2 * draft_.field_bytes());
    period_ = draft_.test ? draft_.test->every : iteration_.steps;
    for (const Every<Fields>& observer : iteration_.observers)
      period_ = std::min(period_, observer.steps);
    depth_ = draft_.agreed(best_depth(site));
    const bool defers = !draft_.is_watched() && builder_.strategy.defers_last_block;
    if (defers && iteration_.steps <= depth_) return block_of(draft_.inputs, iteration_.steps);

    draft_.allocate_fields(site);
    std::vector<Target> loads = store_sides(defers);
    if (draft_.is_watched())
      std::ranges::copy(draft_.into(&Field::current, draft_.inputs), std::back_inserter(loads));
    draft_.add_passes(builder_.tasks, loads);
    if (draft_.test) {
      add_rounds();
    } else if (draft_.is_watched()) {
      add_blocks(builder_.tasks, draft_.current, iteration_.steps);
    } else {
      // The first temporal block reads the input itself, and the last is left to whichever pass
      // needs it.
      const std::int64_t leading = leading_steps(iteration_.steps);
      add_blocks(builder_.tasks, draft_.inputs, std::min(leading, depth_));
      add_blocks(builder_.tasks, draft_.current, leading - depth_);
      const std::vector<NodePtr>& from = leading > 0 ? draft_.current : draft_.inputs;
      if (defers) return block_of(from, iteration_.steps - leading);
      add_blocks(builder_.tasks, from, iteration_.steps - leading);
    }
    return draft_.current;
  }

 private:
  /// Has the blocks read each side array and table from memory, or from a store.
  /// @param outlive says that a later pass takes the last block, and so needs those stores too.
  std::vector<Target> store_sides(bool outlive) {
    std::vector<Target> loads;
    for (NodePtr& side : std::span(draft_.inputs).subspan(iteration_.fields)) {
      if (draft_.agreed(side->source() && side->source()->layout().in_memory ? 1 : 0) == 1)
        continue;
      const auto store =
          draft_.allocate("a side array", side->shape, side->dtype,
                          builder_.budget.site_off_devices(side->shape, size_of(side->dtype)));
      if (outlive) std::erase(draft_.temporaries, store);
      loads.push_back({std::exchange(side, array_in(store).node()), sink_into(store)});
    }
    return loads;
  }

  /// Returns the steps of all temporal blocks but the last.
  [[nodiscard]] std::int64_t leading_steps(std::int64_t steps) const {
    return std::max<std::int64_t>(ceil_div(steps, depth_) - 1, 0) * depth_;
  }

  /// A round's last temporal block also gives the state of one step earlier, which the test needs.
  /// No observer may end that block early, so with any it takes a single step.
  void add_rounds() {
    const std::int64_t every = draft_.test->every;
    const std::int64_t last = iteration_.observers.empty() ? every - leading_steps(every) : 1;
    Tasks round;
    add_blocks(round, draft_.current, every - last);
    const std::vector<NodePtr> before = block_of(draft_.current, last - 1);
    const std::vector<NodePtr> after = block_of(before, 1, last - 1);
    const auto [verdict, settled] = draft_.verdict(before, after);
    std::vector<Target> targets = draft_.into(&Field::spare, after);
    targets.push_back(verdict);
    Tasks passes;
    draft_.add_passes(passes, targets);
    round.emplace_back(TemporalBlocks{draft_.state, last, last, std::move(passes), 1});

    Tasks otherwise;
    const std::int64_t rest = draft_.steps_after_rounds();
    add_blocks(otherwise, draft_.current, leading_steps(rest));
    add_blocks(otherwise, draft_.current, rest - leading_steps(rest));
    draft_.add_rounds(std::move(round), settled, std::move(otherwise));
  }

  void add_blocks(Tasks& tasks, const std::vector<NodePtr>& from, std::int64_t steps) {
    if (steps <= 0) return;
    const std::int64_t depth = std::min(depth_, steps);
    Tasks passes;
    draft_.add_passes(passes, draft_.into(&Field::spare, block_of(from, depth)));
    const std::int64_t times =
        steps / period_ * ceil_div(period_, depth) + ceil_div(steps % period_, depth);
    tasks.emplace_back(TemporalBlocks{draft_.state, steps, depth, std::move(passes), times});
  }

  [[nodiscard]] std::vector<NodePtr> block_of(const std::vector<NodePtr>& fields,
                                              std::int64_t steps, std::int64_t offset = 0) const {
    std::vector<NodePtr> inputs = draft_.inputs;
    std::copy_n(fields.begin(), iteration_.fields, inputs.begin());
    return temporal_block_of(draft_.node, std::move(inputs), steps, draft_.state->counter, offset);
  }

  /// The depths rise by about a quarter, and each cuts the period as evenly as it can.
  [[nodiscard]] std::vector<std::int64_t> depths_up_to(std::int64_t most) const {
    std::vector<std::int64_t> depths{1};
    for (std::int64_t tried = 1; tried < most;) {
      tried = std::min(tried + ceil_div(tried, 4), most);
      const std::int64_t depth = ceil_div(period_, ceil_div(period_, tried));
      if (depth > depths.back()) depths.push_back(depth);
    }
    return depths;
  }

  /// Deeper temporal blocks are fewer, but their halos are wider and their chunks smaller.
  [[nodiscard]] std::int64_t best_depth(const Site& site) const {
    const auto outline = [&](const Node& array) {
      return std::make_shared<Store>(array.name, array.shape, array.dtype,
                                     array.shape == draft_.node.shape ? site : Site{site.place});
    };
    std::vector<NodePtr> inputs;
    inputs.reserve(draft_.inputs.size());
    for (const NodePtr& input : draft_.inputs) inputs.push_back(array_in(outline(*input)).node());

    std::int64_t best = 1;
    double least = std::numeric_limits<double>::infinity();
    const std::int64_t most = std::min(period_, builder_.strategy.max_depth);
    if (site.held && site.held->empty()) return most;
    // A single block that no one watches needs no store for the state.
    const auto state_bytes =
        static_cast<double>(draft_.node.shape.product() * draft_.field_bytes());
    const double storing = draft_.is_watched() ? 0 : state_bytes * cost_per_stored_byte;
    for (const std::int64_t depth : depths_up_to(most)) {
      const std::int64_t blocks = ceil_div(period_, depth);
      std::vector<Target> targets;
      for (const NodePtr& field :
           temporal_block_of(draft_.node, inputs, depth, draft_.state->counter))
        targets.push_back({field, sink_into(outline(*field))});
      const auto each = builder_.estimate(targets);
      if (!each) break;
      // The last block may take fewer steps, and about half of a block's cost is in those.
      const double cost = each->front().cost * static_cast<double>(blocks * depth + period_) /
                              static_cast<double>(2 * depth) +
                          (blocks > 1 ? storing : 0);
      if (cost < least) std::tie(best, least) = std::pair(depth, cost);
      if (cost > 1.5 * least) break;
    }
    return best;
  }

  IterationDraft& draft_;
  PlanBuilder& builder_;
  const Iteration& iteration_;
  std::int64_t period_ = 1;  ///< The most steps that are taken without a test or an observer.
  std::int64_t depth_ = 1;
};

}  // namespace

std::vector<NodePtr> plan_temporal_blocks(IterationDraft& draft) {
  return TemporalPlanner(draft).plan();
}

}  // namespace headrace::detail
