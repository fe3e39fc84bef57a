#include "engine.hpp"

#include <thread>

#include <fmt/format.h>

#include <headrace/units.hpp>

#include "ranks.hpp"

namespace headrace::detail {
namespace {

/// Marks the calling thread while it has an engine's turn, in which it calls users' functions.
class CallerInTurn {
 public:
  explicit CallerInTurn(const Resources& resources)
      : before_(std::exchange(resources_served, &resources)) {}
  CallerInTurn(const CallerInTurn&) = delete;
  CallerInTurn& operator=(const CallerInTurn&) = delete;
  ~CallerInTurn() { resources_served = before_; }

 private:
  const Resources* before_;
};

}  // namespace

Engine::Engine(Devices devices, const RuntimeOptions& options)
    : resources_(std::move(devices), options),
      routes_(options.exchange),
      pool_(resources_),
      warnings_(std::async(std::launch::async, [this] { return start(); })) {}

Engine::~Engine() {
  // Arrays that persist may outlive the runtime, but no further job would use what waits beside
  // them.
  for (const auto& memory : resources_.device_memories) memory->recycle_within(std::nullopt);
}

std::vector<std::string> Engine::start() {
  require_usable(resources_.devices);
  device_contexts_ = open_device_contexts(resources_.devices, resources_.device_memories);
  const Staging& staging = resources_.staging;
  if (!staging.pinned) return {};
  const std::int64_t pinned = pool_.pin_buffers();
  if (pinned == staging.buffers_bytes()) return {};
  return {fmt::format(
      "could pin {} of {} of host memory, so copies are slower; try a smaller pinned budget",
      pinned > 0 ? "only " + format_bytes(pinned) : "none", format_bytes(staging.buffers_bytes()))};
}

std::unique_lock<std::mutex> Engine::wait_for_turn() {
  if (resources_served == &resources_) {
    throw UsageError(
        "a runtime cannot be used within one of its runs; an observer adds to the job that it is "
        "given");
  }
  return std::unique_lock(turn_);
}

Plan Engine::plan_in_turn(const RunOptions& options, const std::function<Plan()>& body) {
  const auto turn = wait_for_turn();
  const CallerInTurn caller(resources_);
  Plan plan;
  resources_.cluster.together([&] {
    warnings_.get();
    if (options.on_warning)
      std::ranges::for_each(resources_.warnings, std::cref(options.on_warning));
    plan = body();
  });
  return plan;
}

Report Engine::take_turn(const RunOptions& options,
                         const std::function<Report(const Turn&)>& body) {
  const auto turn = wait_for_turn();
  const CallerInTurn caller(resources_);
  Report report;
  resources_.cluster.together([&] {
    const auto called = Clock::now();
    warnings_.get();
    const auto started = Clock::now();
    for (const auto& memory : resources_.device_memories) memory->meter().take_peak();

    report = body({*this, options, started});
    report.startup_seconds = std::chrono::duration<double>(started - called).count();
    for (const DeviceContext& device_context : device_contexts_) {
      report.devices[device_context.number].peak_bytes =
          resources_.device_memories[device_context.number]->meter().take_peak();
    }
    report = report_of_all(resources_.cluster, std::move(report));
  });
  for (Report& tally : tallies_) tally += report;
  return report;
}

Report Engine::measure(const std::function<void()>& loop) {
  auto turn = wait_for_turn();
  warnings_.get();
  const auto tally = tallies_.emplace(tallies_.end());
  turn.unlock();
  const auto began = Clock::now();
  Failure failure;
  failure.guard(loop);
  turn.lock();
  Report report = std::move(*tally);
  tallies_.erase(tally);
  failure.rethrow();
  report.seconds = std::chrono::duration<double>(Clock::now() - began).count();
  return report;
}

void Engine::warn_of(const JobPlan& plan, Recorder& recorder) const {
  for (const std::string& warning : resources_.warnings) recorder.warn(warning);
  for (const std::string& warning : warnings_.get()) recorder.warn(warning);
  if (const auto asked = resources_.device_budget; asked && plan.device_budget < *asked) {
    recorder.warn(
        fmt::format("a device has only {} to spare, so the plan is for that and not for {}",
                    format_bytes(plan.device_budget), format_bytes(*asked)));
  }
}

void Engine::on_devices(const JobPlan& plan, InputWatch& inputs, Recorder& recorder,
                        const RunOptions& options,
                        const std::function<void(const RunContext&)>& body) {
  Failure failure;
  const RunContext run{resources_,      plan.job_devices,  device_contexts_, routes_,
                       pool_,           recorder,          failure,          inputs,
                       options.overlap, plan.sinks_bytes()};
  const auto prepare = [&] {
    for (DeviceContext& context : device_contexts_) {
      // Draining sets a GPU's clock by the host's.
      if (options.trace) context.drain();
      resources_.device_memories[context.number]->recycle_within(
          plan.is_part_of_loop() ? std::optional(plan.device_budget) : std::nullopt);
    }
    if (!plan.exchanges) return;
    routes_.survey(device_contexts_, plan.device_budget);
    for (const std::string& warning : routes_.warnings()) recorder.warn(warning);
  };
  {
    const std::stop_callback cancel(options.stop,
                                    [&] { failure.raise(std::make_exception_ptr(Cancelled())); });
    const std::jthread listener = listen_for_aborts(resources_, failure);
    const std::function<void()> task = [&] {
      resources_served = &resources_;
      failure.guard(prepare);
      if (!failure) failure.guard([&] { body(run); });
      // An operation that threw half way has no event to wait for.
      for (const DeviceContext& context : device_contexts_) {
        if (failure) context.drain();
      }
      for (DeviceContext& context : device_contexts_) context.free_workspace();
    };
    const ThreadKeeper::Lease thread = thread_.take();
    thread->start(task);
    thread->wait();
  }
  failure.rethrow();
}

}  // namespace headrace::detail
