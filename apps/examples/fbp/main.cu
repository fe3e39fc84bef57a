// Filtered back-projection of a parallel-beam scan in the Data Exchange or NXtomo layout, in one
// pass: correct the frames, reslice them to sinograms, fill the gaps that dead pixels leave, filter
// the sinograms, and project them back into slices.

#include <cmath>
#include <iostream>
#include <numbers>
#include <string>

#include <headrace/headrace.hpp>

#include "fill_gaps.hpp"
#include "ramp_filter.hpp"
#include "scan.hpp"

namespace hr = headrace;

namespace {

using Direction = hr::Pair<float>;

struct DirectionAt {
  HEADRACE_HD Direction operator()(double angle) const {
    return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
  }
};

/// One voxel: the sum, over all angles, of the filtered ray that passes through it.
struct Voxel {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const std::int64_t width = sinograms.extent(2);
    const float middle = static_cast<float>(width - 1) / 2;
    const std::int64_t row = i / slices.extent(2);
    const float x = static_cast<float>(slices.box().origin[2] + i % slices.extent(2)) - middle;
    const float y = static_cast<float>(slices.box().origin[1] + row % slices.extent(1)) - middle;
    const float* rays = &sinograms(row / slices.extent(1), 0, 0);

    float sum = 0;
    for (std::int64_t angle = 0; angle < directions.extent(0); ++angle, rays += width) {
      const float column = axis + x * directions[angle].first + y * directions[angle].second;
      if (!(column >= 0 && column < static_cast<float>(width - 1))) continue;
      const auto left = static_cast<int>(column);
      sum += rays[left] + (column - static_cast<float>(left)) * (rays[left + 1] - rays[left]);
    }
    slices[i] = sum * std::numbers::pi_v<float> / static_cast<float>(directions.extent(0));
  }

  hr::View<const float, 3> sinograms;
  hr::View<const Direction, 1> directions;
  hr::View<float, 3> slices;
  float axis;
};

/// @param axis the detector's column on which the axis of rotation lies.
hr::Array<float> back_project(const hr::Array<float>& sinograms, const hr::Array<double>& radians,
                              float axis) {
  const hr::Shape& shape = sinograms.shape();
  if (radians.shape() != hr::Shape{shape[1]})
    throw hr::UsageError("theta needs an angle for each frame");
  const auto input_box = [shape](const hr::Box& slices, int input) {
    if (input == 1) return hr::Box::whole({shape[1]});
    hr::Box whole_sinograms = hr::Box::whole(shape);
    whole_sinograms.set(0, slices.origin[0], slices.end(0));
    return whole_sinograms;
  };
  return hr::map_chunks({sinograms, hr::map(radians, DirectionAt{})},
                        {.name = "back-projection",
                         .runs_on = hr::compiled_for,
                         .shape = hr::Shape{shape[0], shape[2], shape[2]},
                         .input_box = input_box},
                        [axis](hr::Chunk& chunk, hr::View<const float, 3> in,
                               hr::View<const Direction, 1> directions, hr::View<float, 3> out) {
                          hr::for_each(chunk, out.size(), Voxel{in, directions, out, axis});
                        });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) throw hr::UsageError("usage: fbp SCAN DESTINATION [AXIS_COLUMN]");
  hr::Runtime runtime;
  const auto [transmission, radians] = open_scan(runtime, argv[1]);
  const auto absorption = hr::calc("-log(maximum(x, 1e-6))", {{"x", transmission}});
  const auto sinograms = fill_gaps(hr::cast<float>(hr::transpose(absorption, {1, 0, 2})));
  const float axis =
      argc == 4 ? std::stof(argv[3]) : static_cast<float>(sinograms.shape()[2] - 1) / 2;
  const auto slices = back_project(ramp_filter(sinograms), radians, axis);
  std::cout << runtime.write(slices, hr::open_sink(argv[2])) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
