#include <atomic>
#include <cerrno>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <headrace/detail/file/writer.hpp>
#include <headrace/detail/host_memory.hpp>
#include <headrace/toolkit/runs.hpp>

#include "host/long_copy.hpp"
#include "mapped_copy.hpp"

namespace headrace::detail {
namespace {

/// Below this, mapping and unmapping a huge page costs more than waiting for the file's lock.
constexpr std::int64_t shortest_mapped_run = 32 * KiB;

/// It counts the ranges of all writers that map theirs, since an output may have many shards.
std::atomic<std::int64_t> bytes_in_mappings = 0;

}  // namespace

Writer::Writer(const Descriptor& file, std::int64_t offset, std::int64_t bytes, Threads threads)
    : file_(file), offset_(offset) {
  if (bytes == 0) return;
  const std::string action = "reserve " + format_bytes(bytes) + " on the disk";
  if (TEMP_FAILURE_RETRY(fallocate(file.number(), 0, offset, bytes)) != 0) {
    if (errno != EOPNOTSUPP) throw_system_error(action);
    // A run that is resumed expects the file at its whole length.
    if (file.status().st_size < offset + bytes && ftruncate(file.number(), offset + bytes) != 0)
      throw_system_error(action);
    return;
  }
  // Making the pages bounds such a write, under the file's own locks. Fewer threads, a mix with
  // `pwrite` and turning readahead off do not help, but several files do.
  if (threads == Threads::many) mapping_ = file.map(offset + bytes, PROT_READ | PROT_WRITE);
  if (!mapping_) return;
  madvise(mapping_.get(), offset + bytes, MADV_HUGEPAGE);
  most_dirty_bytes_ = available_host_memory() / 10;
  bytes_in_mappings += bytes;
  counted_ = {nullptr, [bytes](std::nullptr_t) { bytes_in_mappings -= bytes; }};
}

void Writer::write(std::int64_t position, std::span<const std::byte> bytes) const {
  write(position, bytes, long_copy_bytes);
}

void Writer::write(std::int64_t position, std::span<const std::byte> bytes,
                   std::int64_t least_mapped_bytes) const {
  const std::int64_t offset = offset_ + position;
  const bool mapped = mapping_ && std::ssize(bytes) >= least_mapped_bytes;
  if (mapped && write_mapped(mapping_.get() + offset, bytes.data(), std::ssize(bytes))) return;
  file_.write(offset, bytes);
}

void Writer::write(const ConstBlock& piece, const Box& stored) const {
  // A short run dirties all of its huge page. Once a tenth of the memory is dirty, Linux would
  // write that page to the disk again for each run in it.
  const std::int64_t least =
      bytes_in_mappings <= most_dirty_bytes_ ? shortest_mapped_run : long_copy_bytes;
  for_each_stored_run(piece, stored, [&](std::int64_t position, std::span<const std::byte> bytes) {
    write(position, bytes, least);
  });
}

}  // namespace headrace::detail
