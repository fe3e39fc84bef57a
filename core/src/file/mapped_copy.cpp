#include "mapped_copy.hpp"

#include <csetjmp>
#include <csignal>

#include <pthread.h>
#include <sys/mman.h>

#include <headrace/detail/host_memory.hpp>

#include "host/long_copy.hpp"

namespace headrace::detail {
namespace {

/// It gives each thread's `sigjmp_buf`. In a library that is loaded late, such as a Python module,
/// reading a thread_local may allocate, which a signal handler must not.
pthread_key_t way_out;

struct sigaction earlier_action;

void on_bus_error(int signal, siginfo_t* info, void* context) {
  auto* jump = static_cast<sigjmp_buf*>(pthread_getspecific(way_out));
  if (jump && info->si_code > 0) siglongjmp(*jump, 1);
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0)
    return earlier_action.sa_sigaction(signal, info, context);
  if (const auto handler = earlier_action.sa_handler; handler != SIG_DFL && handler != SIG_IGN)
    return handler(signal);
  sigaction(signal, &earlier_action, nullptr);
  raise(signal);
}

bool catch_bus_errors() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  // The jump restores no mask, which would take a system call for each copy.
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  return pthread_key_create(&way_out, nullptr) == 0 &&
         sigaction(SIGBUS, &action, &earlier_action) == 0;
}

bool copy_guarded(std::byte* to, const std::byte* from, std::int64_t bytes) {
  static const bool catches = catch_bus_errors();
  if (!catches) return false;
  sigjmp_buf jump;
  if (sigsetjmp(jump, 0) != 0) {
    pthread_setspecific(way_out, nullptr);
    return false;
  }
  if (pthread_setspecific(way_out, &jump) != 0) return false;
  copy_long(to, from, bytes);
  pthread_setspecific(way_out, nullptr);
  return true;
}

bool copy_through(const std::byte* mapped, int populate, std::byte* to, const std::byte* from,
                  std::int64_t bytes) {
  const std::int64_t lead = reinterpret_cast<std::intptr_t>(mapped) % page_bytes;
  auto* pages = const_cast<std::byte*>(mapped) - lead;
  // Faulting the pages in first takes one call.
  const bool copied = madvise(pages, lead + bytes, populate) == 0 && copy_guarded(to, from, bytes);
  // They stay in the cache. Left mapped, one thread would unmap them all at the end.
  madvise(pages, lead + bytes, MADV_DONTNEED);
  return copied;
}

}  // namespace

bool read_mapped(std::byte* to, const std::byte* mapped, std::int64_t bytes) {
  return copy_through(mapped, MADV_POPULATE_READ, to, mapped, bytes);
}

bool write_mapped(std::byte* mapped, const std::byte* from, std::int64_t bytes) {
  return copy_through(mapped, MADV_POPULATE_WRITE, mapped, from, bytes);
}

}  // namespace headrace::detail
