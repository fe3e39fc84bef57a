// A point kernel, written once for GPUs and the CPU: the Laplacian of a smoothed volume.

#include <iostream>

#include <headrace/headrace.hpp>

namespace hr = headrace;

namespace {

struct Laplace {
  HEADRACE_HD float operator()(hr::Window<float, 3> u) const {
    return u(-1, 0, 0) + u(1, 0, 0) + u(0, -1, 0) + u(0, 1, 0) + u(0, 0, -1) + u(0, 0, 1) -
           6 * u(0, 0, 0);
  }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw hr::UsageError("usage: laplace SOURCE DESTINATION");
  hr::Runtime runtime;
  const auto smooth = hr::gaussian(hr::open<float>(argv[1]), 2.0);
  const auto edges = hr::stencil(smooth, hr::Halo{1}, hr::Boundary::reflect, Laplace{});
  std::cout << runtime.write(edges, hr::open_sink(argv[2])) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
