#include "attribute_rules.hpp"

#include <algorithm>

namespace headrace::detail {
namespace {

constexpr std::string_view source_prefix = "source_";

/// Returns the last level of meaning at which an attribute holds, if Headrace understands it.
std::optional<Meaning> holds_up_to(const std::string& name, const Attributes::Value& value) {
  using enum Meaning;
  static const std::map<std::string_view, Meaning> known{
      {"MATLAB_class", identical},
      {"_ChunkSizes", identical},
      {"_FillValue", identical},
      {"_Unsigned", identical},
      {"actual_range", identical},
      {"add_offset", identical},
      {"missing_value", identical},
      {"pixel_mask", identical},
      {"scale_factor", identical},
      {"valid_max", identical},
      {"valid_min", identical},
      {"valid_range", identical},
      {"flag_masks", converted},
      {"flag_meanings", converted},
      {"flag_values", converted},
      {"headrace_values", converted},
      {"_CoordinateAxisType", same_quantity},
      {"axis", same_quantity},
      {"calendar", same_quantity},
      {"description", same_quantity},
      {"long_name", same_quantity},
      {"positive", same_quantity},
      {"standard_name", same_quantity},
      {"units_metadata", same_quantity},
      {"cell_methods", same_units},
      {"units", same_units},
      {"CLASS", changed},
      {"_Encoding", changed},
      {"history", changed},
      {"institution", changed},
      {"interpretation", changed},
      {"references", changed},
      {"source", changed},
  };
  if (const auto found = known.find(name); found != known.end()) return found->second;
  // xarray notes there that integers are durations or bool.
  if (name == "dtype" && !value.array.dtype() && value.array.size() == 1)
    return value.array.text(0).starts_with("timedelta") ? same_units : identical;
  if (value.is_reference || name.starts_with(source_prefix)) return changed;
  return std::nullopt;
}

template <class Predicate>
std::vector<std::string> names_where(const Attributes& attributes, const Predicate& is_wanted) {
  std::vector<std::string> names;
  for (const auto& [name, value] : attributes) {
    if (is_wanted(name, holds_up_to(name, value))) names.push_back(name);
  }
  return names;
}

void drop_all_before(Attributes& attributes, Meaning meaning) {
  const auto is_outdated = [&](const std::string& /*name*/, std::optional<Meaning> limit) {
    return limit && *limit < meaning;
  };
  for (const std::string& name : names_where(attributes, is_outdated)) attributes.erase(name);
}

void mark_unknown(Attributes& attributes, std::string_view but = {}) {
  const auto is_unknown = [&](const std::string& name, std::optional<Meaning> limit) {
    return !limit && name != but;
  };
  for (const std::string& name : names_where(attributes, is_unknown))
    mark_as_of_source(attributes, name);
}

}  // namespace

void forget_packing(Attributes& attributes) { drop_all_before(attributes, Meaning::converted); }

void follow_values(Attributes& attributes, Meaning meaning) {
  if (meaning == Meaning::identical) return;
  // Values that were never scaled are not in the units that the attributes give.
  if (attributes.contains("scale_factor") || attributes.contains("add_offset"))
    meaning = Meaning::changed;
  // A sum or a deviation of dates is no date.
  if (meaning == Meaning::same_units &&
      attributes.text("units").value_or("").find(" since ") != std::string::npos) {
    meaning = Meaning::changed;
  }
  drop_all_before(attributes, meaning);
  if (meaning > Meaning::same_quantity) mark_unknown(attributes);
}

void follow_elements(Attributes& attributes) {
  attributes.erase("actual_range");
  attributes.erase("_ChunkSizes");
  // CF's comment is about the values, so it needs the prefix only once those change.
  mark_unknown(attributes, "comment");
}

void follow_axes(Attributes& attributes) {
  follow_elements(attributes);
  // These tell viewers which axes form an image.
  attributes.erase("CLASS");
  attributes.erase("interpretation");
}

void mark_as_of_source(Attributes& attributes, const std::string& name) {
  const Attributes::Value* value = attributes.find(name);
  if (!value) return;
  attributes.put(std::string(source_prefix) + name, *value);
  attributes.erase(name);
}

}  // namespace headrace::detail
