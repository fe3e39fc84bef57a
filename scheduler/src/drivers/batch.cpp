#include "batch.hpp"

#include <cmath>

#include "execution/nested_job.hpp"
#include "execution/pass.hpp"

namespace headrace::detail {
namespace {

/// Counts the chunks and bytes that are left to do. Both are 0 if a loop has no known end.
Progress totals_of(const JobPlan& plan, const Ledgers& ledgers) {
  double chunks = 0;
  double bytes = 0;
  const auto add = [&](const PassPlan& pass, double times) {
    chunks += times * static_cast<double>(pass.grid.size());
    bytes += times * pass.graph.weight() * pass.graph.fraction();
  };
  for_each_leaf(plan.preparation, [&](const Task& task, const Repetition& repetition) {
    const auto times = static_cast<double>(repetition.times);
    if (const auto* pass = std::get_if<PassPlan>(&task.work)) add(*pass, times);
    if (const auto* resident = std::get_if<ResidentSteps>(&task.work)) {
      bytes += times * static_cast<double>(resident->steps) * resident->state->bytes();
    }
  });
  for (std::size_t i = 0; i < ledgers.size(); ++i) {
    const auto all = static_cast<double>(plan.results[i].grid.size());
    if (all > 0) add(plan.results[i], static_cast<double>(ledgers[i].left().size()) / all);
  }
  if (bytes >= 0x1p60) return {0, 0, 0, 0};
  return {0, std::llround(chunks), 0, std::llround(bytes)};
}

}  // namespace

Ledgers ledgers_for(const JobPlan& plan) {
  Ledgers ledgers;
  for (const PassPlan& pass : plan.results) ledgers.emplace_back(pass.grid.size());
  return ledgers;
}

Report blank_report(const JobPlan& plan, const Devices& devices) {
  Report report;
  report.peak_host_bytes = plan.peak.host;
  for (const PassPlan& pass : plan.results) report.array_bytes += pass.graph.array_bytes();
  // After totals have been carried, the results' own pass reads only those.
  plan.for_each_preparing_pass([&](const PassPlan& pass, const Repetition& /*repetition*/) {
    if (pass.graph.runs)
      report.array_bytes = std::max(report.array_bytes, pass.graph.array_bytes());
  });
  for (const auto& device : devices) report.devices.push_back({device->info().name});
  return report;
}

std::int64_t execute(const Turn& turn, const JobPlan& plan, Ledgers& ledgers, InputWatch& inputs,
                     OpenSinks& results, Recorder& recorder, RunObserver& observer) {
  // A destination that cannot be written is found before any of the work.
  for (const PassPlan& pass : plan.results)
    results.begin(pass, [&](Delivery& delivery) { observer.amend(delivery); });

  std::int64_t steps = plan.untested_steps;
  turn.engine.on_devices(plan, inputs, recorder, turn.options, [&](const RunContext& run) {
    steps += run_tasks(run, plan.preparation, observer);
    if (run.failure) return;
    observer.watch(run, results, ledgers, [&] {
      for (std::size_t i = 0; i < ledgers.size() && !run.failure; ++i)
        recorder.time_pass(&plan.results[i], [&] { run_pass(run, plan.results[i], ledgers[i]); });
    });
    run_tasks(run, plan.cleanup, observer);
    use_lists(run, plan, results);
  });
  results.finish();
  inputs.verify();
  // No rank commits until all have finished.
  turn.engine.resources().cluster.gather();
  return steps;
}

Report run_plan(const Turn& turn, const JobPlan& plan, InputWatch& inputs, RunObserver& observer) {
  const Resources& resources = turn.engine.resources();
  Ledgers ledgers = ledgers_for(plan);
  observer.restore(ledgers);
  Recorder recorder(blank_report(plan, resources.devices), totals_of(plan, ledgers), turn.start,
                    turn.options);
  turn.engine.warn_of(plan, recorder);
  for (const std::string& warning : observer.warnings()) recorder.warn(warning);

  OpenSinks results(turn.options.stop, resources.cluster);
  const std::int64_t steps = execute(turn, plan, ledgers, inputs, results, recorder, observer);
  results.commit();
  Report report = std::move(recorder).finish();
  report.steps = steps;
  return report;
}

Report run_batch(const Turn& turn, const std::vector<Target>& targets) {
  InputWatch inputs(targets);
  RunObserver nobody;
  return run_plan(turn, plan_job(targets, turn.engine.resources(), turn.options), inputs, nobody);
}

}  // namespace headrace::detail
