#include <algorithm>
#include <cstring>
#include <thread>

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <headrace/detail/file/reader.hpp>
#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>

#include "host/long_copy.hpp"
#include "support/each_device.hpp"
#include "support/temporary_folder.hpp"

namespace headrace::test {
namespace {

TEST(LongCopy, MovesExactlyItsBytesAtAnyAlignment) {
  std::vector<std::byte> from(60'000);
  std::ranges::generate(from, [i = 0]() mutable { return static_cast<std::byte>(++i % 251 + 1); });
  for (const int bytes : {0, 5, 16'384, 16'447, 50'001}) {
    for (int lead = 0; lead < 70; ++lead) {
      std::vector<std::byte> to(from.size());
      std::vector<std::byte> expected = to;
      detail::copy_long(&to[lead], &from[3], bytes);
      std::copy_n(&from[3], bytes, &expected[lead]);
      ASSERT_TRUE(to == expected) << bytes << " bytes after " << lead;
    }
  }
}

TEST(Reader, NoticesACutWithinTheLastPage) {
  const TemporaryFolder folder;
  const detail::Descriptor file(folder / "data", O_RDWR | O_CREAT);
  std::vector<std::byte> buffer(MiB);
  std::vector<std::byte> scratch(64 * KiB);
  file.write(0, buffer);
  const detail::Reader reader(file.number());
  ASSERT_EQ(ftruncate(file.number(), MiB - 1), 0);
  EXPECT_THAT([&] { reader.read(toolkit::Runs::one(MiB), buffer.data(), 0, scratch); },
              Throws<IoError>("it is truncated"));
}

/// Reads a file twice over as a user who may not write it, and returns the disk's blocks for that.
long blocks_read_by_a_stranger(const detail::Descriptor& file,
                               std::span<const std::byte> contents) {
  constexpr uid_t nobody = 65534;
  rusage usage{};
  std::jthread([&] {
    setfsuid(nobody);
    const detail::Reader reader(file.number());
    const detail::Allocation scratch = detail::allocate_pages(8 * MiB);
    std::vector<std::byte> piece(4 * MiB);
    for (std::size_t at = 0; at < 2 * contents.size(); at += piece.size()) {
      const std::size_t offset = at % contents.size();
      reader.read(toolkit::Runs::one(4 * MiB), piece.data(), offset, {scratch.get(), 8 * MiB});
      EXPECT_EQ(std::memcmp(piece.data(), &contents[offset], piece.size()), 0);
    }
    getrusage(RUSAGE_THREAD, &usage);
  }).join();
  return usage.ru_inblock;
}

std::int64_t cached_bytes(const detail::Descriptor& file, std::int64_t bytes) {
  std::vector<unsigned char> pages(bytes / detail::page_bytes);
  mincore(file.map(bytes, PROT_READ).get(), bytes, pages.data());
  return std::ranges::count(pages, 1) * detail::page_bytes;
}

TEST(Reader, KnowsWhetherAnotherUsersFileIsCached) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can act as another user";
  constexpr std::int64_t bytes = 16 * MiB;
  const TemporaryFolder folder;
  const detail::Descriptor file(folder / "data", O_RDWR | O_CREAT);
  fchmod(file.number(), 0644);
  const std::vector contents(bytes, std::byte{7});
  file.write(0, contents);
  file.sync();
  EXPECT_LT(512 * blocks_read_by_a_stranger(file, contents), bytes / 8);

  posix_fadvise(file.number(), 0, 0, POSIX_FADV_DONTNEED);
  if (cached_bytes(file, bytes) > 0) GTEST_SKIP() << "the temporary folder is in memory";
  blocks_read_by_a_stranger(file, contents);
  EXPECT_LT(cached_bytes(file, bytes), bytes / 8);
}

TEST(Reader, LeavesAFileInTheCacheIfItIsAskedToAndTheFileIsSmallEnough) {
  constexpr std::int64_t bytes = 16 * MiB;
  const TemporaryFolder folder;
  const detail::Descriptor file(folder / "data", O_RDWR | O_CREAT);
  std::vector contents(bytes, std::byte{7});
  file.write(0, contents);
  file.sync();
  posix_fadvise(file.number(), 0, 0, POSIX_FADV_DONTNEED);
  if (cached_bytes(file, bytes) > 0) GTEST_SKIP() << "the temporary folder is in memory";

  const auto cached_after_reading = [&](std::int64_t most_bytes) {
    const detail::KeepInCache keeping(most_bytes);
    const detail::Allocation scratch = detail::allocate_pages(8 * MiB);
    const detail::Reader reader(file.number());
    for (std::int64_t offset = 0; offset < bytes; offset += 4 * MiB)
      reader.read(toolkit::Runs::one(4 * MiB), contents.data(), offset, {scratch.get(), 8 * MiB});
    return cached_bytes(file, bytes);
  };
  EXPECT_LT(cached_after_reading(bytes - 1), bytes / 8);
  EXPECT_GT(cached_after_reading(bytes), bytes / 2);
}

// A mapped page that is cut off during the copy raises SIGBUS.
TEST(Reader, SurvivesAFileThatIsTruncatedUnderIt) {
  constexpr std::int64_t bytes = 16 * MiB;
  const TemporaryFolder folder;
  const detail::Descriptor file(folder / "data", O_RDWR | O_CREAT);
  std::vector<std::byte> buffer(bytes);
  std::vector<std::byte> scratch(64 * KiB);
  const auto all = toolkit::Runs::one(bytes);
  for (int round = 0; round < 10; ++round) {
    file.write(0, buffer);
    const detail::Reader reader(file.number());
    const std::jthread vandal([&] {
      std::this_thread::sleep_for(std::chrono::microseconds(700 * round));
      EXPECT_EQ(ftruncate(file.number(), 0), 0);
    });
    const auto read_on = [&] {
      while (true) reader.read(all, buffer.data(), 0, scratch);
    };
    EXPECT_THAT(read_on, Throws<IoError>("it is truncated"));
  }
}

}  // namespace
}  // namespace headrace::test
