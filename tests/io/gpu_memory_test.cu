#include <cuda_runtime.h>

#include <headrace/memory.hpp>
#include <headrace/transpose.hpp>

#include "support/dense.hpp"
#include "support/each_device.hpp"

namespace headrace::test {
namespace {

/// It is slow, so that a job which did not wait for it would read zeros.
__global__ void count_late(int* values, int count) {
  for (const long long start = clock64(); clock64() - start < 100'000'000;) {
  }
  for (int i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x))
    values[i] = i;
}

HEADRACE_ON_DEVICES(GpuMemory, "gpu");

TEST_P(GpuMemory, IsReadAndWrittenByAnyDeviceAfterEarlierWork) {
  const Shape shape{301, 203};
  const auto expected =
      Dense<int>::of({203, 301}, [](const Index& at) { return at[1] * 203 + at[0]; });
  for (const char* devices : {"0", "0,0", "cpu"}) {
    const std::size_t bytes = size_of(shape, DType::int32);
    int* in = nullptr;
    ASSERT_EQ(cudaMalloc(&in, 2 * bytes), cudaSuccess);
    int* out = in + shape.product();
    cudaMemset(in, 0, 2 * bytes);
    Runtime runtime({.devices = devices});
    runtime.persist(array_of<int>({1}));
    count_late<<<1, 256>>>(in, static_cast<int>(shape.product()));
    runtime.write(transpose(AnyArray(gpu_source(in, shape))), gpu_sink(out, shape.product()),
                  in_chunks_of({70, 9}));
    std::vector<int> found(shape.product());
    cudaMemcpy(found.data(), out, bytes, cudaMemcpyDeviceToHost);
    cudaFree(in);
    EXPECT_TRUE(found == expected.values) << devices;
  }
  EXPECT_THAT([&] { gpu_source(expected.values.data(), shape); }, Throws<UsageError>("no GPU's"));
}

}  // namespace
}  // namespace headrace::test
