#include "growing_writer.hpp"

#include <vector>

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <headrace/units.hpp>

#include "disk_space.hpp"
#include "support/temporary_folder.hpp"

namespace headrace::test {
namespace {

struct GrowingFile : testing::Test {
  TemporaryFolder folder;
  detail::Descriptor file{folder / "data", O_RDWR | O_CREAT};
  std::vector<std::byte> bytes = std::vector(MiB, std::byte{7});
};

TEST_F(GrowingFile, KeepsTheHolesThatItHad) {
  io::resize(file, 64 * MiB);
  io::GrowingWriter writer(file);
  writer.write(0, bytes);
  writer.write(63 * MiB, bytes);
  EXPECT_LT(512 * file.status().st_blocks, 8 * MiB);
}

// Passing the limit would raise SIGXFSZ, and end this process.
TEST_F(GrowingFile, ReservesNoMoreThanTheLimitOnFiles) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit limit{2 * MiB, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
  io::GrowingWriter(file).write(0, bytes);
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_LE(file.status().st_size, 2 * MiB);
}

}  // namespace
}  // namespace headrace::test
