#include "resident_loop.hpp"

#include <barrier>
#include <limits>

#include "slab.hpp"

namespace headrace::detail {
namespace {

double seconds_in(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

std::vector<int> devices_of(const Split& split) {
  std::vector<int> devices;
  devices.reserve(split.slabs.size());
  for (const Split::Slab& slab : split.slabs) devices.push_back(slab.device);
  return devices;
}

/// Has each field's current store hold what was last written of it.
void make_current(const Generations& generations, const IterationState& stores) {
  for (std::size_t field = 0; field < stores.fields.size(); ++field) {
    const auto& [current, spare] = stores.fields[field];
    if (generations.current[field] != current.get()) current->swap(*spare);
  }
}

}  // namespace

void ResidentLoop::rebalance_if_due() {
  if (!pace_ || since_judged_ < patience_) return;
  patience_ = 2 * std::exchange(since_judged_, {});
  const std::int64_t left = stores_.iteration().steps - stores_.counter->taken;
  if (const auto better = rebalanced(stores_.split(), stores_.candidates, *pace_, left))
    move_to(*better);
  pace_.reset();
}

void ResidentLoop::advance(std::int64_t steps, Clock::time_point deadline) {
  if (run_.failure) return;
  const std::vector<int> devices = devices_of(stores_.split());
  const auto slabs = static_cast<int>(devices.size());
  const std::vector<Substep>& substeps = stores_.iteration().substeps;
  const bool may_move = slabs > 1 && !stores_.candidates.empty();
  const auto began = Clock::now();
  const auto attempt = [&](const auto& work) noexcept {
    if (!run_.failure) run_.failure.guard(work);
  };

  // Only the barriers change these, on the last thread to arrive, which decides for all.
  const RankExchange ranks(run_, stores_);
  Generations generations(stores_);
  std::vector<const Store*> delivered;
  std::int64_t& taken = stores_.counter->taken;
  const std::int64_t first = taken;
  std::size_t substep = 0;
  bool goes_on = true;
  Clock::time_point last_ended;
  auto fastest = Clock::duration::max();

  const auto deliver_and_begin = [&](bool delivers) {
    delivered = generations.written;
    if (delivers) ranks.send_and_receive(delivered);
    generations.begin(substeps[substep]);
  };
  const auto end_step = [&] {
    const auto now = Clock::now();
    if (++taken > first + 1) fastest = std::min(fastest, now - last_ended);
    last_ended = now;
    run_.inputs.glance();
    run_.recorder.add_progress(stores_.bytes());
    const bool due = may_move && taken > first + 2 && since_judged_ + (now - began) >= patience_;
    goes_on = taken < first + steps && !due && now < deadline;
  };
  std::barrier introduced(slabs,
                          [&]() noexcept { attempt([&] { deliver_and_begin(!introduced_); }); });
  std::barrier substep_ended(slabs, [&]() noexcept {
    attempt([&] {
      generations.end(substeps[substep]);
      substep = (substep + 1) % substeps.size();
      deliver_and_begin(true);
      if (substep == 0) end_step();
    });
    goes_on = goes_on && !run_.failure;
  });

  std::vector<Clock::duration> kernels(slabs);
  run_.on_each(devices, [&](int worker_index) {
    // A thread that has failed still meets the others.
    StepState state;
    std::optional<Slab> slab;
    attempt([&] {
      slab.emplace(WorkerContext{run_, run_.device_contexts[devices[worker_index]], slabs, "step"},
                   stores_, ranks, worker_index, state);
      if (!introduced_) slab->introduce(taken, generations);
    });
    introduced.arrive_and_wait();
    if (!introduced_) attempt([&] { slab->receive(taken, delivered); });
    while (goes_on) {
      attempt([&] { slab->take_substep(taken, substep, generations); });
      substep_ended.arrive_and_wait();
      attempt([&] { slab->receive(taken, delivered); });
    }
    attempt([&] {
      slab->settle();
      kernels[worker_index] = slab->fastest_step();
    });
  });
  if (run_.failure) return;

  const Clock::duration elapsed = Clock::now() - began;
  // A single step that warmed up says nothing.
  if (std::exchange(introduced_, true) || taken > first + 1)
    add_to_pace(kernels, std::min(fastest, elapsed));
  since_judged_ += elapsed;
  make_current(generations, stores_);
}

void ResidentLoop::add_to_pace(const std::vector<Clock::duration>& kernels, Clock::duration whole) {
  constexpr double never = std::numeric_limits<double>::infinity();
  if (!pace_) pace_ = {std::vector(kernels.size(), never), never};
  for (std::size_t slab = 0; slab < kernels.size(); ++slab) {
    pace_->kernels[slab] = std::min(pace_->kernels[slab], seconds_in(kernels[slab]));
  }
  pace_->whole = std::min(pace_->whole, seconds_in(whole));
}

/// The spare stores hold nothing between steps, so the move takes place in their room.
void ResidentLoop::move_to(const Split& split) {
  for (DeviceContext& device_context : run_.device_contexts) device_context.free_workspace();
  for (const IterationState::Field& field : stores_.fields) field.spare->close();
  for (const IterationState::Field& field : stores_.fields) move(*field.current, split);
  for (const auto& [store, whole] : stores_.sides) {
    if (!whole) move(*store, split);
  }
  for (const IterationState::Field& field : stores_.fields) {
    Store spare = field.spare->resplit(split);
    spare.open(run_.resources);
    field.spare->swap(spare);
  }
  introduced_ = false;
}

void ResidentLoop::move(Store& store, const Split& split) const {
  Store moved = store.resplit(split);
  moved.open(run_.resources);
  const std::vector<int> devices = devices_of(split);
  run_.on_each(devices, [&](int worker_index) {
    const Store::Part& to = moved.parts()[worker_index];
    const WorkerContext context{run_, run_.device_contexts[to.number],
                                static_cast<int>(devices.size()), "step"};
    context.during(stores_.counter->taken, [&] {
      std::list<Transfer> transfers;
      for (const Store::Part& from : store.parts()) {
        const Box shared = intersection(to.box, from.box);
        if (shared.empty()) continue;
        transfers.emplace_back(context, stores_.counter->taken, Placed{to.number, to.block},
                               Placed{from.number, from.block}, shared);
      }
      finish_all(transfers);
    });
  });
  if (run_.failure) {
    for (const DeviceContext& device_context : run_.device_contexts) device_context.drain();
  }
  store.swap(moved);
}

}  // namespace headrace::detail
