#include "disk_space.hpp"

#include <algorithm>
#include <cerrno>
#include <vector>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <headrace/error.hpp>
#include <headrace/units.hpp>

namespace headrace::io {
namespace {

/// It leaves a margin, since the file system needs blocks of its own and counts with a delay.
bool seems_to_have_room(detail::DescriptorView file, std::int64_t bytes) {
  struct statvfs disk{};
  return fstatvfs(file.number(), &disk) != 0 || disk.f_blocks == 0 ||
         std::cmp_greater_equal(disk.f_bavail * disk.f_frsize, bytes + 8 * MiB);
}

}  // namespace

void copy_with_holes(detail::DescriptorView from, detail::DescriptorView to,
                     const std::stop_token& stop) {
  constexpr const char* action = "copy the file's other objects";
  resize(to, from.status().st_size);
  for (off_t read = 0; (read = lseek(from.number(), read, SEEK_DATA)) >= 0;) {
    const off_t hole = lseek(from.number(), read, SEEK_HOLE);
    if (hole < 0) detail::throw_system_error(action);
    for (off_t written = read; read < hole;) {
      const ssize_t count = TEMP_FAILURE_RETRY(copy_file_range(
          from.number(), &read, to.number(), &written, std::min(hole - read, 16 * MiB), 0));
      if (count < 0) detail::throw_system_error(action);
      if (count == 0) throw IoError("the file was cut short while it was copied");
      throw_if_stopped(stop);
    }
  }
  if (errno != ENXIO) detail::throw_system_error(action);
}

void erase(detail::DescriptorView file, std::int64_t offset, std::int64_t bytes) {
  const std::int64_t end = std::min<std::int64_t>(offset + bytes, file.status().st_size);
  if (offset >= end || fallocate(file.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
                                 end - offset) == 0) {
    return;
  }
  const std::vector<std::byte> zeros(std::min(end - offset, MiB));
  for (; offset < end; offset += MiB)
    file.write(offset, std::span(zeros).first(std::min(end - offset, MiB)));
}

void reserve_up_to(detail::DescriptorView file, std::int64_t size) {
  const std::int64_t end = file.status().st_size;
  if (size <= end) return;
  const std::string action = "reserve " + format_bytes(size - end) + " on the disk";
  if (TEMP_FAILURE_RETRY(fallocate(file.number(), 0, end, size - end)) == 0) return;
  int cause = errno;
  if (cause == EOPNOTSUPP) {
    if (seems_to_have_room(file, size - end)) return resize(file, size);
    cause = ENOSPC;
  }
  // A reservation that fails half way keeps its blocks, which would leave the disk full.
  resize(file, end);
  errno = cause;
  detail::throw_system_error(action);
}

std::int64_t room_to_spare(detail::DescriptorView file, std::int64_t size) {
  struct statvfs disk{};
  rlimit limit{};
  if (fstatvfs(file.number(), &disk) != 0 || getrlimit(RLIMIT_FSIZE, &limit) != 0) return 0;
  const rlim_t allowed = limit.rlim_cur - std::min<rlim_t>(size, limit.rlim_cur);
  return static_cast<std::int64_t>(std::min<rlim_t>(disk.f_bavail * disk.f_frsize / 64, allowed));
}

void resize(detail::DescriptorView file, std::int64_t size) {
  if (TEMP_FAILURE_RETRY(ftruncate(file.number(), size)) != 0)
    detail::throw_system_error("set the file's size");
}

}  // namespace headrace::io
