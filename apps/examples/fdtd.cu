// A solver with six fields: Maxwell's equations by Yee's scheme, in a periodic box of vacuum with a
// point source at its centre. It writes Ez every so many steps, and prints the fields' energy.

#include <cmath>
#include <iostream>
#include <map>
#include <string>

#include <headrace/headrace.hpp>

namespace hr = headrace;

namespace {

using Field = hr::Array<float>;
using Fields = std::tuple<Field, Field, Field, Field, Field, Field>;
using W = hr::Window<float, 3>;

/// Light crosses half a cell in a step, which is stable. The axes are x, y and z.
constexpr float courant = 0.5F;

struct Electric {
  HEADRACE_HD auto operator()(hr::Point<3> at, W ex, W ey, W ez, W hx, W hy, W hz) const {
    const auto d = [](W h, int axis) { return h.centre() - h.along(axis, -1); };
    const bool is_source = at.is(centre[0], centre[1], centre[2]);
    const float drive = is_source ? std::sin(0.3F * static_cast<float>(at.step)) : 0;
    return std::tuple{ex.centre() + courant * (d(hz, 1) - d(hy, 2)),
                      ey.centre() + courant * (d(hx, 2) - d(hz, 0)),
                      ez.centre() + courant * (d(hy, 0) - d(hx, 1)) + drive};
  }

  hr::Index centre;
};

struct Magnetic {
  HEADRACE_HD auto operator()(W ex, W ey, W ez, W hx, W hy, W hz) const {
    const auto d = [](W e, int axis) { return e.along(axis, 1) - e.centre(); };
    return std::tuple{hx.centre() - courant * (d(ez, 1) - d(ey, 2)),
                      hy.centre() - courant * (d(ex, 2) - d(ez, 0)),
                      hz.centre() - courant * (d(ey, 0) - d(ex, 1))};
  }
};

struct Zero {
  HEADRACE_HD float operator()(hr::Index /*at*/) const { return 0; }
};

struct Energy {
  HEADRACE_HD double operator()(float ex, float ey, float ez, float hx, float hy, float hz) const {
    return (ex * ex + ey * ey + ez * ez + hx * hx + hy * hy + hz * hz) / 2;
  }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 7) throw hr::UsageError("usage: fdtd NX NY NZ STEPS EVERY PREFIX");
  const hr::Shape shape{std::stoll(argv[1]), std::stoll(argv[2]), std::stoll(argv[3])};
  const std::string prefix = argv[6];
  const hr::Cluster cluster = hr::Cluster::join();
  hr::Runtime runtime({.cluster = cluster});

  const auto snapshot = [&](hr::Job& job, const Fields& fields, std::int64_t step) {
    job.write(std::get<2>(fields), hr::open_sink(prefix + std::to_string(step) + ".h5"));
  };
  const Field zero = hr::from_function(shape, Zero{});
  const Electric electric{{shape[0] / 2, shape[1] / 2, shape[2] / 2}};
  const Fields end = hr::iterate(
      Fields{zero, zero, zero, zero, zero, zero},
      {.name = "yee",
       .steps = std::stoll(argv[4]),
       .boundary = hr::Boundary::wrap,
       .every = {{std::stoll(argv[5]), snapshot}}},
      hr::substeps(hr::update<0, 1, 2>(electric, hr::Reach{.before = 1, .after = 0}),
                   hr::update<3, 4, 5>(Magnetic{}, hr::Reach{.before = 0, .after = 1})));

  const double energy = runtime.compute(hr::reduce(end, 0.0, Energy{}, std::plus{}));
  if (cluster.rank() == 0) std::cout << energy << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
