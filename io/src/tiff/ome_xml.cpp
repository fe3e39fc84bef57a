#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <pugixml.hpp>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "imaging.hpp"
#include "series.hpp"

namespace headrace::tiff {
namespace {

/// Returns the children of one name, whatever prefix their namespace has.
std::vector<pugi::xml_node> children_named(const pugi::xml_node& node, std::string_view name) {
  std::vector<pugi::xml_node> children;
  for (const pugi::xml_node& child : node.children()) {
    const std::string_view own = child.name();
    if (own.substr(own.find(':') + 1) == name) children.push_back(child);
  }
  return children;
}

pugi::xml_node child_named(const pugi::xml_node& node, std::string_view name) {
  const std::vector<pugi::xml_node> children = children_named(node, name);
  return children.empty() ? pugi::xml_node() : children[0];
}

std::int64_t count_in(const pugi::xml_node& node, const std::string& name, std::int64_t absent) {
  const pugi::xml_attribute attribute = node.attribute(name.c_str());
  if (attribute.empty()) return absent;
  const std::int64_t count = toolkit::to_integer(toolkit::trim(attribute.value())).value_or(-1);
  if (std::in_range<std::uint32_t>(count)) return count;
  throw IoError(fmt::format("its OME-XML has '{}' for {}", attribute.value(), name));
}

Axis axis_in(const pugi::xml_node& pixels, char letter) {
  const std::string upper(1, letter);
  Axis axis{count_in(pixels, "Size" + upper, 1), toolkit::lower_case(upper)};
  const std::string distance = letter == 'T' ? "TimeIncrement" : "PhysicalSize" + upper;
  io::set_spacing(
      axis, pixels.attribute(distance.c_str()).as_double(),
      pixels.attribute((distance + "Unit").c_str()).as_string(letter == 'T' ? "s" : "um"));
  return axis;
}

/// Returns the name of the file that holds some planes, or nothing for the one that describes them.
std::string file_of(const pugi::xml_node& data, const pugi::xml_node& root,
                    const std::string& own_name) {
  const pugi::xml_node identifier = child_named(data, "UUID");
  std::string name = identifier.attribute("FileName").value();
  const std::string_view own = root.attribute("UUID").value();
  if (name == own_name || (!own.empty() && own == identifier.child_value())) return {};
  return name;
}

void add_places(Description& description, const pugi::xml_node& root, const pugi::xml_node& pixels,
                const Shape& counts, const std::string& own_name) {
  const std::vector<pugi::xml_node> entries = children_named(pixels, "TiffData");
  std::set<std::string> files;
  for (const pugi::xml_node& data : entries) files.insert(file_of(data, root, own_name));

  auto& places = description.places;
  places.assign(entries.empty() ? 0 : counts.product(), {"", -1});
  std::int64_t planes_left = 2 * counts.product();
  for (const pugi::xml_node& data : entries) {
    // A single file that has been renamed still calls itself by its old name.
    const std::string file = files.size() == 1 ? "" : file_of(data, root, own_name);
    if (file.find('/') != std::string::npos || file == "..")
      throw IoError(fmt::format("its OME-XML names {}, which is outside its folder", file));
    Index position;
    for (const Axis& axis : description.leading) {
      position.push_back(count_in(data, fmt::format("First{:c}", std::toupper(axis.name[0])), 0));
    }
    if (!Box::whole(counts).contains({position, Shape::filled(counts.rank(), 1)})) continue;
    const std::int64_t first = Box::whole(counts).offset_of(position);
    const std::int64_t by_default = data.attribute("IFD").empty() ? counts.product() : 1;
    const std::int64_t count =
        std::min(count_in(data, "PlaneCount", count_in(data, "NumPlanes", by_default)),
                 counts.product() - first);
    if (planes_left -= count; planes_left < 0)
      throw IoError("its OME-XML places planes many times over");
    for (std::int64_t i = 0, page = count_in(data, "IFD", 0); i < count; ++i)
      places[first + i] = {file, page + i};
  }
  const auto missing =
      std::ranges::count(places, -1, &std::pair<std::string, std::int64_t>::second);
  if (missing == 0) return;
  throw IoError(
      fmt::format("its OME-XML has no page for {} of its {} planes", missing, places.size()));
}

}  // namespace

std::optional<Description> describe_ome(const Pages& pages, const std::string& own_name) {
  if (!toolkit::trim(pages.description).ends_with("OME>")) return std::nullopt;
  pugi::xml_document document;
  if (const pugi::xml_parse_result result = document.load_string(pages.description.c_str());
      !result)
    throw IoError(fmt::format("its OME-XML is malformed: {}", result.description()));
  const pugi::xml_node root = child_named(document, "OME");
  const pugi::xml_node pixels = child_named(child_named(root, "Image"), "Pixels");
  const PageFormat& format = pages.all[0].format;
  Description description{.leading = {}, .y = axis_in(pixels, 'Y'), .x = axis_in(pixels, 'X')};
  if (pixels.empty()) return std::nullopt;

  const std::string_view order = pixels.attribute("DimensionOrder").value();
  if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYZCT")))
    throw IoError(fmt::format("its OME-XML has '{}' for DimensionOrder", order));
  Shape counts;
  for (const char letter : {order[4], order[3], order[2]}) {
    Axis& axis = description.leading.emplace_back(axis_in(pixels, letter));
    // The samples of a pixel count as channels, but share a page.
    if (letter == 'C') axis.length = std::max<std::int64_t>(axis.length / format.samples, 1);
    counts.push_back(axis.length);
    if (counts.product() > 0 && counts.product() <= max_pages) continue;
    throw IoError(
        fmt::format("its OME-XML has no planes, or more than the limit of {}", max_pages));
  }
  add_places(description, root, pixels, counts, own_name);
  return description;
}

}  // namespace headrace::tiff
