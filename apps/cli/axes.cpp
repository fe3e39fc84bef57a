#include "axes.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace headrace::cli {

AxisName::AxisName(std::string_view text) : text_(toolkit::trim(text)) {
  if (text_.empty()) throw UsageError("give an axis's number or its name");
}

int AxisName::in(const AnyArray& array) const {
  return toolkit::to_number(text_) ? parse_number<int>(text_) : array.axis(text_);
}

AxisName parse_axis(std::string_view text) {
  if (text.find(',') != std::string_view::npos)
    throw UsageError(fmt::format("it takes one axis, and not '{}'", text));
  return AxisName(text);
}

std::vector<AxisName> parse_axes(std::string_view text) {
  std::vector<AxisName> axes;
  for (const std::string_view field : toolkit::fields_of_tuple(text)) axes.emplace_back(field);
  return axes;
}

std::vector<int> axes_in(const AnyArray& array, const std::vector<AxisName>& axes) {
  std::vector<int> numbers(axes.size());
  std::ranges::transform(axes, numbers.begin(),
                         [&](const AxisName& axis) { return axis.in(array); });
  return numbers;
}

std::map<std::string, std::string> named_fields(std::string_view text) {
  std::map<std::string, std::string> named;
  if (text.find('=') == std::string_view::npos) return named;
  for (const std::string_view field : toolkit::fields_of_tuple(text)) {
    const std::vector<std::string_view> sides = toolkit::split(field, '=');
    if (sides.size() != 2) {
      throw UsageError(
          fmt::format("'{}' names no axis; give all values by name, as in lat=1.5,lon=2, with a "
                      "point for decimals",
                      field));
    }
    if (!named.emplace(sides[0], sides[1]).second)
      throw UsageError(fmt::format("the axis {} is given twice", sides[0]));
  }
  return named;
}

Boundary BoundaryChoice::of(const AnyArray& array) const {
  return Boundary::for_each_axis(modes.expand(array, "--mode", usual), value);
}

}  // namespace headrace::cli
