#include "info.hpp"

#include <algorithm>
#include <array>
#include <iostream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/error.hpp>
#include <headrace/location.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/units.hpp>

#include "json_values.hpp"
#include "origin.hpp"
#include "text.hpp"

namespace headrace::cli {
namespace {

using Row = std::array<std::string, 8>;

/// These say how stored values are to be understood.
constexpr std::array coding_attributes{"units",      "scale_factor",  "add_offset",  "_Unsigned",
                                       "_FillValue", "missing_value", "valid_range", "valid_min",
                                       "valid_max",  "pixel_mask"};

std::string read_path(const DatasetInfo& dataset) { return dataset.direct ? "direct" : "H5Dread"; }

std::string tuple(const std::vector<std::int64_t>& extents) {
  return fmt::format("({})", fmt::join(extents, ", "));
}

std::string listed(const HostArray& values) {
  constexpr std::int64_t most = 20;
  std::vector<std::string> texts;
  for (std::int64_t i = 0; i < std::min(values.size(), most); ++i)
    texts.push_back(values.spelled(i));
  if (values.size() > most) texts.push_back(fmt::format("... ({} in all)", values.size()));
  return fmt::format("{}", fmt::join(texts, ", "));
}

/// The first and the last coordinate of an axis, for people and as numbers.
struct Ends {
  std::string text;
  Json first;
  Json last;
};

std::optional<Ends> ends_of(const Variable* coordinate) try {
  if (coordinate == nullptr || coordinate->shape()[0] == 0) return std::nullopt;
  const Box first{{0}, {1}};
  const Box last{{coordinate->shape()[0] - 1}, {1}};
  const Variable numbers = unpacked(*coordinate);
  const std::string from = spelled(*coordinate, first)[0];
  const std::string units = coordinate->attributes.text("units").value_or("");
  const bool shows_units = !units.empty() && from == numbers.read(first).spelled(0);
  return Ends{fmt::format("{} to {}{}", from, spelled(*coordinate, last)[0],
                          shows_units ? " " + units : ""),
              as_json(numbers.read(first))[0], as_json(numbers.read(last))[0]};
} catch (const IoError& error) {
  return Ends{error.what(), {}, {}};
}

Json attribute_as_json(const Attributes& attributes, const std::string& name) {
  const Attributes::Value* value = attributes.find(name);
  if (!value) return {};
  const Json json = as_json(value->array);
  return json.is_array() && json.size() == 1 ? json[0] : json;
}

Json axes_as_json(const Metadata& metadata) {
  Json axes = Json::array();
  for (int number = 0; const Axis& axis : metadata.axes) {
    const Variable* coordinate = metadata.coordinate(number++);
    const std::optional<Ends> ends = ends_of(coordinate);
    axes.push_back(
        {{"name", axis.name.empty() ? Json() : Json(axis.name)},
         {"length", axis.length},
         {"unlimited", axis.unlimited},
         {"spacing", axis.spacing},
         {"first", ends ? ends->first : Json()},
         {"last", ends ? ends->last : Json()},
         {"units", coordinate ? attribute_as_json(coordinate->attributes, "units") : Json()}});
  }
  return axes;
}

Json dataset_as_json(const DatasetInfo& dataset) {
  const bool readable = dataset.problem.empty();
  const auto attribute = [&](const char* name) {
    return attribute_as_json(dataset.metadata.attributes, name);
  };
  const Json fill = attribute("_FillValue");
  Json json{{"name", dataset.name},
            {"shape", dataset.shape},
            {"dtype", dataset.type},
            {"layout", dataset.layout},
            {"chunks", dataset.storage_chunk.empty() ? Json() : Json(dataset.storage_chunk)},
            {"filters", dataset.filters},
            {"bytes", dataset.bytes ? Json(*dataset.bytes) : Json()},
            {"stored_bytes", dataset.stored_bytes},
            {"read_path", readable ? Json(read_path(dataset)) : Json()},
            {"problem", readable ? Json() : Json(dataset.problem)},
            {"written_share", dataset.written_share ? Json(*dataset.written_share) : Json()},
            {"axes", axes_as_json(dataset.metadata)},
            {"units", attribute("units")},
            {"scale_factor", attribute("scale_factor")},
            {"add_offset", attribute("add_offset")},
            {"fill_value", fill.is_null() ? attribute("missing_value") : fill}};
  if (!dataset.members.empty()) json["members"] = dataset.members;
  for (const auto& [name, value] : dataset.attributes)
    json["attributes"][name] = attribute_as_json(dataset.attributes, name);
  return json;
}

Row as_row(const DatasetInfo& dataset) {
  Row row{dataset.name,
          tuple(dataset.shape),
          dataset.type,
          dataset.storage_chunk.empty() ? dataset.layout
                                        : dataset.layout + " " + tuple(dataset.storage_chunk),
          dataset.filters.empty() ? "-" : fmt::format("{}", fmt::join(dataset.filters, ", ")),
          dataset.bytes ? format_bytes(*dataset.bytes) : "-",
          dataset.layout == "series" ? "-" : format_bytes(dataset.stored_bytes),
          dataset.problem.empty() ? read_path(dataset) : "none: " + dataset.problem};
  for (std::string& cell : row) cell = printable(cell);
  return row;
}

std::vector<std::string> lines_about_axes(const Metadata& metadata) {
  std::vector<std::string> lines;
  for (int number = 0; number < metadata.rank(); ++number) {
    const Axis& axis = metadata.axes[number];
    const std::optional<Ends> ends = ends_of(metadata.coordinate(number));
    std::string spacing;
    for (const auto& [unit, distance] : axis.spacing)
      spacing += fmt::format("{}every {:g}{}{}", axis.name.empty() && !ends ? "" : ", ", distance,
                             unit.empty() ? "" : " ", unit);
    if (axis.name.empty() && !ends && spacing.empty()) continue;
    lines.push_back(fmt::format("axis {}: {}{}{}{}", number, axis.name,
                                axis.unlimited ? " (unlimited)" : "", ends ? ", " + ends->text : "",
                                spacing));
  }
  return lines;
}

/// Returns the lines that stand below a dataset's row.
std::vector<std::string> details_of(const DatasetInfo& dataset) {
  const Metadata& metadata = dataset.metadata;
  std::vector<std::string> lines = lines_about_axes(metadata);
  if (!dataset.members.empty())
    lines.push_back(fmt::format("members: {}", fmt::join(dataset.members, ", ")));
  std::vector<std::string> coding;
  for (const char* name : coding_attributes) {
    const Attributes::Value* value = metadata.attributes.find(name);
    if (value != nullptr && !dataset.attributes.contains(name))
      coding.push_back(fmt::format("{} {}", name, listed(value->array)));
  }
  if (!coding.empty()) lines.push_back(fmt::format("{}", fmt::join(coding, "; ")));
  if (const double share = dataset.written_share.value_or(1); share < 1) {
    lines.push_back(share == 0 ? "it was never written"
                               : fmt::format("{:.3g}% of its storage chunks were written",
                                             std::min(100 * share, 99.9)));
  }
  for (const auto& [name, value] : dataset.attributes)
    lines.push_back(fmt::format("@{} = {}", name, listed(value.array)));
  return lines;
}

DatasetInfo describe_source(const Source& source, bool is_series) {
  const Layout layout = source.layout();
  DatasetInfo info;
  info.name = source.name();
  info.shape.assign(source.shape().begin(), source.shape().end());
  info.type = to_string(source.dtype());
  info.layout = is_series ? "series" : "contiguous";
  info.stored_bytes = is_series ? 0 : size_of(source.shape(), source.dtype());
  info.storage_chunk.assign(layout.storage_chunk.begin(), layout.storage_chunk.end());
  info.bytes = size_of(source.shape(), source.dtype());
  info.direct = !layout.serial;
  info.metadata = source.metadata();
  return info;
}

std::string order_of(std::vector<std::string> parts) {
  const std::size_t count = parts.size();
  if (count > 6) parts.insert(parts.erase(parts.begin() + 3, parts.end() - 2), "...");
  return fmt::format("parts ({}): {}", count, fmt::join(parts, ", "));
}

void print_table(const std::vector<DatasetInfo>& datasets) {
  std::vector<Row> rows{
      {"dataset", "shape", "dtype", "layout", "filters", "size", "stored", "read path"}};
  std::ranges::transform(datasets, std::back_inserter(rows), as_row);
  std::array<std::size_t, std::tuple_size_v<Row> - 1> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (std::size_t number = 0; number < rows.size(); ++number) {
    for (std::size_t i = 0; i < widths.size(); ++i)
      std::cout << fmt::format("{:<{}}  ", rows[number][i], widths[i]);
    std::cout << rows[number].back() << '\n';
    if (number == 0) continue;
    for (const std::string& line : details_of(datasets[number - 1]))
      std::cout << "    " << printable(line) << '\n';
  }
}

}  // namespace

void print_info(const Request& request) {
  const auto [file, dataset] = parse_location(request.locations[0]);
  std::vector<std::string> parts;
  std::vector<DatasetInfo> datasets;
  std::vector<BrokenLink> links;
  std::error_code unseen;
  if (request.locations.size() > 1 || request.stack || request.raw ||
      toolkit::has_wildcards(dataset) ||
      (toolkit::has_wildcards(file) && !std::filesystem::exists(file, unseen))) {
    const std::shared_ptr<const Source> source = open_locations(request);
    parts = parts_of(*source);
    datasets = {describe_source(*source, !parts.empty())};
  } else if (dataset.empty()) {
    datasets = list_datasets(file);
    links = list_broken_links(file);
  } else {
    datasets = {describe_dataset(file, dataset)};
  }
  if (!request.json) {
    print_table(datasets);
    if (!parts.empty()) std::cout << "    " << printable(order_of(parts)) << '\n';
    for (const auto& [name, target] : links)
      std::cout << printable(fmt::format("{} is a link to {}, which leads nowhere", name, target))
                << '\n';
    return;
  }
  Json all{{"file", file}, {"datasets", Json::array()}, {"broken_links", Json::array()}};
  for (const DatasetInfo& each : datasets) all["datasets"].push_back(dataset_as_json(each));
  if (!parts.empty()) all["datasets"][0]["parts"] = parts;
  for (const auto& [name, target] : links)
    all["broken_links"].push_back({{"name", name}, {"target", target}});
  std::cout << as_text(all) << '\n';
}

}  // namespace headrace::cli
