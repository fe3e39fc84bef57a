#include "injection.hpp"

#include <atomic>
#include <cerrno>
#include <new>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace headrace::test {
namespace {

std::atomic<std::int64_t> countdown = -1;
std::atomic<const char*> victim = nullptr;
std::atomic<std::int64_t> mappings = 0;

}  // namespace

Injection::Injection(std::int64_t number) {
  victim = nullptr;
  countdown = number;
}

Injection::~Injection() { countdown = -1; }

const char* Injection::struck() { return victim; }

bool Injection::is_due(const char* operation) {
  // An order between threads would hide their races from ThreadSanitizer.
  if (countdown.fetch_sub(1, std::memory_order_relaxed) != 0) return false;
  victim = operation;
  return true;
}

std::int64_t open_mappings() { return mappings; }

}  // namespace headrace::test

using headrace::test::Injection;

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,misc-use-internal-linkage,modernize-avoid-variadic-functions):
// the linker's --wrap sets these names.
#define FAILING(name, error, Result, parameters, arguments)        \
  Result __real_##name parameters;                                 \
  Result __wrap_##name parameters {                                \
    if (!Injection::is_due(#name)) return __real_##name arguments; \
    errno = error;                                                 \
    return -1;                                                     \
  }

extern "C" {

FAILING(pread, EIO, ssize_t, (int file, void* to, size_t bytes, off_t at), (file, to, bytes, at))
FAILING(pwrite, ENOSPC, ssize_t, (int file, const void* from, size_t bytes, off_t at),
        (file, from, bytes, at))
FAILING(fallocate, ENOSPC, int, (int file, int mode, off_t at, off_t bytes),
        (file, mode, at, bytes))
FAILING(ftruncate, EIO, int, (int file, off_t bytes), (file, bytes))
FAILING(fsync, EIO, int, (int file), (file))
FAILING(dup, EMFILE, int, (int file), (file))
FAILING(mkostemp, EMFILE, int, (char* name, int flags), (name, flags))
FAILING(rename, EIO, int, (const char* from, const char* to), (from, to))
FAILING(renameat2, EIO, int,
        (int here, const char* from, int there, const char* to, unsigned flags),
        (here, from, there, to, flags))
FAILING(mkdir, ENOSPC, int, (const char* path, mode_t mode), (path, mode))
FAILING(syncfs, EIO, int, (int file), (file))
FAILING(madvise, ENOMEM, int, (void* data, size_t bytes, int advice), (data, bytes, advice))
FAILING(linkat, ENOSPC, int, (int here, const char* from, int there, const char* to, int flags),
        (here, from, there, to, flags))
FAILING(copy_file_range, ENOSPC, ssize_t,
        (int from, off_t* in, int to, off_t* out, size_t bytes, unsigned flags),
        (from, in, to, out, bytes, flags))

int __real_open(const char* path, int flags, ...);
int __wrap_open(const char* path, int flags, ...) {
  if (!Injection::is_due("open")) return __real_open(path, flags, 0666);
  errno = EMFILE;
  return -1;
}

void* __real_mmap(void* at, size_t bytes, int protection, int flags, int file, off_t offset);
void* __wrap_mmap(void* at, size_t bytes, int protection, int flags, int file, off_t offset) {
  errno = ENOMEM;
  void* data = Injection::is_due("mmap") ? MAP_FAILED
                                         : __real_mmap(at, bytes, protection, flags, file, offset);
  if (data != MAP_FAILED) headrace::test::mappings.fetch_add(1, std::memory_order_relaxed);
  return data;
}

int __real_munmap(void* data, size_t bytes);
int __wrap_munmap(void* data, size_t bytes) {
  headrace::test::mappings.fetch_sub(1, std::memory_order_relaxed);
  return __real_munmap(data, bytes);
}

/// `operator new`. A system that refuses less than a page has no way left to report it.
void* __real__Znwm(size_t bytes);
void* __wrap__Znwm(size_t bytes) {
  if (bytes >= 4096 && Injection::is_due("new")) throw std::bad_alloc();
  return __real__Znwm(bytes);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,misc-use-internal-linkage,modernize-avoid-variadic-functions)
