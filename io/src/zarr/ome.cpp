#include "ome.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/error.hpp>

#include "imaging.hpp"

namespace headrace::zarr {
namespace {

namespace fs = std::filesystem;

/// From version 0.5 on, the attributes lie under `ome`.
const Json& multiscale_of(const Node& group) {
  const Json& all = field(
      group.attributes.contains("ome") ? group.attributes["ome"] : group.attributes, "multiscales");
  return all.is_array() && !all.empty() && !group.is_array ? all[0] : field({}, "");
}

/// Where the centres of an axis's elements lie.
struct Placing {
  double scale = 1;
  double translation = 0;
};

void apply(std::vector<Placing>& placings, const Json& transformations) {
  for (const Json& each : transformations) {
    const bool is_scale = field(each, "type") == "scale";
    const Json& values = field(each, is_scale ? "scale" : "translation");
    for (std::size_t axis = 0; values.size() == placings.size() && axis < values.size(); ++axis) {
      const double value = values.at(axis);
      auto& [scale, translation] = placings[axis];
      scale *= is_scale ? value : 1;
      translation = is_scale ? translation * value : translation + value;
    }
  }
}

void place_axis(Metadata& metadata, int number, const Placing& placing, const std::string& unit) {
  Axis& axis = metadata.axes[number];
  io::set_spacing(axis, placing.scale, unit);
  if (axis.spacing.empty() && placing.scale != 1) axis.spacing[""] = placing.scale;
  if (placing.translation == 0 || axis.name.empty() || metadata.variable(axis.name)) return;
  const auto read = [placing](const Box& box) {
    HostArray centres(box.shape, DType::float64);
    for (std::int64_t i = 0; i < centres.size(); ++i)
      centres.set(i, placing.translation + placing.scale * static_cast<double>(box.origin[0] + i));
    return centres;
  };
  Variable coordinate{
      axis.name, Variable::Role::coordinate, {{axis.length, number}}, DType::float64, read};
  if (!unit.empty()) coordinate.attributes.set("units", unit);
  metadata.variables.push_back(std::move(coordinate));
}

void read_axes(const Json& multiscale, const Json& level, Metadata& metadata) {
  // Before version 0.3 there were always these five.
  const Json axes = multiscale.value("axes", Json::array({"t", "c", "z", "y", "x"}));
  if (std::ssize(axes) != metadata.rank()) return;
  std::vector<Placing> placings(axes.size());
  apply(placings, field(level, "coordinateTransformations"));
  apply(placings, field(multiscale, "coordinateTransformations"));
  for (int number = 0; const Json& axis : axes) {
    metadata.axes[number].name = axis.is_string() ? axis : axis.at("name");
    const Json& unit = field(axis, "unit");
    place_axis(metadata, number, placings[number], unit.is_string() ? unit.get<std::string>() : "");
    ++number;
  }
}

/// Coordinates say most, if they are evenly spaced.
std::optional<Placing> placing_of(const Variable* coordinate) {
  if (!coordinate || !coordinate->dtype) return std::nullopt;
  const Variable centres = unpacked(centres_of(*coordinate));
  const HostArray values = centres.read(Box::whole(centres.shape()));
  const std::int64_t last = values.size() - 1;
  if (last < 0 || !std::isfinite(values.number(0))) return std::nullopt;
  const long double step = last > 0 ? (values.number(last) - values.number(0)) / last : 1;
  for (std::int64_t i = 0; i <= last; ++i) {
    constexpr long double tolerance = 1e-2L;
    if (!(std::abs(values.number(0) + i * step - values.number(i)) < tolerance * std::abs(step)))
      return std::nullopt;
  }
  // Viewers take no negative scale, so falling coordinates give only the size of a voxel.
  if (step < 0) return Placing{static_cast<double>(-step)};
  return Placing{static_cast<double>(step), static_cast<double>(values.number(0))};
}

/// @return the placing, and its unit as an axis's spacing has that.
std::pair<Placing, std::string> placing_of(const Metadata& metadata, int number) {
  const Variable* coordinate = metadata.coordinate(number);
  std::map<std::string, double> spacing = metadata.axes[number].spacing;
  Placing placing;
  std::string unit;
  if (const std::optional<Placing> own = placing_of(coordinate)) {
    Axis one;
    io::set_spacing(one, 1, coordinate->attributes.text("units").value_or(""));
    double size = 1;
    if (!one.spacing.empty()) std::tie(unit, size) = *one.spacing.begin();
    placing = {own->scale * size, own->translation * size};
    // The difference of two coordinates is less exact than a spacing that agrees with it.
    const bool agrees = std::abs(spacing[unit] - placing.scale) < 1e-6 * placing.scale;
    if (spacing[unit] > 0 && (agrees || metadata.axes[number].length == 1))
      placing.scale = spacing[unit];
  } else if (!spacing.empty()) {
    std::tie(unit, placing.scale) = *spacing.rbegin();
  }
  return {placing, unit};
}

}  // namespace

std::vector<fs::path> levels_of(const Node& group) {
  std::vector<fs::path> paths;
  with_metadata_errors([&] {
    for (const Json& level : field(multiscale_of(group), "datasets")) {
      const std::string path = level.at("path");
      if (path.starts_with('/'))
        throw IoError(fmt::format("'{}' is no path within the store", path));
      paths.push_back(path_within(path));
    }
  });
  return paths;
}

void read_image_axes(const fs::path& folder, Metadata& metadata) {
  fs::path within = folder.filename();
  for (fs::path above = folder.parent_path(); above != above.parent_path();
       above = above.parent_path()) {
    const std::optional<Node> group = read_node(above);
    if (!group) return;
    const std::vector<fs::path> levels = levels_of(*group);
    if (const auto level = std::ranges::find(levels, within); level != levels.end()) {
      const Json& multiscale = multiscale_of(*group);
      with_metadata_errors([&] {
        read_axes(multiscale, multiscale["datasets"].at(level - levels.begin()), metadata);
      });
      metadata.name.clear();
      metadata.global_attributes = {};
      // Images that xarray can open too do not mean their background to be missing.
      if (group->version == 2) metadata.attributes.erase("_FillValue");
      return;
    }
    within = above.filename() / within;
  }
}

Metadata with_image_axes(Metadata metadata) {
  const int rank = metadata.rank();
  if (rank < 2 || rank > 5)
    throw UsageError(fmt::format("an OME-Zarr image has 2 to 5 axes, not {}", rank));
  const auto count = [&](io::AxisRole role) {
    return std::ranges::count_if(metadata.axes, [&](const Axis& axis) {
      return !axis.name.empty() && io::role_of(axis) == role;
    });
  };
  for (int number = rank - 1; number >= 0; --number) {
    std::string& name = metadata.axes[number].name;
    if (!name.empty()) continue;
    const std::vector<std::string> taken = metadata.axis_names();
    const auto is_free = [&](char letter) {
      return std::ranges::count(taken, std::string(1, letter)) == 0;
    };
    constexpr std::string_view letters = "xyz";
    // As in OME-TIFF, a stack of images that have channels is a series in time.
    if (number == 0 && rank > 3 && count(io::AxisRole::channel) > 0 &&
        count(io::AxisRole::time) == 0) {
      name = "t";
    } else if (count(io::AxisRole::space) < 3) {
      name = *std::ranges::find_if(letters, is_free);
    } else {
      name = number > 0 || count(io::AxisRole::time) > 0 ? "c" : "t";
    }
  }

  std::vector<std::string> names = metadata.axis_names();
  const std::string listed = fmt::format("{}", fmt::join(names, ","));
  std::ranges::sort(names);
  if (count(io::AxisRole::time) > 1 || count(io::AxisRole::channel) > 1 ||
      count(io::AxisRole::space) < 2 || count(io::AxisRole::space) > 3 ||
      std::ranges::adjacent_find(names) != names.end()) {
    throw UsageError(
        "an OME-Zarr image has two or three axes of space, and at most one of time and one of "
        "channels, not " +
        listed);
  }
  if (std::ranges::is_sorted(metadata.axes, {}, io::role_of)) return metadata;
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int axis) { return std::pair(io::role_of(metadata.axes[axis]), axis); });
  throw UsageError(
      fmt::format("OME-Zarr wants time, then channels, then space, but the axes are {}; add: then "
                  "transpose --axes {}",
                  listed, fmt::join(order, ",")));
}

