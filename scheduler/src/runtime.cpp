#include <headrace/detail/network.hpp>
#include <headrace/runtime.hpp>

#include "drivers/batch.hpp"
#include "drivers/checkpoint/resumable.hpp"
#include "drivers/ranks.hpp"
#include "drivers/stream/live_plan.hpp"
#include "drivers/stream/stream.hpp"

namespace headrace {
namespace {

LiveJob described(const LiveJob& build) {
  return [&build](Job& job, const AnyArray& frames) {
    build(job, frames);
    detail::describe_sinks(job.targets());
  };
}

}  // namespace

Runtime::Runtime(const RuntimeOptions& options) {
  options.cluster.together([&] {
    const int processes = detail::ranks_on_these_cores(options.cluster);
    *this = Runtime(detail::open_devices(options.devices, processes), options);
  });
}

Runtime::Runtime(detail::Devices devices, const RuntimeOptions& options) {
  options.cluster.together(
      [&] { engine_ = std::make_unique<detail::Engine>(std::move(devices), options); });
}

Runtime::Runtime(Runtime&&) noexcept = default;
Runtime& Runtime::operator=(Runtime&&) noexcept = default;
Runtime::~Runtime() = default;

Plan Runtime::plan(const Job& job, const RunOptions& options) const {
  detail::describe_sinks(job.targets());
  const detail::Resources& resources = engine_->resources();
  return engine_->plan_in_turn(options, [&] {
    require_one_job(resources.cluster, job.targets(), options);
    return plan_job(job.targets(), resources, options).summary(resources);
  });
}

Plan Runtime::plan(const Feed& feed, const LiveJob& job, const RunOptions& options) const {
  const LiveJob build = described(job);
  return engine_->plan_in_turn(options, [&] {
    return detail::LivePlan(feed, build, engine_->resources(), options).summary();
  });
}

Report Runtime::run(const Job& job, const RunOptions& options) {
  detail::describe_sinks(job.targets());
  return engine_->take_turn(options, [&](const detail::Turn& turn) {
    require_one_job(engine_->resources().cluster, job.targets(), options);
    return options.resume ? run_resumable(turn, job.targets(), *options.resume)
                          : run_batch(turn, job.targets());
  });
}

Report Runtime::measure(const std::function<void()>& loop) { return engine_->measure(loop); }

Report Runtime::run(const Feed& feed, const LiveJob& job, const RunOptions& options) {
  // The feed's producer must learn that the run is over even if the engine cannot start.
  feed.ring()->begin_run();
  const std::unique_ptr<detail::FrameRing, void (*)(detail::FrameRing*)> ends_run(
      feed.ring().get(), [](detail::FrameRing* ring) { ring->end_run(); });
  return engine_->take_turn(
      options, [&](const detail::Turn& turn) { return run_stream(turn, feed, described(job)); });
}

}  // namespace headrace
