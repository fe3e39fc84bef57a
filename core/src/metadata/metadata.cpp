#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/detail/references.hpp>
#include <headrace/error.hpp>
#include <headrace/metadata.hpp>
#include <headrace/source.hpp>
#include <headrace/toolkit/text.hpp>

#include "attribute_rules.hpp"
#include "mask.hpp"
#include "packing.hpp"
#include "variable_steps.hpp"

namespace headrace {
namespace {

Axis& existing_axis(Metadata& metadata, int axis) {
  if (axis >= 0 && axis < metadata.rank()) return metadata.axes[axis];
  throw UsageError(
      fmt::format("there is no axis {} in an array of {} axes", axis, metadata.rank()));
}

void require_index(const Axis& axis, std::int64_t index) {
  if (index >= 0 && index < axis.length) return;
  throw UsageError(fmt::format("the index {} is outside an axis of length {}", index, axis.length));
}

/// GDAL keeps the corner and the spacing of a grid in its grid mapping.
void outdate_geotransforms(Metadata& metadata) {
  for (Variable& variable : metadata.variables)
    detail::mark_as_of_source(variable.attributes, "GeoTransform");
}

/// Gives an axis another length, and replaces each variable along it by what `change` makes of that
/// and the number of its dimension. It drops those for which that is nothing.
template <class Change>
Metadata& change_along(Metadata& metadata, int axis, std::int64_t length, const Change& change) {
  metadata.axes[axis].length = length;
  std::vector<Variable> kept;
  for (const Variable& variable : metadata.variables) {
    const std::optional<int> dimension = variable.dimension_along(axis);
    const std::optional<Variable> now = dimension ? change(variable, *dimension) : variable;
    if (now) kept.push_back(*now);
  }
  metadata.variables = std::move(kept);
  detail::follow_elements(metadata.attributes);
  outdate_geotransforms(metadata);
  return metadata.prune();
}

template <class Renumber>
void renumber_axes(Metadata& metadata, const Renumber& renumber) {
  for (Variable& variable : metadata.variables) {
    for (Variable::Dimension& dimension : variable.dimensions) {
      if (dimension.axis) dimension.axis = renumber(*dimension.axis);
    }
  }
  detail::follow_axes(metadata.attributes);
}

Metadata& erase_axis(Metadata& metadata, int axis) {
  metadata.axes.erase(metadata.axes.begin() + axis);
  renumber_axes(metadata, [axis](int each) { return each > axis ? each - 1 : each; });
  return metadata;
}

void scale_spacing(Axis& axis, std::int64_t factor) {
  for (auto& [unit, distance] : axis.spacing) distance *= static_cast<double>(factor);
}

}  // namespace

Metadata::Metadata(const Shape& shape) {
  for (const std::int64_t length : shape) axes.push_back({length});
}

Shape Metadata::shape() const {
  Shape shape;
  for (const Axis& each : axes) shape.push_back(each.length);
  return shape;
}

std::vector<std::string> Metadata::axis_names() const {
  std::vector<std::string> names(axes.size());
  std::ranges::transform(axes, names.begin(), &Axis::name);
  return names;
}

int Metadata::axis(std::string_view wanted) const {
  std::vector<std::string> names = axis_names();
  const auto count = wanted.empty() ? 0 : std::ranges::count(names, wanted);
  if (count > 1)
    throw UsageError(fmt::format("{} axes are named {}; give a number instead", count, wanted));
  if (count == 1) return static_cast<int>(std::ranges::find(names, wanted) - names.begin());
  if (const Variable* along = variable(wanted); along && along->role == Variable::Role::coordinate)
    return along->dimensions[0].axis.value_or(0);
  if (std::ranges::all_of(names, &std::string::empty))
    throw UsageError(
        fmt::format("there is no axis '{}', since the axes have no names; give a number", wanted));
  const std::string suggestion = toolkit::suggestion_for(wanted, names);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = std::to_string(i);
  }
  throw UsageError(fmt::format("there is no axis '{}'{}; the axes are {}", wanted, suggestion,
                               fmt::join(names, ", ")));
}

const Variable* Metadata::variable(std::string_view wanted) const {
  const auto found = std::ranges::find(variables, wanted, &Variable::name);
  return found == variables.end() ? nullptr : &*found;
}

const Variable* Metadata::coordinate(int axis) const {
  const auto found = std::ranges::find_if(variables, [axis](const Variable& each) {
    return each.role == Variable::Role::coordinate && each.dimension_along(axis);
  });
  return found == variables.end() ? nullptr : &*found;
}

Packing Metadata::packing(DType stored) const {
  Packing packing = detail::packing_in(attributes, stored);
  if (default_fill) packing.missing.push_back(*default_fill);
  if (is_number(stored) && stored != DType::boolean) packing.mask = detail::mask_of(*this);
  return packing;
}

Metadata& Metadata::slice(int axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  Axis& sliced = existing_axis(*this, axis);
  if (count < 0 || step == 0) throw UsageError("a slice has a count, and a step that is not 0");
  if (count > 0) {
    require_index(sliced, start);
    require_index(sliced, start + (count - 1) * step);
  }
  if (start == 0 && count == sliced.length && (step == 1 || count == 1)) return *this;
  scale_spacing(sliced, std::abs(step));
  return change_along(*this, axis, count, [&](const Variable& each, int dimension) {
    return detail::sliced(each, dimension, start, count, step);
  });
}

