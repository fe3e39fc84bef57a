#pragma once

#include <functional>

#include "execution/context/worker_context.hpp"
#include "storage/endpoint.hpp"

namespace headrace::detail {

/// What the I/O threads do for one chunk at one endpoint. Once the run has failed, tasks that have
/// not begun are skipped.
class IoTasks {
 public:
  IoTasks(const WorkerContext& context, std::int64_t chunk) : context_(context), chunk_(chunk) {}
  IoTasks(const IoTasks&) = delete;
  IoTasks& operator=(const IoTasks&) = delete;
  ~IoTasks() { wait(); }

  /// Has the threads call `run(task, thread)` for each task. What it throws goes to the run's
  /// Failure.
  /// @param endpoint is null for an exchange.
  void start(std::size_t count, const Endpoint* endpoint,
             std::function<void(std::size_t, IoThread&)> run);

  void wait() { context_.run.pool.wait(batch_); }

  /// Counts the time from `begin` until now as a thread's reading or writing.
  void record(Stage stage, const IoThread& thread, Clock::time_point begin) const {
    context_.run.recorder.add_span({stage, thread.number, chunk_}, batch_.threads,
                                   {begin, Clock::now()});
  }

  /// Runs a call of a source or a sink, times it, and says in what it throws what it was for.
  void call(Stage stage, const std::string& owner, const Box& box, const IoThread& thread,
            const std::function<void()>& body) const;

 private:
  const WorkerContext& context_;
  std::int64_t chunk_;
  IoPool::Batch batch_;
};

/// Copies a run of bytes between a device and the host.
EventPtr copy_bytes(Stream& stream, std::byte* to, const std::byte* from, std::int64_t bytes);

}  // namespace headrace::detail
