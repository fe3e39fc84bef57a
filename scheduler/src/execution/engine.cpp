#include "engine.hpp"

#include <cmath>
#include <thread>

#include <fmt/format.h>

#include <headrace/units.hpp>

#include "phase_run.hpp"

namespace headrace::detail {
namespace {

/// Of what is left to do.
Progress totals_of(const JobPlan& plan, Journal& journal) {
  double chunks = 0;
  double bytes = 0;
  for (const Phase& phase : plan.phases) {
    phase.for_each_task([&](const Task& task, std::int64_t times) {
      if (const auto* pass = std::get_if<PassPlan>(&task.work)) {
        const auto all = static_cast<double>(pass->grid.size());
        const double left =
            phase.gives_results ? static_cast<double>(journal.ledger_of(*pass).left().size()) : all;
        chunks += static_cast<double>(times) * left;
        bytes += static_cast<double>(times) * pass->graph.weight() * (left < all ? left / all : 1);
      } else if (phase.generations) {
        const Store& state = *phase.generations->current;
        bytes += static_cast<double>(times * std::get<Sweep>(task.work).steps) *
                 static_cast<double>(size_of(state.shape(), state.dtype()));
      }
    });
  }
  if (bytes >= 0x1p60) return {0, 0, 0, 0};
  return {0, std::llround(chunks), 0, std::llround(bytes)};
}

Report blank_report(const JobPlan& plan, const Devices& devices) {
  Report report;
  report.peak_host_bytes = plan.host_bytes;
  for (const Task& task : plan.phases.back().first) {
    report.array_bytes += std::get<PassPlan>(task.work).graph.array_bytes();
  }
  for (const auto& device : devices) report.devices.push_back({device->info().name});
  return report;
}

}  // namespace

Engine::Engine(Devices devices, const RuntimeOptions& options)
    : resources_(std::move(devices), options),
      routes_(options.exchange),
      pool_(resources_),
      warnings_(std::async(std::launch::async, [this] { return start(); })) {}

std::vector<std::string> Engine::start() {
  stations_ = open_stations(resources_.devices, resources_.device_meters);
  const Staging& staging = resources_.staging;
  if (!staging.pinned) return {};
  const std::int64_t pinned = pool_.pin_slots();
  if (pinned == staging.slots_bytes()) return {};
  return {fmt::format(
      "could pin {} of {} of host memory, so copies are slower; try a smaller pinned budget",
      pinned > 0 ? "only " + format_bytes(pinned) : "none", format_bytes(staging.slots_bytes()))};
}

Plan Engine::plan(const Job& job, const RunOptions& options) {
  const std::scoped_lock turn(turn_);
  return plan_job(job.targets(), resources_, options).summary(resources_);
}

Report Engine::run(const Job& job, const RunOptions& options) {
  const std::scoped_lock turn(turn_);
  const auto called = Clock::now();
  warnings_.get();
  const auto started = Clock::now();

  for (const auto& meter : resources_.device_meters) meter->take_peak();
  InputWatch inputs(job.targets());
  Journal journal(job, options);
  const JobPlan& plan = journal.plan(resources_, options);
  Report report = execute(plan, inputs, journal, options, started);
  journal.close(report);
  report.startup_seconds = std::chrono::duration<double>(started - called).count();
  for (const Station& station : stations_) {
    report.devices[station.number].peak_bytes =
        resources_.device_meters[station.number]->take_peak();
  }
  return report;
}

Report Engine::execute(const JobPlan& plan, InputWatch& inputs, Journal& journal,
                       const RunOptions& options, Clock::time_point start) {
  Recorder recorder(blank_report(plan, resources_.devices), totals_of(plan, journal), start,
                    options);
  for (const std::string& warning : warnings_.get()) recorder.warn(warning);
  for (const std::string& warning : journal.warnings()) recorder.warn(warning);
  if (const auto asked = resources_.device_budget; asked && plan.device_budget < *asked) {
    recorder.warn(
        fmt::format("a device has only {} to spare, so the plan is for that and not for {}",
                    format_bytes(plan.device_budget), format_bytes(*asked)));
  }
  Failure failure;
  const RunContext run{resources_, stations_, routes_, pool_,
                       recorder,   failure,   inputs,  options.overlap};
  std::int64_t steps = 0;

  // A destination that cannot be written is found before any of the work.
  OpenSinks results(options.stop);
  {
    const std::stop_callback cancel(options.stop,
                                    [&] { failure.raise(std::make_exception_ptr(Cancelled())); });
    journal.begin(results);
    std::thread([&] {
      // Draining sets a GPU's clock by the host's.
      for (const Station& station : stations_) {
        if (options.trace) station.drain();
      }
      steps = run_phases(plan, run, results, journal);
    }).join();
  }
  failure.rethrow();
  results.finish();
  inputs.verify();
  results.commit();
  Report report = std::move(recorder).finish();
  report.steps = steps;
  return report;
}

std::int64_t Engine::run_phases(const JobPlan& plan, const RunContext& run,
                                const OpenSinks& results, Journal& journal) {
  std::int64_t steps = 0;
  // Jobs on arrays that persist may be so short that allocating would be much of their time.
  const bool keeps_workspace =
      plan.exchanges && plan.phases.size() == 1 && plan.phases[0].opened.empty();
  for (Station& station : stations_) {
    if (!keeps_workspace) station.free_workspace();
  }
  if (plan.exchanges) {
    run.failure.guard([&] {
      routes_.survey(stations_, plan.device_budget);
      for (const std::string& warning : routes_.warnings()) run.recorder.warn(warning);
    });
  }
  for (const Phase& phase : plan.phases) {
    if (!run.failure)
      run.failure.guard([&] { steps += run_phase(run, phase, plan.crew, results, journal); });
    // An operation that threw half way has no event to wait for.
    for (const Station& station : stations_) {
      if (run.failure) station.drain();
    }
    for (Station& station : stations_) {
      keeps_workspace ? station.shelve_workspace() : station.free_workspace();
    }
    for (const auto& store : phase.closed) store->close();
  }
  return steps;
}

}  // namespace headrace::detail
