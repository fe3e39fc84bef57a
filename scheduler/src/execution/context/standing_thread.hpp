#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

namespace headrace::detail {

/// A thread that runs one task after another. A small job takes less time than starting a thread
/// does, or even waking one, so both sides poll for a moment before they sleep.
class StandingThread {
 public:
  StandingThread() : thread_([this] { serve(); }) {}
  StandingThread(const StandingThread&) = delete;
  StandingThread& operator=(const StandingThread&) = delete;
  ~StandingThread();

  /// The task must not throw, and must live until `wait` has returned.
  void start(const std::function<void()>& task) noexcept;
  void wait() noexcept;

  /// Only the tasks use it, to do something once for each thread.
  bool is_prepared = false;

 private:
  enum class State : std::uint8_t { idle, busy, ending };

  void serve();
  void set(State state);
  State wait_while(State state);

  const std::function<void()>* task_ = nullptr;
  std::atomic<State> state_ = State::idle;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::jthread thread_;
};

/// Keeps one thread between its uses. Any thread may call it.
class ThreadKeeper {
 public:
  struct GiveBack {
    void operator()(StandingThread* thread) const noexcept;

    ThreadKeeper* keeper;
  };

  /// Its destructor waits for the thread's task.
  using Lease = std::unique_ptr<StandingThread, GiveBack>;

  /// Returns the thread that is kept, or a new one while that is in use.
  Lease take();

 private:
  std::mutex mutex_;
  std::unique_ptr<StandingThread> kept_;
};

}  // namespace headrace::detail
