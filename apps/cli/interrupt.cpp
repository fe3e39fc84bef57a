#include "interrupt.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace headrace::cli {

namespace {

std::stop_token watch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  std::stop_source source;
  std::thread([signals, source]() mutable {
    int signal = 0;
    sigwait(&signals, &signal);
    source.request_stop();
    // A GPU's kernel or a call to libhdf5 cannot be interrupted, and ending anywhere is safe.
    const timespec patience{0, 600'000'000};
    sigtimedwait(&signals, nullptr, &patience);
    std::fputs("headrace: interrupted\n", stderr);
    std::_Exit(130);
  }).detach();
  return source.get_token();
}

}  // namespace

std::stop_token stop_on_interrupt() {
  static const std::stop_token stop = watch_signals();
  return stop;
}

}  // namespace headrace::cli
