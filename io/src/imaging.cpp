#include "imaging.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include <headrace/toolkit/text.hpp>

namespace headrace::io {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* sizes_name = "element_size_um";
constexpr const char* tags_name = "axistags";

// These are VIGRA's flags for an axis.
constexpr int space_flag = 2;
constexpr int unknown_flag = 64;

Json tag_of(const Axis& axis) {
  const std::optional<std::string> text = axis.attributes.text(tags_name);
  return text ? Json::parse(*text)
              : Json{{"key", "?"},
                     {"typeFlags", unknown_flag},
                     {"resolution", 0},
                     {"description", ""}};
}

bool is_tagged(const Axis& axis) { return axis.attributes.find(tags_name) != nullptr; }

/// Returns the axes to which a list of sizes belongs, or none if that is ambiguous.
std::vector<int> sized_axes(const Metadata& metadata, int count) {
  std::vector<int> axes;
  const bool by_tags = count < metadata.rank() && std::ranges::any_of(metadata.axes, is_tagged);
  for (int axis = 0; axis < metadata.rank(); ++axis) {
    if (by_tags ? tag_of(metadata.axes[axis]).value("typeFlags", Json()) == space_flag
                : axis >= metadata.rank() - count) {
      axes.push_back(axis);
    }
  }
  // A short last axis may be colours, which Fiji stores after the three that have sizes.
  const bool may_be_colours =
      !by_tags && count < metadata.rank() && metadata.axes.back().length <= 4;
  if (std::ssize(axes) != count || may_be_colours) axes.clear();
  return axes;
}

void read_tags(Metadata& metadata) {
  const Json all = Json::parse(metadata.attributes.text(tags_name).value_or(""), nullptr, false);
  const Json tags = all.is_object() ? all.value("axes", Json()) : Json();
  if (!tags.is_array() || std::ssize(tags) != metadata.rank() ||
      !std::ranges::all_of(tags, [](const Json& tag) { return tag.is_object(); })) {
    return;
  }
  for (int i = 0; Axis& axis : metadata.axes) {
    const Json& tag = tags[i++];
    axis.attributes.set(tags_name, tag.dump());
    if (const Json key = tag.value("key", Json());
        key.is_string() && key != "?" && axis.name.empty())
      axis.name = key;
    if (const Json resolution = tag.value("resolution", Json());
        resolution.is_number() && resolution != 0)
      axis.spacing[""] = resolution;
  }
  metadata.attributes.erase(tags_name);
}

void read_sizes(Metadata& metadata) {
  const std::vector<long double> sizes = metadata.attributes.numbers(sizes_name);
  const std::vector<int> axes = sized_axes(metadata, static_cast<int>(sizes.size()));
  for (std::size_t i = 0; i < axes.size(); ++i)
    metadata.axes[axes[i]].spacing["um"] = static_cast<double>(sizes[i]);
  if (!axes.empty()) metadata.attributes.erase(sizes_name);
}

}  // namespace

void set_spacing(Axis& axis, double distance, std::string_view unit) {
  struct Unit {
    std::string_view spellings;
    const char* base;
    long double size;
  };
  // ImageJ spells letters outside ASCII as escapes.
  static constexpr Unit units[]{
      {" um µm μm \\u00b5m micron microns micrometer micrometre ", "um", 1},
      {" nm nanometer nanometre ", "um", 1e-3L},
      {" Å \\u00c5 angstrom ", "um", 1e-4L},
      {" pm picometer ", "um", 1e-6L},
      {" mm millimeter millimetre ", "um", 1e3L},
      {" cm centimeter centimetre ", "um", 1e4L},
      {" m meter metre ", "um", 1e6L},
      {" km kilometer kilometre ", "um", 1e9L},
      {" s sec second seconds ", "s", 1},
      {" ms msec millisecond ", "s", 1e-3L},
      {" us µs microsecond ", "s", 1e-6L},
      {" min minute ", "s", 60},
      {" h hr hour ", "s", 3600}};
  const std::string word = ' ' + toolkit::lower_case(unit) + ' ';
  for (const auto& [spellings, base, size] : units) {
    if (distance > 0 && std::isfinite(distance) && spellings.find(word) != std::string_view::npos)
      axis.spacing[base] = static_cast<double>(distance * size);
  }
}

AxisRole role_of(const Axis& axis) {
  const std::string name = toolkit::lower_case(axis.name);
  if (name == "t" || name == "time" || name == "valid_time") return AxisRole::time;
  const bool is_channel =
      name == "c" || name == "s" || name.starts_with("channel") || name == "band";
  return is_channel ? AxisRole::channel : AxisRole::space;
}

void read_imaging_attributes(Metadata& metadata) {
  read_tags(metadata);
  read_sizes(metadata);
}

void write_imaging_attributes(Metadata& metadata) {
  Json tags = Json::array();
  std::vector<int> axes;
  std::vector<long double> sizes;
  for (int i = 0; i < metadata.rank(); ++i) {
    const Axis& axis = metadata.axes[i];
    Json& tag = tags.emplace_back(tag_of(axis));
    const auto resolution = axis.spacing.find("");
    tag["resolution"] = resolution == axis.spacing.end() ? Json(0) : Json(resolution->second);
    if (const auto size = axis.spacing.find("um"); size != axis.spacing.end()) {
      axes.push_back(i);
      sizes.push_back(size->second);
    }
  }
  Attributes& attributes = metadata.attributes;
  if (std::ranges::any_of(metadata.axes, is_tagged) && !attributes.contains(tags_name))
    attributes.set(tags_name, Json{{"axes", tags}}.dump(2));
  // A reader must find the same axes for the sizes, or they would mislead it.
  if (!axes.empty() && axes == sized_axes(metadata, static_cast<int>(axes.size())) &&
      !attributes.contains(sizes_name)) {
    attributes.set(sizes_name, HostArray(sizes, DType::float64));
  }
}

}  // namespace headrace::io
