#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <headrace/feed.hpp>
#include <headrace/job.hpp>
#include <headrace/options.hpp>
#include <headrace/plan.hpp>
#include <headrace/report.hpp>

namespace headrace {
namespace detail {

class Device;
class Engine;
struct RuntimeFactory;

}  // namespace detail

/// The devices, threads and pinned memory that run jobs. It starts them in the background, so make
/// it before opening files, and keep it. Any thread may call it, and calls take turns. A
/// run blocks its caller, and returns once no device or thread works for it any longer. So the
/// kernels, sources, sinks and callbacks of a run must not use its runtime.
class Runtime {
 public:
  /// @throws UsageError for a malformed option, DeviceError for an unusable GPU, BudgetError.
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(Runtime&&) noexcept;
  Runtime& operator=(Runtime&&) noexcept;
  ~Runtime();

  /// @throws BudgetError, with a budget that would do; DeviceError if no device can run a kernel.
  [[nodiscard]] Plan plan(const Job& job, const RunOptions& options = {}) const;

  /// @throws what `plan` does, or the first Error of any thread, after all have stopped and the
  /// sinks are abandoned. The runtime stays usable. JournalError if it cannot be resumed as asked.
  Report run(const Job& job, const RunOptions& options = {});

  /// The same for frames that are yet to come. Each result is written as soon as the frames that it
  /// needs are there, and the run ends once the feed is closed.
  /// @throws UsageError too, before any frame is taken, if the job needs them twice or out of
  /// order.
  [[nodiscard]] Plan plan(const Feed& feed, const LiveJob& job,
                          const RunOptions& options = {}) const;
  Report run(const Feed& feed, const LiveJob& job, const RunOptions& options = {});

  /// Runs a job of one array.
  Report write(const AnyArray& array, std::shared_ptr<Sink> sink, const RunOptions& options = {}) {
    Job job;
    job.write(array, std::move(sink));
    return run(job, options);
  }

  /// Runs a job of one list.
  Report write(const AnyList& list, std::shared_ptr<Sink> sink, const RunOptions& options = {}) {
    Job job;
    job.write(list, std::move(sink));
    return run(job, options);
  }

  /// Runs a job of one reduction.
  template <class T>
  T compute(const Reduction<T>& reduction, const RunOptions& options = {}) {
    Job job;
    const Result<T> result = job.compute(reduction);
    run(job, options);
    return result.get();
  }

  /// Runs a job that keeps one array or list, as `Job::persist` does.
  template <class A>
    requires std::derived_from<A, AnyArray> || std::derived_from<A, AnyList>
  auto persist(const A& array, const RunOptions& options = {}) {
    Job job;
    const auto result = job.persist(array);
    run(job, options);
    return result.get();
  }

  /// Calls `loop`, and returns the sum of the reports of all jobs that have run meanwhile. Its
  /// `seconds` include the time between them. An experiment of `measure_scaling` may return that.
  Report measure(const std::function<void()>& loop);

 private:
  friend struct detail::RuntimeFactory;
  Runtime(std::vector<std::shared_ptr<detail::Device>> devices, const RuntimeOptions& options);

  std::unique_ptr<detail::Engine> engine_;
};

}  // namespace headrace
