#include <optional>
#include <string>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <headrace/detail/file/reader.hpp>
#include <headrace/detail/host_memory.hpp>

#include "long_copy.hpp"
#include "mapped_copy.hpp"

namespace headrace::detail {
namespace {

/// Copying this many bytes takes about as long as one more system call.
constexpr std::int64_t call_bytes = 8 * KiB;

std::int64_t page_of(std::int64_t offset) { return offset - offset % page_bytes; }

/// From the first run to the end of the last. Nothing, if a gap is worth another call to skip.
std::optional<std::int64_t> span_in_file(const Runs& runs) {
  std::int64_t span = runs.bytes;
  for (int axis = runs.counts.rank() - 1; axis >= 0; --axis) {
    if (runs.counts[axis] > 1 && runs.from_strides[axis] - span > call_bytes) return std::nullopt;
    span += (runs.counts[axis] - 1) * runs.from_strides[axis];
  }
  return span;
}

}  // namespace

Reader::Reader(int descriptor)
    : cached_(descriptor),
      direct_(open(("/proc/self/fd/" + std::to_string(descriptor)).c_str(),
                   O_RDONLY | O_DIRECT | O_CLOEXEC)),
      size_(cached_.status().st_size),
      pages_(cached_.map(size_, PROT_READ)) {
  if (pages_) madvise(pages_.get(), size_, MADV_HUGEPAGE);
}

void Reader::read(const Runs& runs, std::byte* to, std::int64_t offset,
                  std::span<std::byte> scratch) const {
  const std::optional<std::int64_t> span = span_in_file(runs);
  const bool fits = span && *span <= std::ssize(scratch) - 2 * page_bytes;
  if (runs.counts.product() == 1) {
    const Way way = way_to(offset, runs.bytes);
    // A file that has been cut within a page gives zeros for the rest of it, and no fault.
    if (way == Way::mapped && read_mapped(to, pages_.get() + offset, runs.bytes) &&
        cached_.status().st_size >= offset + runs.bytes)
      return;
    if (way != Way::direct || !fits) return cached_.read(offset, {to, to + runs.bytes});
  }

  // Runs that lie close together are fetched as one range, gaps and all.
  if (fits) return runs.copy(to, fetch(offset, *span, scratch));

  runs.for_each_half([&](const Runs& half, std::int64_t to_offset, std::int64_t from_offset) {
    read(half, to + to_offset, offset + from_offset, scratch);
  });
}

const std::byte* Reader::fetch(std::int64_t offset, std::int64_t bytes,
                               std::span<std::byte> scratch) const {
  if (way_to(offset, bytes) == Way::direct) {
    const std::int64_t lead = offset - page_of(offset);
    const ssize_t count =
        pread(direct_.number(), scratch.data(), round_up(lead + bytes, page_bytes), offset - lead);
    // On any shortfall the cached read either succeeds or names the cause.
    if (count >= lead + bytes) return scratch.data() + lead;
  }
  cached_.read(offset, scratch.first(bytes));
  return scratch.data();
}

Reader::Way Reader::way_to(std::int64_t offset, std::int64_t bytes) const {
  // Short reads gain more from the cache's readahead than from either other way.
  if (bytes < long_copy_bytes || !pages_ || offset < 0 || offset > size_ - bytes) return Way::plain;
  // The middle page speaks for the range. Its ends may be cached by a neighbour's readahead.
  unsigned char state = 1;
  mincore(pages_.get() + page_of(offset + bytes / 2), 1, &state);
  if (state % 2 == 1) return Way::mapped;
  return direct_ ? Way::direct : Way::plain;
}

}  // namespace headrace::detail
