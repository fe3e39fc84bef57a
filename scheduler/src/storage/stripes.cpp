#include "stripes.hpp"

#include <algorithm>

#include <fcntl.h>
#include <unistd.h>

#include <headrace/detail/executor.hpp>

#include "scratch_folder.hpp"

namespace headrace::detail {
namespace {

/// Fewer when descriptors are scarce, which a new one's number tells: it is the lowest that is
/// free.
std::vector<Descriptor> create_several(const std::filesystem::path& folder, std::int64_t most) {
  std::vector<Descriptor> files;
  do {
    files.push_back(create_nameless(folder));
  } while (std::ssize(files) < most && files.back().number() < sysconf(_SC_OPEN_MAX) / 8);
  return files;
}

}  // namespace

Stripes::File::File(Descriptor opened, std::int64_t bytes, Writer::Threads threads)
    : descriptor(std::move(opened)),
      writer(descriptor, 0, bytes, threads),
      reader(descriptor.number()) {}

Stripes::Stripes(std::vector<Descriptor> files, std::int64_t bytes) {
  const std::int64_t round_bytes = std::ssize(files) * stripe_bytes;
  for (std::int64_t in_last_round = bytes % round_bytes; Descriptor& file : files) {
    const std::int64_t share = bytes / round_bytes * stripe_bytes +
                               std::clamp<std::int64_t>(in_last_round, 0, stripe_bytes);
    files_.push_back(std::make_unique<File>(
        std::move(file), share, files.size() > 1 ? Writer::Threads::few : Writer::Threads::many));
    in_last_round -= stripe_bytes;
  }
}

Stripes::Stripes(const std::filesystem::path& folder, std::int64_t bytes, int most_files)
    : Stripes(
          create_several(folder, std::min<std::int64_t>(ceil_div(bytes, stripe_bytes), most_files)),
          bytes) {}

Stripes::Stripes(Descriptor file, std::int64_t bytes) {
  files_.push_back(std::make_unique<File>(std::move(file), bytes, Writer::Threads::many));
}

// Closing a file without a name frees its pages, which takes one thread 40 ms for each GiB.
Stripes::~Stripes() {
  parallel_for({.threads = static_cast<int>(files_.size())}, std::ssize(files_), 1,
               [&](std::int64_t file, std::int64_t end) {
                 for (; file < end; ++file) files_[file].reset();
               });
}

void Stripes::read(const Runs& runs, std::byte* to, std::int64_t offset,
                   std::span<std::byte> scratch) const {
  const auto [file, within, left] = place_of(offset);
  if (runs.reach() <= left) return file.reader.read(runs, to, within, scratch);
  const auto read_part = [&](const Runs& part, std::int64_t to_offset, std::int64_t from_offset) {
    read(part, to + to_offset, offset + from_offset, scratch);
  };
  if (runs.counts.product() > 1) return runs.for_each_half(read_part);
  for (std::int64_t done = 0, length = left; done < runs.bytes;
       done += length, length = stripe_bytes)
    read_part(Runs::one(std::min(length, runs.bytes - done)), done, done);
}

void Stripes::write(std::int64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const auto [file, within, left] = place_of(offset);
    const std::int64_t length = std::min(left, std::ssize(bytes));
    file.writer.write(within, bytes.first(length));
    offset += length;
    bytes = bytes.subspan(length);
  }
}

void Stripes::evict() const {
  for (const auto& file : files_) {
    file->descriptor.sync();
    posix_fadvise(file->descriptor.number(), 0, 0, POSIX_FADV_DONTNEED);
  }
}

Stripes::Place Stripes::place_of(std::int64_t offset) const {
  const auto [stripe, within] = std::div(offset, stripe_bytes);
  const auto [round, file] = std::div(stripe, std::ssize(files_));
  return {*files_[file], round * stripe_bytes + within, stripe_bytes - within};
}

}  // namespace headrace::detail
