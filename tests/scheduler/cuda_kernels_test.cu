// What only CUDA offers. Built where there is nvcc, and skipped where there is no GPU.

#include <cub/device/device_reduce.cuh>
#include <thrust/scan.h>

#include <headrace/for_each.hpp>
#include <headrace/map.hpp>
#include <headrace/reduction.hpp>
#include <headrace/thrust.hpp>
#include <headrace/units.hpp>

#include "support/dense.hpp"
#include "support/each_device.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;

__global__ void forward_difference(View<const int, 1> in, View<int, 1> out) {
  const std::int64_t x = out.box().origin[0] + threadIdx.x;
  out.global(x) = in.global(x + 1) - in.global(x);
}

std::int64_t one_mebibyte(const Shape& /*chunk*/) { return MiB; }

class CudaKernels : public testing::Test {
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << "there is no GPU";
  }
};

Array<int> differences(const Array<int>& array, unsigned extra_threads) {
  return map_chunks(array, {.halo = 1, .boundary = Boundary::nearest},
                    [extra_threads](Chunk& chunk, View<const int, 1> in, View<int, 1> out) {
                      const auto threads = static_cast<unsigned>(out.size()) + extra_threads;
                      forward_difference<<<1, threads, 0, chunk.stream()>>>(in, out);
                    });
}

// nvcc takes no device lambda in a private member, which a test's body is.
Array<int> doubled(const Array<int>& array) {
  return map(array, [] HEADRACE_HD(int x) { return 2 * x; });
}

TEST_F(CudaKernels, RunOnlyOnTheGpusOfAMixedList) {
  EXPECT_THAT(values_of(Runtime({.devices = "cpu,0,0"}),
                        differences(array_of<int>({1, 4, 9, 16, 25}), 0), in_chunks_of({2})),
              ElementsAre(3, 5, 7, 9, 0));
}

TEST_F(CudaKernels, ALaunchThatIsRefusedIsAnErrorAndTheRuntimeGoesOn) {
  Runtime runtime;
  const auto sink = std::make_shared<DenseSink<int>>();
  EXPECT_THAT([&] { runtime.write(differences(array_of<int>({1, 4}), 5000), sink); },
              Throws<DeviceError>("could not launch"));
  runtime.write(differences(array_of<int>({1, 4}), 0), sink);
  EXPECT_THAT(sink->dense.values, ElementsAre(3, 0));
}

TEST_F(CudaKernels, PointKernelsShareAJobBetweenAGpuAndTheCpu) {
  const auto sink = std::make_shared<DenseSink<int>>();
  Job job;
  job.write(doubled(array_of<int>({1, 2, 3, 4})), sink);
  Runtime runtime({.devices = "0,cpu"});
  // Either may take over all of the other's chunks, so only the plan is sure to name both.
  EXPECT_EQ(runtime.plan(job, in_chunks_of({1})).devices.size(), 2);
  runtime.run(job, in_chunks_of({1}));
  EXPECT_THAT(sink->dense.values, ElementsAre(2, 4, 6, 8));
}

TEST_F(CudaKernels, ThrustDrawsOnDeclaredScratch) {
  const auto scan = [](Chunk& chunk, View<const int, 1> in, View<int, 1> out) {
    thrust::inclusive_scan(thrust_policy(chunk), in.begin(), in.end(), out.begin());
  };
  const auto line = array_of<int>({1, 2, 3, 4});
  EXPECT_THAT(
      values_of(Runtime(), map_chunks(line, {.whole_axes = {0}, .scratch = one_mebibyte}, scan)),
      ElementsAre(1, 3, 6, 10));
  EXPECT_THAT([&] { values_of(Runtime(), map_chunks(line, {}, scan)); },
              Throws<KernelError>("scratch"));
}

TEST_F(CudaKernels, CubDrawsOnDeclaredScratch) {
  const auto largest = [](Chunk& chunk, const ConstBlock& block, int* result) {
    const auto in = block.view<int>();
    std::size_t bytes = MiB;
    ASSERT_EQ(cub::DeviceReduce::Max(chunk.scratch<char>(MiB), bytes, in.data(), result, in.size(),
                                     chunk.stream()),
              cudaSuccess);
  };
  const auto reduction =
      reduce_chunks(array_of(Dense<int>::counting({100'000})), 0, {.scratch = one_mebibyte},
                    largest, [](int a, int b) { return std::max(a, b); });
  EXPECT_EQ(Runtime().compute(reduction, in_chunks_of({30'000})), 99'999);
}

TEST_F(CudaKernels, AreToldTheirGpusOrdinal) {
  const auto kernel = [](Chunk& chunk, View<const int, 1> /*in*/, View<int, 1> out) {
    int current = -1;
    if (chunk.on_gpu()) cudaGetDevice(&current);
    EXPECT_EQ(chunk.gpu(), current);
    put(chunk, out.data(), chunk.gpu());
  };
  const auto ordinal = map_chunks(array_of<int>({7}), {.runs_on = RunsOn::any}, kernel);
  EXPECT_THAT(values_of(Runtime({.devices = "0"}), ordinal), ElementsAre(0));
  EXPECT_THAT(values_of(Runtime({.devices = "cpu"}), ordinal), ElementsAre(-1));
}

}  // namespace
}  // namespace headrace::test
