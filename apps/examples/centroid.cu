// A reduction of your own, with Thrust: a volume's centre of mass. Under mpirun the ranks share it.

#include <iostream>

#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/transform_reduce.h>

#include <headrace/headrace.hpp>
#include <headrace/thrust.hpp>

namespace hr = headrace;

namespace {

struct Moments {
  double mass = 0;
  double z = 0;
  double y = 0;
  double x = 0;
};

struct Add {
  HEADRACE_HD Moments operator()(const Moments& a, const Moments& b) const {
    return {a.mass + b.mass, a.z + b.z, a.y + b.y, a.x + b.x};
  }
};

struct MomentsAt {
  HEADRACE_HD Moments operator()(std::int64_t i) const {
    const hr::Index& origin = in.box().origin;
    const std::int64_t row = i / in.extent(2);
    const double mass = in[i];
    return {mass, mass * (origin[0] + row / in.extent(1)), mass * (origin[1] + row % in.extent(1)),
            mass * (origin[2] + i % in.extent(2))};
  }

  hr::View<const float, 3> in;
};

void measure(hr::Chunk& chunk, const hr::ConstBlock& block, Moments* result) {
  const MomentsAt moments_at{block.view<float, 3>()};
  const auto add_up = [&](auto policy) {
    const thrust::counting_iterator<std::int64_t> first(0);
    return thrust::transform_reduce(policy, first, first + block.box.size(), moments_at, Moments{},
                                    Add{});
  };
  // Thrust returns its result to the host, and `result` lies on the device.
  hr::put(chunk, result, chunk.on_gpu() ? add_up(hr::thrust_policy(chunk)) : add_up(thrust::host));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw hr::UsageError("usage: centroid SOURCE");
  const hr::Cluster cluster = hr::Cluster::join();
  hr::Runtime runtime({.cluster = cluster});
  const hr::ReduceOptions options{.name = "centroid",
                                  .runs_on = hr::RunsOn::any,
                                  .scratch = [](const hr::Shape& /*chunk*/) { return hr::MiB; }};
  const auto [mass, z, y, x] = runtime.compute(
      hr::reduce_chunks(hr::open<float>(argv[1]), Moments{}, options, measure, Add{}));
  if (cluster.rank() == 0) std::cout << z / mass << ' ' << y / mass << ' ' << x / mass << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
