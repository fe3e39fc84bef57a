#include <algorithm>
#include <thread>

#include <fcntl.h>
#include <unistd.h>

#include <headrace/detail/file/reader.hpp>
#include <headrace/error.hpp>

#include "long_copy.hpp"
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
  EXPECT_THAT([&] { reader.read(detail::Runs::one(MiB), buffer.data(), 0, scratch); },
              Throws<IoError>("it is truncated"));
}

// A mapped page that is cut off during the copy raises SIGBUS.
TEST(Reader, SurvivesAFileThatIsTruncatedUnderIt) {
  constexpr std::int64_t bytes = 16 * MiB;
  const TemporaryFolder folder;
  const detail::Descriptor file(folder / "data", O_RDWR | O_CREAT);
  std::vector<std::byte> buffer(bytes);
  std::vector<std::byte> scratch(64 * KiB);
  const auto all = detail::Runs::one(bytes);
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
