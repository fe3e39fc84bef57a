#pragma once

// Options that give axes by their numbers or by their names.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/array.hpp>
#include <headrace/boundary.hpp>
#include <headrace/per_axis.hpp>

#include "text.hpp"

namespace headrace::cli {

/// An axis as it was typed, which means a number only once the array is known.
class AxisName {
 public:
  explicit AxisName(std::string_view text);

  /// @throws UsageError for a name that the array lacks.
  [[nodiscard]] int in(const AnyArray& array) const;

 private:
  std::string text_;
};

AxisName parse_axis(std::string_view text);
std::vector<AxisName> parse_axes(std::string_view text);
std::vector<int> axes_in(const AnyArray& array, const std::vector<AxisName>& axes);

/// Splits `lat=1,lon=2` into names and values. It returns none for a list without names.
/// @throws UsageError if only some fields have a name, or one is given twice.
std::map<std::string, std::string> named_fields(std::string_view text);

/// Reads one value for all axes, one for each, or values for some by name.
template <class Value, class Parse>
PerAxis<Value> parse_each_axis(std::string_view text, const Parse& parse) {
  std::map<std::string, Value> named;
  for (const auto& [name, field] : named_fields(text)) named.emplace(name, parse(field));
  if (!named.empty()) return by_name(std::move(named));
  std::vector<Value> values;
  for (const std::string_view field : toolkit::fields_of_tuple(text))
    values.push_back(parse(std::string(field)));
  return values;
}

template <class Number>
PerAxis<Number> parse_per_axis(std::string_view text) {
  return parse_each_axis<Number>(text, parse_number<Number>);
}

/// What `--mode` and `--cval` ask for.
struct BoundaryChoice {
  /// @throws UsageError if the modes do not suit the array's axes.
  [[nodiscard]] Boundary of(const AnyArray& array) const;

  Boundary::Mode usual = Boundary::Mode::reflect;  ///< It holds for the axes that are not given.
  PerAxis<Boundary::Mode> modes{usual};
  long double value = 0;
};

}  // namespace headrace::cli
