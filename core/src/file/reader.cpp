#include <optional>
#include <random>
#include <string>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <headrace/detail/file/reader.hpp>
#include <headrace/detail/host_memory.hpp>

#include "host/long_copy.hpp"
#include "mapped_copy.hpp"

namespace headrace::detail {
namespace {

/// Copying this many bytes takes about as long as one more system call.
constexpr std::int64_t call_bytes = 8 * KiB;

/// Unmapping interrupts every thread of the process, which a shorter read does not repay.
constexpr std::int64_t shortest_mapped_read = MiB;

thread_local std::int64_t kept_file_bytes = 0;

std::int64_t page_of(std::int64_t offset) { return offset - offset % page_bytes; }

/// Returns the bytes from the first run to the end of the last, unless a gap between them is worth
/// another call to skip.
std::optional<std::int64_t> span_in_file(const Runs& runs) {
  std::int64_t span = runs.bytes;
  for (int axis = runs.counts.rank() - 1; axis >= 0; --axis) {
    if (runs.counts[axis] > 1 && runs.from_strides[axis] - span > call_bytes) return std::nullopt;
    span += (runs.counts[axis] - 1) * runs.from_strides[axis];
  }
  return span;
}

bool is_resident(std::byte* page) {
  unsigned char state = 1;
  mincore(page, 1, &state);
  return state % 2 == 1;
}

/// To a user who may not write a file, `mincore` calls every page resident, even one past the end.
bool mincore_tells_about(int descriptor, std::int64_t size) {
  void* page = mmap(nullptr, page_bytes, PROT_READ, MAP_SHARED, descriptor,
                    round_up(size + GiB, page_bytes));
  if (page == MAP_FAILED) return false;
  const Mapping past_the_end(static_cast<std::byte*>(page), Unmap{page_bytes});
  return !is_resident(past_the_end.get());
}

bool reads_without_waiting(int descriptor, std::int64_t offset) {
  std::byte byte{};
  const iovec target{&byte, 1};
  return preadv2(descriptor, &target, 1, offset, RWF_NOWAIT) == 1;
}

}  // namespace

KeepInCache::KeepInCache(std::int64_t file_bytes) { kept_file_bytes = file_bytes; }
KeepInCache::~KeepInCache() { kept_file_bytes = 0; }

Reader::Reader(int descriptor, Use use) : cached_(descriptor) {
  if (use == Use::brief) return;
  direct_ = Descriptor(open(("/proc/self/fd/" + std::to_string(descriptor)).c_str(),
                            O_RDONLY | O_DIRECT | O_CLOEXEC));
  size_ = cached_.status().st_size;
  pages_ = cached_.map(size_, PROT_READ);
  mincore_tells_ = mincore_tells_about(descriptor, size_);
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
  if (is_cached(offset, bytes)) return bytes < shortest_mapped_read ? Way::plain : Way::mapped;
  return direct_ && size_ > kept_file_bytes ? Way::direct : Way::plain;
}

// The middle speaks for the range. Its ends may be cached by a neighbour's readahead.
bool Reader::is_cached(std::int64_t offset, std::int64_t bytes) const {
  if (mincore_tells_) return is_resident(pages_.get() + page_of(offset + bytes / 2));
  // A read that would have to wait still fetches its page, so each question is about other pages.
  thread_local std::minstd_rand random(Clock::now().time_since_epoch().count());
  std::uniform_int_distribution<std::int64_t> place(offset + bytes / 4, offset + 3 * bytes / 4);
  for (int sample = 0; sample < 3; ++sample) {
    if (!reads_without_waiting(cached_.number(), place(random))) return false;
  }
  return true;
}

}  // namespace headrace::detail
