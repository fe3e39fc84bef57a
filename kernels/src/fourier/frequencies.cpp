#include "frequencies.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace headrace::kernels {
namespace {

constexpr std::string_view frequency_prefix = "freq_";

struct Spacing {
  double size = 1;
  std::string unit{};
};

/// Returns the step of an axis's coordinates if they are even, or else its spacing, or 1.
Spacing spacing_of(const Metadata& metadata, int axis) {
  const Axis& own = metadata.axes[axis];
  if (const Variable* found = metadata.coordinate(axis); found && found->dtype && own.length > 1) {
    const Variable coordinate = centres_of(unpacked(*found));
    const auto at = [&](std::int64_t i) { return coordinate.read({{i}, {1}}).number(0); };
    const long double first = at(0);
    const long double step = (at(own.length - 1) - first) / (own.length - 1);
    bool is_even = std::isnormal(step);
    for (const Box& block : blocks_of({own.length})) {
      const HostArray values = coordinate.read(block);
      for (std::int64_t i = 0; i < values.size(); ++i)
        is_even =
            is_even && std::abs((values.number(i) - first) / step - (block.origin[0] + i)) < 0.01;
    }
    const std::string unit = coordinate.attributes.text("units").value_or("");
    if (is_even) return {static_cast<double>(step), unit.substr(0, unit.find(" since "))};
  }
  if (own.spacing.empty()) return {};
  return {own.spacing.begin()->second, own.spacing.begin()->first};
}

/// Returns the spacing of the values whose frequencies lie along an axis, if those have units.
std::map<std::string, double> spacing_behind(const Metadata& spectrum, int axis,
                                             std::int64_t length) {
  const Variable* frequencies = spectrum.coordinate(axis);
  if (!frequencies || !frequencies->dtype || spectrum.axes[axis].length < 2) return {};
  const std::string unit = frequencies->attributes.text("units").value_or("");
  const HostArray first = unpacked(*frequencies).read({{0}, {2}});
  const auto period = static_cast<double>(1 / std::abs(first.number(1) - first.number(0)));
  if (!unit.starts_with("1/") || !std::isfinite(period)) return {};
  return {{unit.substr(2), period / static_cast<double>(length)}};
}

/// @param wrap is the first index that counts backwards from `period`.
Variable even_coordinate(const std::string& name, int axis, std::int64_t length,
                         const Spacing& step, std::int64_t wrap, std::int64_t period) {
  const auto read = [=, size = step.size](const Box& box) {
    HostArray values(box.shape, DType::float64);
    for (std::int64_t i = box.origin[0]; i < box.end(0); ++i)
      values.set(i - box.origin[0], static_cast<double>(i < wrap ? i : i - period) * size);
    return values;
  };
  Variable coordinate{name, Variable::Role::coordinate, {{length, axis}}, DType::float64, read};
  if (!step.unit.empty()) coordinate.attributes.set("units", step.unit);
  return coordinate;
}

}  // namespace

Metadata transformed_metadata(Metadata metadata, const std::vector<int>& axes, const Shape& shape,
                              bool inverse, bool is_half) {
  for (const int axis : axes) {
    const std::string before = metadata.axes[axis].name;
    const std::int64_t length = metadata.axes[axis].length;
    const bool is_frequency = before.starts_with(frequency_prefix);
    const Spacing spacing = before.empty() || inverse ? Spacing{} : spacing_of(metadata, axis);
    auto restored = spacing_behind(metadata, axis, shape[axis]);
    metadata.drop(axis).insert(axis, shape[axis]);
    if (inverse && is_frequency) metadata.axes[axis].spacing = std::move(restored);
    if (before.empty() || (inverse && !is_frequency)) continue;
    const std::string name = inverse ? before.substr(frequency_prefix.size())
                                     : fmt::format("{}{}", frequency_prefix, before);
    if (metadata.variable(name) || std::ranges::count(metadata.axes, name, &Axis::name) > 0)
      continue;
    metadata.axes[axis].name = name;
    if (inverse) continue;
    const Spacing step{1 / (static_cast<double>(length) * spacing.size),
                       spacing.unit.empty() ? "" : "1/" + spacing.unit};
    const std::int64_t wrap = is_half && axis == axes.back() ? length : (length + 1) / 2;
    metadata.variables.push_back(even_coordinate(name, axis, shape[axis], step, wrap, length));
  }
  return metadata.compute(Meaning::changed);
}

}  // namespace headrace::kernels
