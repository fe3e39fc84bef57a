#include "standing_thread.hpp"

#include <headrace/detail/device.hpp>

namespace headrace::detail {

StandingThread::~StandingThread() { set(State::ending); }

void StandingThread::start(const std::function<void()>& task) noexcept {
  task_ = &task;
  set(State::busy);
}

void StandingThread::wait() noexcept { wait_while(State::busy); }

void StandingThread::serve() {
  while (wait_while(State::idle) == State::busy) {
    (*task_)();
    set(State::idle);
  }
}

void StandingThread::set(State state) {
  const std::scoped_lock lock(mutex_);
  state_ = state;
  changed_.notify_all();
}

StandingThread::State StandingThread::wait_while(State state) {
  constexpr std::chrono::microseconds polling{300};
  for (const auto end = Clock::now() + polling; state_ == state && Clock::now() < end;)
    std::this_thread::yield();
  if (state_ == state) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return state_ != state; });
  }
  return state_;
}

void ThreadKeeper::GiveBack::operator()(StandingThread* thread) const noexcept {
  std::unique_ptr<StandingThread> returned(thread);
  returned->wait();
  const std::scoped_lock lock(keeper->mutex_);
  if (!keeper->kept_) keeper->kept_ = std::move(returned);
}

ThreadKeeper::Lease ThreadKeeper::take() {
  const std::scoped_lock lock(mutex_);
  return {(kept_ ? std::move(kept_) : std::make_unique<StandingThread>()).release(), {this}};
}

}  // namespace headrace::detail
