#include "interrupt.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

#include <fmt/format.h>

#include <headrace/error.hpp>

namespace headrace::cli {

namespace {

std::once_flag last_words;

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
    say_last_words(Cancelled().what());
    std::_Exit(130);
  }).detach();
  return source.get_token();
}

}  // namespace

std::stop_token stop_on_interrupt() {
  static const std::stop_token stop = watch_signals();
  return stop;
}

void say_last_words(std::string_view cause) {
  std::call_once(last_words,
                 [&] { std::fputs(fmt::format("headrace: {}\n", cause).c_str(), stderr); });
}

void waive_last_words() {
  std::call_once(last_words, [] {});
}

}  // namespace headrace::cli