Metadata& Metadata::take(int axis, std::span<const std::int64_t> indices) {
  Axis& taken = existing_axis(*this, axis);
  for (const std::int64_t index : indices) require_index(taken, index);
  taken.spacing.clear();
  return change_along(*this, axis, std::ssize(indices), [&](const Variable& each, int dimension) {
    return detail::taken(each, dimension, {indices.begin(), indices.end()});
  });
}

Metadata& Metadata::bin(int axis, std::int64_t factor) {
  Axis& binned = existing_axis(*this, axis);
  if (factor < 1) throw UsageError("a factor is 1 or more");
  if (factor == 1) return *this;
  scale_spacing(binned, factor);
  // CF's bounds have no units of their own.
  std::set<std::string> longitudes;
  for (const Variable& each : variables) {
    if (is_longitude(each))
      longitudes.insert({each.name, each.attributes.text("bounds").value_or(each.name)});
  }
  return change_along(
      *this, axis, binned.length / factor, [&](const Variable& each, int dimension) {
        return detail::binned(each, dimension, factor, longitudes.contains(each.name));
      });
}

Metadata& Metadata::pick(int axis, std::int64_t index) {
  require_index(existing_axis(*this, axis), index);
  change_along(*this, axis, 1, [&](const Variable& each, int dimension) {
    return detail::picked(each, dimension, index);
  });
  return erase_axis(*this, axis);
}

Metadata& Metadata::drop(int axis) {
  existing_axis(*this, axis);
  change_along(*this, axis, 1, [](const Variable&, int) { return std::optional<Variable>(); });
  return erase_axis(*this, axis);
}

Metadata& Metadata::insert(int axis, std::int64_t length) {
  if (axis != rank()) existing_axis(*this, axis);
  axes.insert(axes.begin() + axis, {length});
  renumber_axes(*this, [axis](int each) { return each >= axis ? each + 1 : each; });
  return *this;
}

Metadata& Metadata::move(const std::vector<int>& order) {
  std::vector<int> all(rank());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(order, all))
    throw UsageError(fmt::format("name each of the array's {} axes once", rank()));
  if (order == all) return *this;
  const std::vector<Axis> before = axes;
  for (int i = 0; i < rank(); ++i) axes[i] = before[order[i]];
  renumber_axes(*this, [&](int each) {
    return static_cast<int>(std::ranges::find(order, each) - order.begin());
  });
  for (Variable& each : variables) each = detail::in_order_of_axes(std::move(each));
  outdate_geotransforms(*this);
  return *this;
}

Metadata& Metadata::reshape(const Shape& shape) {
  while (rank() > 0) drop(0);
  for (const std::int64_t length : shape) insert(rank(), length);
  return *this;
}

Metadata& Metadata::compute(Meaning meaning) {
  if (meaning != Meaning::identical) {
    default_fill.reset();
    columns.clear();
  }
  detail::follow_values(attributes, meaning);
  return prune();
}

Metadata& Metadata::unpack() {
  default_fill.reset();
  detail::forget_packing(attributes);
  return prune();
}

Metadata& Metadata::note_labels() {
  attributes.set("headrace_values", "labels");
  return *this;
}

bool Metadata::holds_labels() const {
  return attributes.text("headrace_values") == "labels" || attributes.contains("flag_meanings");
}

Metadata& Metadata::note_cell_method(const std::vector<int>& along, const std::string& method) {
  std::string text = attributes.text("cell_methods").value_or("");
  for (const int each : along) {
    const std::string& label = existing_axis(*this, each).name;
    if (label.empty()) return *this;
    text += (text.empty() ? "" : " ") + label + ':';
  }
  if (conventions.netcdf && !along.empty()) attributes.set("cell_methods", text + ' ' + method);
  return *this;
}

Metadata& Metadata::prune() {
  const auto if_present = [this](const std::string& /*attribute*/, const std::string& wanted) {
    return variable(wanted) ? std::optional(wanted) : std::nullopt;
  };
  detail::rename_references(attributes, if_present);
  for (Variable& each : variables) detail::rename_references(each.attributes, if_present);

  std::set<std::string> needed;
  std::vector<const Attributes*> waiting{&attributes};
  const auto need = [&](const Variable& each) {
    if (needed.insert(each.name).second) waiting.push_back(&each.attributes);
  };
  for (const Variable& each : variables) {
    if (each.role == Variable::Role::coordinate || each.role == Variable::Role::auxiliary)
      need(each);
  }
  while (!waiting.empty()) {
    const Attributes& owner = *waiting.back();
    waiting.pop_back();
    for (const auto& [attribute, value] : owner) {
      if (!value.is_reference) continue;
      for (const std::string& each : detail::variables_named(attribute, value.array.text(0)))
        need(*variable(each));
    }
  }
  std::erase_if(variables, [&](const Variable& each) { return !needed.contains(each.name); });
  return *this;
}

Metadata& Metadata::load() {
  constexpr std::int64_t most_elements = 1 << 22;
  for (Variable& each : variables) {
    if (each.shape().product() <= most_elements)
      each = detail::holding(each, each.read(Box::whole(each.shape())));
  }
  return *this;
}

Metadata Source::metadata() const { return Metadata(shape_); }

Packing Source::packing() const try { return metadata().packing(dtype_); } catch (Error& error) {
  error.locate(name_);
  throw;
}

}  // namespace headrace
