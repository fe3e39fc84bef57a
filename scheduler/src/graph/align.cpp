#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/align.hpp>
#include <headrace/detail/assembly.hpp>
#include <headrace/detail/coordinates.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>

#include "default_metadata.hpp"

namespace headrace {
namespace {

constexpr const char* positional_advice = "--by-position pairs the axes as NumPy does";

/// A name that two axes have, as in a covariance matrix, does not say which is meant.
bool broadcasts_by_name(const Metadata& metadata) {
  const std::vector<std::string> names = metadata.axis_names();
  const std::set<std::string> distinct(names.begin(), names.end());
  return !names.empty() && distinct.size() == names.size() && !distinct.contains("");
}

/// Returns the axis of the leading array that has this name.
std::optional<int> axis_named(const Metadata& leader, const std::string& name) {
  const auto found = std::ranges::find(leader.axes, name, &Axis::name);
  if (found == leader.axes.end()) return std::nullopt;
  return static_cast<int>(found - leader.axes.begin());
}

/// An axis of length 1 needs no partner unless another array could lead with it.
const Metadata& leader_of(const std::vector<Metadata>& named) {
  for (const bool counts_short_axes : {true, false}) {
    for (const Metadata& leader : named) {
      const auto has_partner = [&](const Axis& axis) {
        return axis_named(leader, axis.name) || (axis.length == 1 && !counts_short_axes);
      };
      const auto follows = [&](const Metadata& other) {
        return std::ranges::all_of(other.axes, has_partner);
      };
      if (std::ranges::all_of(named, follows)) return leader;
    }
  }
  std::vector<std::string> lists;
  lists.reserve(named.size());
  for (const Metadata& each : named)
    lists.push_back(fmt::format("({})", fmt::join(each.axis_names(), ", ")));
  throw UsageError(
      fmt::format("arrays broadcast by the names of their axes, but none has all of {}; {}",
                  fmt::join(lists, " and "), positional_advice));
}

/// Returns whether an array has all of the names in the others once, whatever else it lacks.
bool covers(const Metadata& partly_named, const std::vector<Metadata>& named) {
  const auto is_covered = [&](const Axis& axis) {
    return std::ranges::count(partly_named.axes, axis.name, &Axis::name) == 1;
  };
  return std::ranges::all_of(
      named, [&](const Metadata& each) { return std::ranges::all_of(each.axes, is_covered); });
}

/// Returns what labels an axis in both arrays: the coordinates, or else lists of one name, such as
/// the names of device contexts.
std::pair<const Variable*, const Variable*> labels_of(const Metadata& one, int one_axis,
                                                      const Metadata& other, int other_axis) {
  if (one.coordinate(one_axis) != nullptr && other.coordinate(other_axis) != nullptr)
    return {one.coordinate(one_axis), other.coordinate(other_axis)};
  const auto is_list = [](const Variable* variable, int axis) {
    return variable != nullptr && variable->role == Variable::Role::auxiliary &&
           variable->dimensions.size() == 1 && variable->dimension_along(axis);
  };
  for (const Variable& each : one.variables) {
    if (is_list(&each, one_axis) && is_list(other.variable(each.name), other_axis))
      return {&each, other.variable(each.name)};
  }
  return {};
}

/// Returns whether an axis must be flipped to agree with the same axis of an earlier array.
bool is_reversed(const Metadata& earlier, int earlier_axis, const Metadata& own, int axis) {
  const auto& [length, name, unlimited, spacing, attributes] = own.axes[axis];
  const std::int64_t earlier_length = earlier.axes[earlier_axis].length;
  if (length != earlier_length) {
    if ((length == 1 && own.coordinate(axis) == nullptr) ||
        (earlier_length == 1 && earlier.coordinate(earlier_axis) == nullptr)) {
      return false;
    }
    throw UsageError(fmt::format("the axis {} has the length {} in one array and {} in another; {}",
                                 name, earlier_length, length, positional_advice));
  }
  const auto [expected, found] = labels_of(earlier, earlier_axis, own, axis);
  if (!expected) return false;
  const detail::Agreement agreement = detail::compare_coordinates(*expected, *found);
  if (agreement != detail::Agreement::different) return agreement == detail::Agreement::reversed;
  throw UsageError(fmt::format(
      "the coordinates of the axis {} differ between the arrays, in values or units; {}", name,
      positional_advice));
}

/// Where one of an array's axes goes among the leading array's.
struct Placement {
  std::optional<int> axis;
  bool reversed = false;
};

Metadata placed_metadata(Metadata metadata, std::vector<Placement> placements, int rank) {
  for (int axis = metadata.rank() - 1; axis >= 0; --axis) {
    const std::int64_t length = metadata.axes[axis].length;
    if (placements[axis].reversed) metadata.slice(axis, length - 1, length, -1);
    if (placements[axis].axis) continue;
    metadata.pick(axis, 0);
    placements.erase(placements.begin() + axis);
  }
  std::vector<int> order(rank, -1);
  for (int axis = 0; axis < metadata.rank(); ++axis)
    order[placements[axis].axis.value_or(0)] = axis;
  for (int& axis : order) {
    if (axis >= 0) continue;
    axis = metadata.rank();
    metadata.insert(axis, 1);
  }
  return metadata.move(order);
}

AnyArray placed(const AnyArray& array, const std::vector<Placement>& placements, int rank) {
  const Shape& from = array.shape();
  Shape shape = Shape::filled(rank, 1);
  std::string signature;
  bool is_in_place = true;
  for (int own = 0; const auto& [axis, reversed] : placements) {
    if (axis) shape[*axis] = from[own];
    signature += signature_of(axis, reversed);
    is_in_place = is_in_place && axis == own++ + rank - from.rank() && !reversed;
  }
  if (is_in_place) return array;

  const auto input_box = [from, placements](const Box& output, int /*input*/) {
    Box box = Box::whole(from);
    for (int own = 0; own < from.rank(); ++own) {
      const auto& [axis, reversed] = placements[own];
      if (!axis) continue;
      box.origin[own] = reversed ? from[own] - output.end(*axis) : output.origin[*axis];
      box.shape[own] = output.shape[*axis];
    }
    return box;
  };
  const auto kernel = [placements](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
    const Index dense = row_major_strides(in[0].box.shape);
    Index strides = Index::filled(out.box.rank(), 0);
    Index first = in[0].box.origin;
    for (int own = 0; own < dense.rank(); ++own) {
      const auto& [axis, reversed] = placements[own];
      if (axis) strides[*axis] = reversed ? -dense[own] : dense[own];
      if (reversed) first[own] = in[0].box.end(own) - 1;
    }
    detail::copy_strided(chunk.executor(), out, in[0].address_of(first), strides);
  };
  return map_blocks({array}, array.dtype(),
                    {.name = "align",
                     .runs_on = RunsOn::any,
                     .shape = shape,
                     .input_box = input_box,
                     .signature = signature},
                    kernel)
      .with_metadata(placed_metadata(array.metadata(), placements, rank));
}

/// Whether two auxiliary coordinates along the same axes differ, as the times of two slices do.
bool conflict(const Variable& one, const Variable& other) {
  return one.role == Variable::Role::auxiliary &&
         std::ranges::equal(one.dimensions, other.dimensions, {}, &Variable::Dimension::axis,
                            &Variable::Dimension::axis) &&
         one.shape() == other.shape() &&
         detail::compare_coordinates(one, other) != detail::Agreement::equal;
}

/// A map of latitudes is all that places a curvilinear grid, so two such maps must agree.
void require_same_grid(const Metadata& leader, const std::set<std::string>& conflicts) {
  const auto is_placed = [&](const Variable::Dimension& dimension) {
    return leader.coordinate(dimension.axis.value_or(0)) != nullptr;
  };
  for (const std::string& name : conflicts) {
    const std::vector<Variable::Dimension>& dimensions = leader.variable(name)->dimensions;
    if (dimensions.size() < 2 || std::ranges::any_of(dimensions, is_placed)) continue;
    throw UsageError(
        fmt::format("the coordinate {} differs between the arrays; {}", name, positional_advice));
  }
}

bool runs_along_an_axis(const Variable& variable) {
  return std::ranges::any_of(variable.dimensions,
                             [](const Variable::Dimension& each) { return each.axis.has_value(); });
}

/// Adds what an input knows of the axes that it shares with the result, counted from the last.
void merge_axes(Metadata& result, const Metadata& input, std::set<std::string>& conflicts) {
  const int shift = result.rank() - input.rank();
  std::vector<bool> shared(input.rank());
  for (int axis = 0; axis < input.rank(); ++axis) {
    Axis& own = result.axes[axis + shift];
    const Axis& other = input.axes[axis];
    if (own.length == other.length && own.name.empty() && own.spacing.empty()) own = other;
    shared[axis] = own.length == other.length && own.name == other.name;
  }
  for (Variable variable : input.variables) {
    bool fits = variable.role != Variable::Role::mask;
    for (Variable::Dimension& dimension : variable.dimensions) {
      if (!dimension.axis) continue;
      fits = fits && shared[*dimension.axis];
      *dimension.axis += shift;
    }
    // The one time of a slice says less of the result than the times along its axis.
    if (fits && runs_along_an_axis(variable)) {
      std::erase_if(result.variables, [&](const Variable& each) {
        return each.name == variable.name && !runs_along_an_axis(each);
      });
    }
    const Variable* namesake = result.variable(variable.name);
    if (fits && namesake == nullptr) result.variables.push_back(variable);
    if (fits && namesake != nullptr && conflict(*namesake, variable))
      conflicts.insert(variable.name);
  }
  if (const auto* mapping = input.attributes.find("grid_mapping");
      mapping != nullptr && mapping->is_reference && !result.attributes.contains("grid_mapping")) {
    result.attributes.put("grid_mapping", *mapping);
  }
}

}  // namespace

std::vector<AnyArray> align(std::vector<AnyArray> arrays) {
  if (arrays.size() < 2) return arrays;
  std::vector<Metadata> named;
  std::vector<AnyArray*> owners;
  for (AnyArray& array : arrays) {
    if (Metadata metadata = array.metadata(); broadcasts_by_name(metadata)) {
      named.push_back(std::move(metadata));
      owners.push_back(&array);
    }
  }
  if (named.empty()) return arrays;
  // NeXus often names only some axes of a scan, and the rest then follow those.
  const auto partly_named = std::ranges::find_if(arrays, [&](const AnyArray& array) {
    return !broadcasts_by_name(array.metadata()) && covers(array.metadata(), named);
  });
  const Metadata outer = partly_named == arrays.end() ? Metadata() : partly_named->metadata();

  // The leader gathers the coordinates of the others, so that any two arrays agree.
  const Metadata& first = outer.rank() > 0 ? outer : leader_of(named);
  Metadata leader = first;
  for (std::size_t i = 0; i < named.size(); ++i) {
    if (&named[i] == &first) continue;
    std::vector<Placement> placements;
    for (int own = 0; own < named[i].rank(); ++own) {
      const std::optional<int> axis = axis_named(leader, named[i].axes[own].name);
      placements.push_back({axis, axis && is_reversed(leader, *axis, named[i], own)});
    }
    *owners[i] = placed(*owners[i], placements, leader.rank());
    std::set<std::string> conflicts;
    merge_axes(leader, owners[i]->metadata(), conflicts);
    require_same_grid(leader, conflicts);
  }
  return arrays;
}

AnyArray by_position(const AnyArray& array) {
  Metadata metadata = array.metadata();
  metadata.axes = Metadata(array.shape()).axes;
  std::erase_if(metadata.variables,
                [](const Variable& each) { return each.role != Variable::Role::mask; });
  return array.with_metadata(metadata.prune());
}

AnyArray with_broadcast_metadata(const AnyArray& result, const std::vector<AnyArray>& inputs) {
  if (std::ranges::none_of(inputs, &AnyArray::has_metadata)) return result;
  Metadata metadata = detail::broadcast_metadata(inputs[0].metadata(), result.shape());
  std::set<std::string> conflicts;
  for (std::size_t i = 1; i < inputs.size(); ++i)
    merge_axes(metadata, inputs[i].metadata(), conflicts);
  std::erase_if(metadata.variables,
                [&](const Variable& each) { return conflicts.contains(each.name); });
  return result.with_metadata(metadata.compute(Meaning::changed));
}

}  // namespace headrace
