#include <algorithm>
#include <cmath>
#include <memory>

#include <fmt/format.h>

#include <headrace/detail/calendar.hpp>
#include <headrace/detail/coordinates.hpp>
#include <headrace/error.hpp>
#include <headrace/joining.hpp>

#include "packing.hpp"

namespace headrace {
namespace {

using detail::TimeScale;

/// CF's bounds have no units of their own, and take those of their coordinate.
std::optional<TimeScale> time_scale_in(const Metadata& metadata, const Variable& variable) {
  for (const Variable& owner : metadata.variables) {
    const bool owns = owner.attributes.text("bounds") == variable.name ||
                      owner.attributes.text("climatology") == variable.name;
    if (owns && !variable.attributes.contains("units")) return TimeScale::of(owner);
  }
  return TimeScale::of(variable);
}

bool are_alike(const Variable& one, const Variable& other) {
  return one.shape() == other.shape() &&
         detail::compare_coordinates(one, other) == detail::Agreement::equal;
}

/// Returns the shape of a variable but for its length along an axis.
Shape cross_section(const Variable& variable, int axis) {
  Shape shape = variable.shape();
  if (const std::optional<int> dimension = variable.dimension_along(axis)) shape[*dimension] = -1;
  return shape;
}

/// Whether an array that lacks the variable could only be joined by guessing.
bool is_needed(const Variable& variable, const Metadata& lacking, int axis) {
  // netCDF stores no coordinate for a file that has no records yet.
  if (lacking.axes[axis].length == 0 && variable.dimension_along(axis)) return false;
  return variable.role == Variable::Role::coordinate || variable.role == Variable::Role::mask;
}

void require_like_variable(const Variable& own, const Variable& other, int axis) {
  const bool is_joined = own.dimensions.empty() || own.dimension_along(axis);
  if (!is_joined) {
    if (are_alike(own, other)) return;
    throw UsageError(fmt::format("its {} has other values", own.name));
  }
  if (cross_section(own, axis) != cross_section(other, axis) ||
      own.dtype.has_value() != other.dtype.has_value()) {
    throw UsageError(fmt::format("its {} has another shape or type", own.name));
  }
  const std::optional<TimeScale> scale = TimeScale::of(own);
  const std::optional<TimeScale> other_scale = TimeScale::of(other);
  if (scale && other_scale && !scale->has_calendar_of(*other_scale))
    throw UsageError(fmt::format("its {} follows another calendar", own.name));
  if (scale.has_value() != other_scale.has_value() || detail::have_other_units(own, other))
    throw UsageError(fmt::format("its {} has other units", own.name));
}

/// One part's share of a joined variable.
struct Segment {
  /// Returns where a value lies in the units of the whole.
  [[nodiscard]] long double converted(long double value) const {
    return value == detail::not_a_time ? value : value * factor + shift;
  }

  std::function<HostArray(const Box&)> read;
  std::int64_t end;  ///< It is counted along the joined axis.
  long double factor = 1;
  long double shift = 0;
};

HostArray read_segments(const std::vector<Segment>& segments, int dimension, bool of_scalars,
                        std::optional<DType> dtype, const Box& box) {
  HostArray values(box.shape, dtype);
  auto segment = std::ranges::upper_bound(segments, box.origin[dimension], {}, &Segment::end);
  for (std::int64_t at = box.origin[dimension]; at < box.end(dimension); at = (segment++)->end) {
    Box share = box;
    share.set(dimension, at, std::min(segment->end, box.end(dimension)));
    if (share.empty()) continue;
    Box own = share;
    own.origin[dimension] -= segment == segments.begin() ? 0 : std::prev(segment)->end;
    const HostArray part = segment->read(of_scalars ? Box{} : own);
    const bool is_same = part.dtype() == dtype && segment->factor == 1 && segment->shift == 0;
    for (std::int64_t i = 0; i < share.size(); ++i) {
      const std::int64_t to = box.offset_of(position_in(share, i));
      const std::int64_t from = of_scalars ? 0 : i;
      is_same ? values.copy(to, part, from) : values.set(to, segment->converted(part.number(from)));
    }
  }
  return values;
}

bool are_stored_alike(const Variable& one, const Variable& other) {
  return one.dtype == other.dtype &&
         (!one.dtype || detail::packing_in(one.attributes, *one.dtype)
                            .has_numbers_of(detail::packing_in(other.attributes, *one.dtype)));
}

bool holds_integers(const Variable& variable) {
  return variable.dtype &&
         dispatch(*variable.dtype, []<class T>(T) { return std::is_integral_v<T>; });
}

/// @param each has the variable of each part.
Variable joined_variable(std::span<const Metadata> parts, std::vector<Variable> each, int axis) {
  std::vector<std::optional<TimeScale>> scales;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    scales.push_back(time_scale_in(parts[i], each[i]));
    each[i] = centres_of(each[i]);
  }
  // Minutes would not be exact as days, which xarray takes for a file of a single time.
  const auto finest = std::ranges::min_element(scales, {}, [](const std::optional<TimeScale>& own) {
    return own ? own->unit_seconds() : 0;
  });
  const std::optional<TimeScale> scale = *finest;
  const bool as_stored = std::ranges::count(scales, scale) == std::ssize(scales) &&
                         std::ranges::all_of(each, std::bind_front(are_stored_alike, each[0]));
  if (!as_stored) std::ranges::transform(each, each.begin(), unpacked);

