#include "resident_plan.hpp"

#include <algorithm>
#include <cstring>

#include <headrace/detail/assembly.hpp>

#include "storage/store_endpoints.hpp"

namespace headrace::detail {
namespace {

using Field = IterationState::Field;

/// Returns the site of a store that has a row of this length on the device of each slab.
Site rows_beside(const Split& split, std::int64_t length) {
  Split rows{{std::ssize(split.slabs), length}, 0, {0, 0}, {}};
  for (const Split::Slab& slab : split.slabs)
    rows.slabs.push_back({slab.device, {{std::ssize(rows.slabs), 0}, {1, length}}});
  return {Site::Place::devices, rows};
}

/// Returns an array in which each row holds all of a box of another, with what the boundary adds.
NodePtr in_each_row(const NodePtr& array, const Box& box, const Boundary& boundary,
                    const Shape& rows) {
  const auto copy = [](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
    const Box row = Box::whole({in[0].box.size()});
    for (std::int64_t i = 0; i < out.box.shape[0]; ++i)
      assemble(chunk.executor(), {out.data + i * in[0].bytes(), out.dtype, row},
               {in[0].data, out.dtype, row}, row);
  };
  return map_blocks({AnyArray(array)}, array->dtype,
                    {.name = "a copy for each device",
                     .runs_on = RunsOn::any,
                     .boundary = box == Box::whole(array->shape) ? Boundary{} : boundary,
                     .granule = Shape{1, std::max<std::int64_t>(rows[1], 1)},
                     .shape = rows,
                     .input_box = [box](const Box& /*output*/, int /*input*/) { return box; }},
                    copy)
      .node();
}

class ResidentPlanner {
 public:
  explicit ResidentPlanner(IterationDraft& draft)
      : draft_(draft),
        builder_(draft.builder),
        iteration_(draft.iteration),
        state_(*draft.state),
        shape_(draft.node.shape) {}

  bool plan() && {
    if (!builder_.strategy.resident) return false;
    std::optional<Site> site = find_site();
    if (draft_.agreed(site ? 1 : 0) == 0 || !site) return false;
    if (!site->shares.empty() && !join_ranks(site->split)) return false;

    draft_.allocate_fields(*site);
    std::vector<Target> loads = draft_.into(&Field::current, draft_.inputs);
    for (int input = iteration_.fields; input < std::ssize(draft_.inputs); ++input)
      loads.push_back(add_side(input, *site));
    add_scratch(site->split);
    if (!draft_.test) {
      draft_.add_passes(builder_.tasks, loads);
      add_steps(builder_.tasks, iteration_.steps);
    } else {
      add_rounds(*site, loads);
    }
    return true;
  }

 private:
  /// A side array that is broadcast is small, so each device holds all of it, as of a table.
  [[nodiscard]] std::optional<Box> whole_box_of(int input) const {
    if (input < iteration_.fields + iteration_.sides && draft_.inputs[input]->shape == shape_)
      return std::nullopt;
    return box_of_input(draft_.node, input, grown(Box::whole(shape_), iteration_.halo));
  }

  /// The spare store of a field that a step writes twice does not hold the state before that step.
  [[nodiscard]] bool needs_copy_for_test(int field) const {
    return draft_.test != nullptr && iteration_.writes_of(field) > 1;
  }

  [[nodiscard]] int split_axis() const {
    Shape free = shape_;
    for (int axis = 0; axis < iteration_.granule.rank(); ++axis)
      free[axis] /= iteration_.granule[axis];
    const int ranks = builder_.budget.cluster().size();
    return Split::axis_for(free, ranks > 1 ? ranks : builder_.budget.holders());
  }

  [[nodiscard]] std::optional<Site> find_site() {
    std::int64_t item_bytes = 0;
    std::int64_t widest = 0;
    std::int64_t other_bytes = 0;
    bool has_copies = false;
    for (int input = 0; input < std::ssize(draft_.inputs); ++input) {
      const std::int64_t width = size_of(draft_.inputs[input]->dtype);
      const std::optional<Box> whole = whole_box_of(input);
      const bool is_copied = input < iteration_.fields && needs_copy_for_test(input);
      has_copies = has_copies || is_copied;
      if (whole) {
        other_bytes += whole->size() * width;
        continue;
      }
      item_bytes += is_copied ? 2 * width : width;
      widest = std::max(widest, width);
    }

    const Cluster& cluster = builder_.budget.cluster();
    const int axis = split_axis();
    Site site{Site::Place::devices};
    if (cluster.size() > 1) {
      site.shares = slabs_of(shape_, axis, 1, cluster.size());
      if (std::ssize(site.shares) < cluster.size()) return std::nullopt;
      site.held = site.shares[cluster.rank()];
    }
    const auto spread = [&](std::int64_t spare_bytes) {
      state_.candidates = builder_.budget.candidates(shape_, axis, iteration_.halo,
                                                     item_bytes + spare_bytes, other_bytes);
      return Split::among(shape_, site.held.value_or(Box::whole(shape_)), axis, iteration_.halo,
                          state_.candidates);
    };
    // While planes move between devices, each array in turn takes the place of the spare stores.
    const bool could_move = cluster.size() == 1 && !has_copies && iteration_.scratch(shape_) == 0 &&
                            !builder_.budget.holders_are_one_card();
    std::optional<Split> split =
        could_move ? spread(std::max(draft_.field_bytes(), widest)) : std::nullopt;
    site.may_move = split.has_value();
    if (!split) split = spread(draft_.field_bytes());
    if (!site.may_move) state_.candidates.clear();
    if (!split) return std::nullopt;
    site.split = *split;
    return site;
  }

