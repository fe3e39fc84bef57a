// An iteration: the acoustic wave equation in a volume, from a pulse at its centre. The source
// gives the speed of sound in cells a step, which is stable up to 0.57.

#include <cmath>
#include <iostream>
#include <string>

#include <headrace/headrace.hpp>

namespace hr = headrace;

namespace {

/// The pressure now, and a step earlier.
using State = hr::Pair<float>;

struct Pulse {
  HEADRACE_HD State operator()(hr::Index at) const {
    float squared = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const std::int64_t distance = at[axis] - shape[axis] / 2;
      squared += static_cast<float>(distance * distance);
    }
    const float pressure = std::exp(-squared / 8);
    return {pressure, pressure};
  }

  hr::Shape shape;
};

struct Leapfrog {
  HEADRACE_HD State operator()(hr::Window<State, 3> p, hr::Window<float, 3> speed) const {
    const auto [now, earlier] = p.centre();
    float laplace = -6 * now;
    for (int axis = 0; axis < 3; ++axis)
      laplace += p.along(axis, -1).first + p.along(axis, 1).first;
    return {2 * now - earlier + speed.centre() * speed.centre() * laplace, now};
  }
};

struct Pressure {
  HEADRACE_HD float operator()(State state) const { return state.first; }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw hr::UsageError("usage: wave SPEEDS STEPS DESTINATION");
  hr::Runtime runtime({.cluster = hr::Cluster::join()});
  const auto speed = hr::open<float>(argv[1]);
  const auto start = hr::from_function(speed.shape(), Pulse{speed.shape()});
  const auto end =
      hr::iterate(start, {.name = "wave", .steps = std::stoll(argv[2])}, Leapfrog{}, speed);
  std::cout << runtime.write(hr::map(end, Pressure{}), hr::open_sink(argv[3])) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
