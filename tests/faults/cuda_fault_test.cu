#include <cstdlib>
#include <iostream>

#include <headrace/headrace.hpp>

#include "support/each_device.hpp"
#include "support/temporary_folder.hpp"

namespace headrace::test {
namespace {

__global__ void write_at(float* data, std::int64_t place) { data[place] = 1; }

/// Prints the errors of a job whose fourth chunk faults and of the next job, and what they left.
void fault_and_tell() {
  const TemporaryFolder folder;
  Runtime runtime({.devices = "0"});
  const AnyArray noise = generate({16, 512, 512}, Pattern::noise);
  const auto wild = map_chunks({noise}, {}, [](Chunk& chunk, View<const float>, View<float> out) {
    write_at<<<1, 1, 0, chunk.stream()>>>(out.data(), chunk.origin()[0] == 3 ? 1LL << 44 : 0);
  });
  for (const AnyArray& array : {AnyArray(wild), noise}) {
    try {
      runtime.write(array, hdf5_sink(folder / "out.h5", "data"),
                    {.chunk_shape = Shape{1, 512, 512}});
    } catch (const DeviceError& error) {
      std::cerr << "error: " << error.what() << '\n';
    }
  }
  std::cerr << (std::filesystem::is_empty(folder.path()) ? "no files" : "some files") << '\n';
}

// A fault costs a process its context, so it happens in another.
TEST(GpuFaults, OfAKernelThatWritesOutOfBoundsGiveAnErrorAndNoOutput) {
  if (!has_gpu()) GTEST_SKIP() << "there is no GPU";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((fault_and_tell(), std::exit(0)), testing::ExitedWithCode(0),
              "error: chunk [0-9]+ on gpu 0 .*a kernel has faulted.*error: .*a kernel has "
              "faulted.*no files");
}

}  // namespace
}  // namespace headrace::test