  /// Tells the split of all ranks' slabs, and adds the host memory through which halos pass.
  /// @return false if some rank lacks that memory.
  bool join_ranks(Split& split) {
    const Cluster& cluster = builder_.budget.cluster();
    std::vector<std::int64_t> ends(split.slabs.size());
    std::ranges::transform(split.slabs, ends.begin(),
                           [&](const Split::Slab& slab) { return slab.box.end(split.axis); });
    Box box = Box::whole(shape_);
    box.set(split.axis, 0, 0);
    const std::string own(reinterpret_cast<const char*>(ends.data()), ends.size() * sizeof ends[0]);
    for (int rank = 0; const std::string& bytes : cluster.gather(own)) {
      ends.resize(bytes.size() / sizeof ends[0]);
      std::memcpy(ends.data(), bytes.data(), bytes.size());
      for (const std::int64_t end : ends) {
        box.set(split.axis, box.end(split.axis), end);
        split.everywhere.push_back({rank, box});
      }
      ++rank;
    }
    split.rank = cluster.rank();

    const std::int64_t sent = mailbox_bytes(split, true);
    const std::int64_t received = mailbox_bytes(split, false);
    const Site site{builder_.budget.place_off_devices(sent + received)};
    if (draft_.agreed(site.place == Site::Place::scratch ? 0 : 1) == 0) return false;
    state_.outbox = draft_.allocate("the halos for other ranks", {sent}, DType::uint8, site);
    state_.inbox = draft_.allocate("the halos from other ranks", {received}, DType::uint8, site);
    return true;
  }

  /// The first exchange is the largest, since it has all fields and side arrays.
  [[nodiscard]] std::int64_t mailbox_bytes(const Split& split, bool outgoing) const {
    std::int64_t bytes = 0;
    for (const Split::Message& message : split.messages(iteration_.boundary, outgoing)) {
      for (int input = 0; input < std::ssize(draft_.inputs); ++input)
        bytes += whole_box_of(input) ? 0 : size_of(message.part.shape, draft_.inputs[input]->dtype);
    }
    return bytes;
  }

  /// Returns the target that fills the store.
  Target add_side(int input, const Site& site) {
    const NodePtr& array = draft_.inputs[input];
    const std::optional<Box> whole = whole_box_of(input);
    const Site own = whole ? rows_beside(site.split, whole->size()) : site;
    const auto store = draft_.allocate("a side array", own.split.shape, array->dtype, own);
    state_.sides.push_back({store, whole});
    return {whole ? in_each_row(array, *whole, iteration_.boundary, store->shape()) : array,
            sink_into(store)};
  }

  void add_scratch(const Split& split) {
    std::int64_t bytes = 0;
    for (const Split::Slab& slab : split.slabs)
      bytes = std::max(bytes, iteration_.scratch(slab.box.shape));
    const Site site = rows_beside(split, bytes);
    if (bytes > 0)
      state_.scratch = draft_.allocate("the scratch", site.split.shape, DType::uint8, site);
  }

  void add_steps(Tasks& tasks, std::int64_t steps) const {
    if (steps > 0)
      tasks.emplace_back(ResidentSteps{draft_.state, steps, builder_.budget.most_on_a_device()});
  }

  void add_rounds(const Site& site, const std::vector<Target>& loads) {
    std::vector<NodePtr> before = draft_.current;
    std::vector<Target> copies;
    for (int field = 0; field < iteration_.fields; ++field) {
      if (iteration_.writes_of(field) == 0) continue;
      std::shared_ptr<Store> store = state_.fields[field].spare;
      if (needs_copy_for_test(field)) {
        store = draft_.allocate("the state before a step", shape_, store->dtype(), site);
        copies.push_back({draft_.current[field], sink_into(store)});
      }
      before[field] = array_in(store).node();
    }
    draft_.add_passes(builder_.tasks, loads);

    Tasks round;
    const std::int64_t after_copies = copies.empty() ? 0 : 1;
    add_steps(round, draft_.test->every - after_copies);
    draft_.add_passes(round, copies);
    add_steps(round, after_copies);
    const auto [verdict, settled] = draft_.verdict(before, draft_.current);
    draft_.add_passes(round, {verdict});
    Tasks otherwise;
    add_steps(otherwise, draft_.steps_after_rounds());
    draft_.add_rounds(std::move(round), settled, std::move(otherwise));
  }

  IterationDraft& draft_;
  PlanBuilder& builder_;
  const Iteration& iteration_;
  IterationState& state_;
  const Shape& shape_;
};

}  // namespace

bool plan_resident_steps(IterationDraft& draft) { return ResidentPlanner(draft).plan(); }

}  // namespace headrace::detail
