#include "task_runner.hpp"

#include <algorithm>
#include <map>

#include "execution/resident/resident_loop.hpp"
#include "observations.hpp"
#include "pass.hpp"

namespace headrace::detail {
namespace {

class TaskRunner {
 public:
  TaskRunner(const RunContext& run, IterationObserver& observer)
      : run_(run), observer_(observer), observations_(run) {}

  void run(std::span<const Task> tasks) {
    for (const Task& task : tasks) {
      if (!std::holds_alternative<ResidentSteps>(task.work)) observations_.finish();
      if (!run_.failure) std::visit(*this, task.work);
    }
    observations_.finish();
  }

  [[nodiscard]] std::int64_t tested_steps() const { return tested_steps_; }

  void operator()(const PassPlan& pass) const {
    run_.recorder.time_pass(&pass, [&] { run_and_commit(run_, pass); });
  }

  void operator()(const Allocate& task) const {
    // The plan gives the store memory that the passes before it have used.
    for (DeviceContext& context : run_.device_contexts) context.free_workspace();
    Store& store = *task.store;
    store.open(run_.resources);
    if (store.site().place == Site::Place::pinned_host && !store.is_pinned() && store.bytes() > 0)
      run_.recorder.warn("could not keep " + store.name() + ", so its copies are slower");
  }

  void operator()(const Free& task) const { task.store->close(); }

  void operator()(const TemporalBlocks& task) {
    const IterationState& state = *task.state;
    StepCounter& counter = *state.counter;
    for (const std::int64_t end = counter.taken + task.steps; counter.taken < end;) {
      counter.limit =
          std::min({end - counter.taken, task.depth, Observations::steps_until_due(state)});
      run(task.passes);
      if (run_.failure) return;
      for (const auto& [current, spare] : state.fields) current->swap(*spare);
      counter.taken += std::exchange(counter.limit, Iteration::endless);
      observations_.observe(state);
      pause_if_due(state);
    }
  }

  void operator()(const ResidentSteps& task) {
    const IterationState& state = *task.state;
    ResidentLoop& loop = resident_loops_.try_emplace(&state, run_, state).first->second;
    const std::int64_t& taken = state.counter->taken;
    run_.recorder.time_pass(&task, [&] {
      for (const std::int64_t end = taken + task.steps; taken < end && !run_.failure;) {
        pause_if_due(state);
        if (!observations_.is_busy()) loop.rebalance_if_due();
        loop.advance(std::min(end - taken, Observations::steps_until_due(state)), pause_due(state));
        if (!run_.failure) observations_.observe(state);
      }
    });
  }

  void operator()(const Loop& loop) {
    const IterationState& state = *loop.state;
    bool settled = false;
    for (std::int64_t time = 0; time < loop.times && !settled; ++time) {
      run_without_pause(loop.body);
      if (run_.failure) return;
      settled = loop.settled.get();
      settled ? observer_.settled(state, state.counter->taken) : pause_if_due(state);
    }
    if (!settled) run_without_pause(loop.otherwise);
    tested_steps_ += state.counter->taken;
  }

 private:
  /// A run that was resumed from between two tests would make its own at other steps.
  void run_without_pause(const Tasks& tasks) {
    may_pause_ = false;
    run(tasks);
    may_pause_ = true;
  }

  [[nodiscard]] Clock::time_point pause_due(const IterationState& state) const {
    return may_pause_ ? observer_.pause_due(state) : Clock::time_point::max();
  }

  void pause_if_due(const IterationState& state) {
    if (state.counter->taken == 0 || Clock::now() < pause_due(state)) return;
    // A run that is resumed from this checkpoint would not write that job's results again.
    observations_.finish();
    if (!run_.failure) observer_.pause(run_, state, state.counter->taken);
  }

  const RunContext& run_;
  IterationObserver& observer_;
  Observations observations_;
  /// Each lasts through all rounds, since it learns how fast the devices are.
  std::map<const IterationState*, ResidentLoop> resident_loops_;
  std::int64_t tested_steps_ = 0;
  bool may_pause_ = true;
};

}  // namespace

std::int64_t run_tasks(const RunContext& run, std::span<const Task> tasks,
                       IterationObserver& observer) {
  TaskRunner runner(run, observer);
  // The failure is raised before the runner is destroyed, so that a job beside the steps ends too.
  run.failure.guard([&] { runner.run(tasks); });
  return runner.tested_steps();
}

}  // namespace headrace::detail