  auto segments = std::make_shared<std::vector<Segment>>();
  bool whole_numbers = true;
  std::int64_t length = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Segment& segment =
        segments->emplace_back(Segment{each[i].read, length += parts[i].axes[axis].length});
    if (const std::optional<TimeScale>& own = scales[i]; scale && own)
      std::tie(segment.factor, segment.shift) = own->conversion_to(*scale);
    whole_numbers = whole_numbers && holds_integers(each[i]) &&
                    segment.factor == std::round(segment.factor) &&
                    segment.shift == std::round(segment.shift);
  }

  Variable result = each[finest - scales.begin()];
  if (!as_stored && result.dtype) result.dtype = whole_numbers ? DType::int64 : DType::float64;
  const bool of_scalars = result.dimensions.empty();
  if (of_scalars) result.dimensions.push_back({0, axis});
  const int dimension = result.dimension_along(axis).value_or(0);
  result.dimensions[dimension].length = length;
  for (const Variable& variable : each) {
    result.text_width = result.text_width == variable.text_width ? result.text_width : 0;
  }
  result.attributes.erase("actual_range");
  result.read = [segments, dimension, of_scalars, dtype = result.dtype](const Box& box) {
    return read_segments(*segments, dimension, of_scalars, dtype, box);
  };
  return result;
}

void keep_what_is_common(Metadata& result, const Metadata& part) {
  for (int number = 0; number < result.rank(); ++number) {
    if (part.axes[number].spacing != result.axes[number].spacing)
      result.axes[number].spacing.clear();
  }
  drop_conflicts(result.attributes, part.attributes);
  drop_conflicts(result.global_attributes, part.global_attributes);
  if (part.name != result.name) result.name.clear();
  if (part.default_fill != result.default_fill) result.default_fill.reset();
}

}  // namespace

void require_joinable(const Metadata& first, const Metadata& other, int axis) {
  Shape expected = first.shape();
  if (other.rank() == first.rank()) expected[axis] = other.axes[axis].length;
  if (other.shape() != expected) {
    throw UsageError(
        fmt::format("its shape is {}, and not {}", to_string(other.shape()), to_string(expected)));
  }
  for (int number = 0; number < first.rank(); ++number) {
    const std::string& name = other.axes[number].name;
    const std::string& wanted = first.axes[number].name;
    if (name.empty() || wanted.empty() || name == wanted) continue;
    throw UsageError(fmt::format("its axis {} is {}, and not {}", number, name, wanted));
  }
  const Variable values{.name = first.name, .attributes = first.attributes};
  const Variable others{.name = other.name, .attributes = other.attributes};
  if (detail::have_other_units(values, others) || TimeScale::of(values) != TimeScale::of(others)) {
    throw UsageError(fmt::format("its units are '{}', and not '{}'",
                                 other.attributes.text("units").value_or(""),
                                 first.attributes.text("units").value_or("")));
  }
  if (time_scale_in(first, values) != time_scale_in(other, others))
    throw UsageError(
        "it has the bounds of times in other units, which only go along with a variable");
  for (const Variable& variable : first.variables) {
    if (const Variable* counterpart = other.variable(variable.name)) {
      require_like_variable(variable, *counterpart, axis);
    } else if (is_needed(variable, other, axis)) {
      throw UsageError("it has no " + variable.name);
    }
  }
  for (const Variable& variable : other.variables) {
    if (is_needed(variable, first, axis) && !first.variable(variable.name))
      throw UsageError("only it has a " + variable.name);
  }
}

void adopt_labels(Metadata& known, const Metadata& other) {
  for (int number = 0; Axis& axis : known.axes) {
    if (axis.name.empty()) axis.name = other.axes[number].name;
    ++number;
  }
  const std::optional<std::string> units = other.attributes.text("units");
  if (units && known.attributes.text("units").value_or("").empty())
    known.attributes.set("units", *units);
}

void drop_conflicts(Attributes& attributes, const Attributes& other) {
  for (const auto& [name, value] : other) {
    // Units that can be joined are the same, however they are spelled.
    const Attributes::Value* own = name == "units" ? nullptr : attributes.find(name);
    if (!own || own->array == value.array) continue;
    const std::vector<long double> numbers = attributes.numbers(name);
    if (numbers.empty() || numbers != other.numbers(name)) attributes.erase(name);
  }
}

Metadata joined(std::span<const Metadata> parts, int axis) {
  const auto is_empty = [axis](const Metadata& part) { return part.axes[axis].length == 0; };
  if (std::ranges::any_of(parts, is_empty) && !std::ranges::all_of(parts, is_empty)) {
    std::vector<Metadata> others;
    std::ranges::remove_copy_if(parts, std::back_inserter(others), is_empty);
    return joined(others, axis);
  }

  Metadata result = parts[0];
  for (const Metadata& part : parts.subspan(1)) {
    result.axes[axis].length += part.axes[axis].length;
    keep_what_is_common(result, part);
  }
  result.attributes.erase("actual_range");

  result.variables.clear();
  for (const Variable& variable : parts[0].variables) {
    const bool is_scalar =
        variable.dimensions.empty() && variable.role == Variable::Role::auxiliary;
    if (!is_scalar && !variable.dimension_along(axis)) {
      result.variables.push_back(variable);
      continue;
    }
    std::vector<Variable> each;
    for (const Metadata& part : parts) {
      if (const Variable* own = part.variable(variable.name)) each.push_back(*own);
    }
    if (each.size() < parts.size()) continue;
    const bool is_constant =
        is_scalar && std::ranges::all_of(each, std::bind_front(are_alike, variable));
    result.variables.push_back(is_constant ? variable : joined_variable(parts, each, axis));
  }
  return result.prune();
}

}  // namespace headrace
