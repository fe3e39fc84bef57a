#include "nested_job.hpp"

#include "pass.hpp"
#include "storage/list_store.hpp"
#include "task_runner.hpp"

namespace headrace::detail {
namespace {

JobPlan plan_beside(const RunContext& outer, const std::vector<Target>& targets,
                    const RunOptions& options) {
  describe_sinks(targets);
  for (DeviceContext& context : outer.device_contexts) context.free_workspace();
  const Meter::Charge outer_sinks = outer.resources.host_meter->charge(outer.sinks_bytes);
  return plan_job(targets, outer.resources, options);
}

Report blank_for(const RunContext& outer, const JobPlan& plan) {
  Report report;
  report.peak_host_bytes = plan.peak.host;
  report.devices.resize(outer.device_contexts.size());
  return report;
}

}  // namespace

NestedJob::NestedJob(const RunContext& outer, const std::vector<Target>& targets)
    : outer_(outer),
      options_{.overlap = outer.overlap,
               .trace = outer.recorder.traces(),
               .stop = outer.failure.token()},
      plan_(plan_beside(outer, targets, options_)),
      inputs_(targets),
      recorder_(blank_for(outer, plan_), {}, outer.recorder.start(), options_) {}

NestedJob::~NestedJob() {
  // An operation that threw half way may still be using the plan's stores.
  for (const DeviceContext& context : outer_.device_contexts) {
    if (outer_.failure) context.drain();
  }
}

void NestedJob::run(OpenSinks& sinks) {
  const RunContext run{outer_.resources,
                       plan_.job_devices,
                       outer_.device_contexts,
                       outer_.routes,
                       outer_.pool,
                       recorder_,
                       outer_.failure,
                       inputs_,
                       outer_.overlap,
                       outer_.sinks_bytes + plan_.sinks_bytes()};
  for (const PassPlan& pass : plan_.results) sinks.begin(pass);
  IterationObserver nobody;
  run_tasks(run, plan_.preparation, nobody);
  for (const PassPlan& pass : plan_.results) {
    Ledger ledger(pass.grid.size());
    if (!run.failure) recorder_.time_pass(&pass, [&] { run_pass(run, pass, ledger); });
  }
  run_tasks(run, plan_.cleanup, nobody);
  use_lists(run, plan_, sinks);
  if (!run.failure) inputs_.verify();
}

void NestedJob::run_and_commit() {
  const Cluster& cluster = outer_.resources.cluster;
  OpenSinks sinks(options_.stop, cluster);
  run(sinks);
  if (outer_.failure) return;
  sinks.finish();
  // No rank commits until all have finished.
  cluster.gather();
  sinks.commit();
}

void NestedJob::report() && {
  if (outer_.failure) return;
  for (DeviceContext& context : outer_.device_contexts) context.free_workspace();
  outer_.recorder.add_nested(std::move(recorder_).finish());
}

void use_lists(const RunContext& run, const JobPlan& plan, OpenSinks& sinks) {
  Job job;
  for (const PassPlan& pass : plan.results) {
    for (const PassGraph::Output& output : pass.graph.outputs) {
      const Target& target = output.target;
      if (!target.list || run.failure) continue;
      locate_errors<IoError>(
          [&] { return target.list->name(); },
          [&] { target.use_rows(job, AnyArray(target.list->sorted(run.failure.token()))); });
    }
  }
  if (job.targets().empty() || run.failure) return;
  NestedJob nested(run, job.targets());
  nested.run(sinks);
  std::move(nested).report();
}

}  // namespace headrace::detail
