#include "resampled_metadata.hpp"

#include <algorithm>

namespace headrace::kernels {
namespace {

/// Returns the input's axis that alone depends on an axis of the result, and on no other, or -1.
int source_of(const AxisMaps& maps, int axis) {
  const auto depends = [axis](const AxisMap& map) { return map.row[axis] != 0; };
  if (std::ranges::count_if(maps, depends) != 1) return -1;
  const auto map = std::ranges::find_if(maps, depends);
  return std::ranges::count(map->row, 0.0) == max_rank - 1 ? static_cast<int>(map - maps.begin())
                                                           : -1;
}

using Step = std::vector<double>;

/// A term with a factor of 0 is left out, since the other may be unknown.
double dot(const Step& a, const Step& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] == 0 || b[i] == 0 ? 0 : a[i] * b[i];
  return sum;
}

/// Returns how far a step along each axis of the result goes in the input, across the later axes.
/// It is NaN where that depends on an axis which has no spacing in this unit.
std::vector<double> spacings_in(const std::string& unit, const Metadata& input,
                                const AxisMaps& maps) {
  std::vector<Step> later;
  std::vector<double> spacings(maps.size());
  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    Step step;
    for (const AxisMap& map : maps) {
      const auto& known = input.axes[step.size()].spacing;
      const double distance = known.contains(unit) ? known.at(unit) : NAN;
      step.push_back(map.row[axis] == 0 ? 0 : map.row[axis] * distance);
    }
    for (const Step& other : later) {
      const double shared = dot(step, other);
      for (std::size_t i = 0; i < step.size() && shared != 0; ++i)
        step[i] -= shared / dot(other, other) * other[i];
    }
    spacings[axis] = std::sqrt(dot(step, step));
    later.push_back(std::move(step));
  }
  return spacings;
}

std::map<std::string, double> spacing_along(const Metadata& input, const AxisMaps& maps, int axis) {
  std::map<std::string, double> spacing;
  for (const Axis& each : input.axes) {
    for (const auto& [unit, given] : each.spacing) {
      if (const double distance = spacings_in(unit, input, maps)[axis]; distance > 0)
        spacing[unit] = distance;
    }
  }
  return spacing;
}

/// Past the ends, the coordinates go on in a straight line.
Variable interpolated(const Variable& stored, const AxisMap& map, int axis, std::int64_t length) {
  const Variable known = centres_of(unpacked(stored));
  const auto read = [=](const Box& box) {
    const auto place_of = [&](std::int64_t i) {
      return map.offset + static_cast<double>(i) * map.row[axis];
    };
    const auto below = [&](double place) {
      return std::clamp<std::int64_t>(std::llrint(std::floor(place)), 0, map.length - 2);
    };
    const auto [first, last] =
        std::minmax({below(place_of(box.origin[0])), below(place_of(box.end(0) - 1))});
    const HostArray ends = known.read({{first}, {last + 2 - first}});
    HostArray values(box.shape, DType::float64);
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const double place = place_of(box.origin[0] + i);
      const std::int64_t low = below(place) - first;
      const long double start = ends.number(low);
      const long double share = static_cast<long double>(place) - (first + low);
      long double end = ends.number(low + 1);
      // Halfway from 350 to 0 degrees east is 355.
      if (is_longitude(known) && share != 1) end -= 360 * std::round((end - start) / 360);
      values.set(i, std::lerp(start, end, share));
    }
    return values;
  };
  Variable coordinate{
      known.name, Variable::Role::coordinate, {{length, axis}}, DType::float64, read};
  for (const char* name : {"axis", "calendar", "long_name", "positive", "standard_name", "units"}) {
    if (const auto* value = known.attributes.find(name)) coordinate.attributes.put(name, *value);
  }
  return coordinate;
}

}  // namespace

Metadata resampled_metadata(const Metadata& input, const AxisMaps& maps, const Shape& shape) {
  const int rank = shape.rank();
  std::vector<int> order(rank);
  for (int axis = 0; axis < rank; ++axis) order[axis] = source_of(maps, axis);
  const std::vector<int> sources = order;
  for (int unused = 0; int& source : order) {
    while (std::ranges::count(order, unused) > 0) ++unused;
    if (source < 0) source = unused;
  }

  Metadata metadata = Metadata(input).move(order);
  for (int axis = 0; axis < rank; ++axis) {
    const int source = sources[axis];
    const AxisMap& map = maps[order[axis]];
    const double last = map.offset + static_cast<double>(shape[axis] - 1) * map.row[axis];
    if (source >= 0 && map.is_whole() && map.is_inside(map.offset) && map.is_inside(last)) {
      metadata.slice(axis, std::llrint(map.offset), shape[axis], std::llrint(map.row[axis]));
      continue;
    }
    metadata.drop(axis).insert(axis, shape[axis]);
    metadata.axes[axis].name = input.axes[order[axis]].name;
    metadata.axes[axis].spacing = spacing_along(input, maps, axis);
    const Variable* coordinate = source >= 0 ? input.coordinate(source) : nullptr;
    if (coordinate && coordinate->dtype && map.length > 1 && shape[axis] > 0)
      metadata.variables.push_back(interpolated(*coordinate, map, axis, shape[axis]));
  }
  return metadata;
}

}  // namespace headrace::kernels