Json image_attributes(const Metadata& metadata, const std::vector<Index>& factors, int version) {
  Json axes = Json::array();
  std::vector<Placing> placings;
  for (int number = 0; const Axis& axis : metadata.axes) {
    const auto [placing, unit] = placing_of(metadata, number++);
    const io::AxisRole role = io::role_of(axis);
    constexpr std::array types{"time", "channel", "space"};
    Json& entry =
        axes.emplace_back(Json{{"name", axis.name}, {"type", types.at(static_cast<int>(role))}});
    if (role == io::AxisRole::space && unit == "um") entry["unit"] = "micrometer";
    if (role == io::AxisRole::time && unit == "s") entry["unit"] = "second";
    placings.push_back(role == io::AxisRole::channel ? Placing{} : placing);
  }

  Json levels = Json::array();
  for (const Index& factor : factors) {
    std::vector<double> scales;
    std::vector<double> translations;
    for (int axis = 0; const auto& [scale, translation] : placings) {
      // Coordinates are the centres of elements, and a block's centre is past its first element's.
      const auto joined = static_cast<double>(factor[axis++]);
      scales.push_back(scale * joined);
      translations.push_back(translation + scale * (joined - 1) / 2);
    }
    levels.push_back({{"path", std::to_string(levels.size())},
                      {"coordinateTransformations",
                       {{{"type", "scale"}, {"scale", scales}},
                        {{"type", "translation"}, {"translation", translations}}}}});
  }
  Json multiscale{{"name", metadata.name.empty() ? "image" : metadata.name},
                  {"axes", axes},
                  {"datasets", levels},
                  {"type", metadata.holds_labels() ? "nearest" : "mean"}};
  if (version == 3)
    return {{"ome", {{"version", "0.5"}, {"multiscales", Json::array({multiscale})}}}};
  multiscale["version"] = "0.4";
  return {{"multiscales", Json::array({multiscale})}};
}

}  // namespace headrace::zarr
