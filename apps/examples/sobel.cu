// A chunk kernel with a halo, in plain CUDA: the Sobel gradient's magnitude in each frame of a
// stack.

#include <iostream>

#include <headrace/headrace.hpp>

namespace hr = headrace;

namespace {

/// `in` has one more element than `out` on each side of a frame, even at the array's edges.
__global__ void sobel(hr::View<const float, 3> in, hr::View<float, 3> out) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= out.size()) return;
  const std::int64_t x = i % out.extent(2);
  const std::int64_t y = i / out.extent(2) % out.extent(1);
  const std::int64_t z = i / out.extent(2) / out.extent(1);
  const auto at = [&](int dy, int dx) { return in(z, y + 1 + dy, x + 1 + dx); };
  const float down = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
  const float across = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
  out[i] = hypotf(down, across);
}

void launch_sobel(hr::Chunk& chunk, hr::View<const float, 3> in, hr::View<float, 3> out) {
  constexpr int threads = 256;
  const auto blocks = static_cast<unsigned>(hr::ceil_div(out.size(), threads));
  sobel<<<blocks, threads, 0, chunk.stream()>>>(in, out);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw hr::UsageError("usage: sobel SOURCE DESTINATION");
  hr::Runtime runtime;
  const auto edges =
      hr::map_chunks(hr::open<float>(argv[1]), {.name = "sobel", .halo = {0, 1, 1}}, launch_sobel);
  std::cout << runtime.write(edges, hr::open_sink(argv[2])) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
