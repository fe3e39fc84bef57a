#include "observations.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "storage/store_endpoints.hpp"

namespace headrace::detail {
namespace {

std::int64_t step_of(const IterationState& state) {
  return state.iteration().first_step + state.counter->taken;
}

/// The outer job has been planned without such an array, so it would break the budgets.
void refuse_to_persist(const Target& target) {
  if (target.keep)
    throw UsageError("an observer cannot persist an array; write it to a file or to memory_sink");
}

std::vector<Target> targets_wanted_of(const IterationState& state) {
  const Iteration& iteration = state.iteration();
  const std::int64_t step = step_of(state);
  Job job;
  for (const auto& [steps, observe] : iteration.observers) {
    if (step % steps == 0) observe(job, iteration.placeholders, step);
  }
  std::vector<Target> targets = job.targets();
  for (Target& target : targets) {
    refuse_to_persist(target);
    if (!target.use_rows) continue;
    target.use_rows = [use_rows = target.use_rows](Job& later, const AnyArray& rows) {
      use_rows(later, rows);
      std::ranges::for_each(later.targets(), refuse_to_persist);
    };
  }
  return targets;
}

void read_from(const IterationState& state, const std::vector<NodePtr>& fields,
               std::vector<Target>& targets) {
  Replacements replacements;
  for (std::size_t field = 0; field < fields.size(); ++field)
    replacements[state.iteration().placeholders[field].node().get()] = {fields[field]};
  rewrite(targets, std::move(replacements));
}

std::vector<NodePtr> current_fields(const IterationState& state) {
  std::vector<NodePtr> fields;
  fields.reserve(state.fields.size());
  for (const IterationState::Field& field : state.fields)
    fields.push_back(array_in(field.current).node());
  return fields;
}

bool allocates_off_devices(const Task& task) {
  const auto* allocation = std::get_if<Allocate>(&task.work);
  return allocation != nullptr && allocation->store->site().place != Site::Place::devices;
}

/// Returns null if the job does not fit.
std::unique_ptr<NestedJob> planned_if_it_fits(const RunContext& run,
                                              const std::vector<Target>& targets) try {
  return std::make_unique<NestedJob>(run, targets);
} catch (const BudgetError&) {
  return nullptr;
}

}  // namespace

std::int64_t Observations::steps_until_due(const IterationState& state) {
  std::int64_t steps = Iteration::endless;
  for (const Every<Fields>& observer : state.iteration().observers)
    steps = std::min(steps, observer.steps - step_of(state) % observer.steps);
  return steps;
}

void Observations::observe(const IterationState& state) {
  const auto is_due = [&](const Every<Fields>& observer) {
    return step_of(state) % observer.steps == 0;
  };
  if (std::ranges::none_of(state.iteration().observers, is_due)) return;
  finish();
  if (run_.failure) return;
  locate_errors<Error>(
      [&] { return fmt::format("{}, after step {}", state.iterated->name, step_of(state)); },
      [&] {
        const std::vector<Target> wanted = targets_wanted_of(state);
        if (wanted.empty()) return;
        targets_ = wanted;
        if (read_copies(state, targets_)) job_ = planned_if_it_fits(run_, targets_);
        if (job_) {
          running_ = std::async(std::launch::async,
                                [this] { run_.failure.guard([&] { job_->run_and_commit(); }); });
          return;
        }
        targets_ = wanted;
        read_from(state, current_fields(state), targets_);
        job_ = std::make_unique<NestedJob>(run_, targets_);
        job_->run_and_commit();
        finish();
      });
}

bool Observations::is_busy() {
  if (running_.valid() && running_.wait_for(Clock::duration::zero()) == std::future_status::ready)
    finish();
  return running_.valid();
}

void Observations::finish() {
  if (running_.valid()) running_.get();
  if (!job_) return;
  std::move(*job_).report();
  job_.reset();
  targets_.clear();
}

bool Observations::read_copies(const IterationState& state, std::vector<Target>& targets) const {
  // The collectives of ranks keep one order, so there no job runs beside another.
  const auto writes_array = [](const Target& target) { return target.metadata != nullptr; };
  if (state.fields[0].current->site().place != Site::Place::devices ||
      run_.resources.cluster.size() > 1 || std::ranges::none_of(targets, writes_array))
    return false;

  const std::vector<const Node*> used = nodes_of(targets);
  std::vector<NodePtr> fields = current_fields(state);
  std::vector<Target> copies;
  for (std::size_t field = 0; field < fields.size(); ++field) {
    if (std::ranges::count(used, state.iteration().placeholders[field].node().get()) > 0)
      copies.push_back({fields[field], nullptr,
                        [&node = fields[field]](const AnyArray& kept) { node = kept.node(); }});
  }
  const std::unique_ptr<NestedJob> copying = planned_if_it_fits(run_, copies);
  if (!copying || std::ranges::any_of(copying->plan().preparation, allocates_off_devices))
    return false;
  copying->run_and_commit();
  std::move(*copying).report();
  read_from(state, fields, targets);
  return !run_.failure;
}

}  // namespace headrace::detail
