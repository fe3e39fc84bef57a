#include "label_writer.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/detail/coordinates.hpp>
#include <headrace/detail/host_memory.hpp>
#include <headrace/detail/references.hpp>

#include "atomic_folder.hpp"
#include "zarr/labels.hpp"

namespace headrace::zarr {
namespace {

namespace fs = std::filesystem;

/// A slash would make a group, and Zarr keeps some names for itself.
std::string plain_name(std::string name) {
  std::ranges::replace_if(name, [](char letter) { return letter == '/' || letter == '\0'; }, '_');
  return is_plain_name(name) && !name.starts_with("__") ? name.substr(0, 200)
                                                        : "x" + name.substr(0, 200);
}

/// The names that an array's dimensions and variables get in a group.
class Namer {
 public:
  Namer(const std::optional<fs::path>& existing, const std::string& array)
      : existing_(existing), used_{array} {
    if (!existing) return;
    for (const std::string& name : entries_of(*existing)) {
      if (name == array) continue;
      entries_.insert(name);
      const std::optional<Node> node = read_node(*existing / name);
      if (!node || !node->is_array) continue;
      const Json& shape = field(node->document, "shape");
      for (int axis = 0; const std::string& dimension : dimensions_of(*node))
        lengths_[dimension] = shape.at(axis++);
    }
  }

  /// A dimension that other arrays have must have their length and their coordinate, or lack one
  /// too.
  std::string dimension(const std::string& wanted, std::int64_t length,
                        const Variable* coordinate) {
    return first_that(wanted, [&](const std::string& name) {
      if (!lengths_.contains(name)) return !entries_.contains(name);
      if (lengths_[name] != length) return false;
      return coordinate ? holds(name, *coordinate, {name}) : !entries_.contains(name);
    });
  }

  std::string variable(const Variable& wanted, const std::vector<std::string>& dimensions) {
    return first_that(wanted.name, [&](const std::string& name) {
      return entries_.contains(name) ? holds(name, wanted, dimensions) : !lengths_.contains(name);
    });
  }

  [[nodiscard]] bool exists(const std::string& name) const { return entries_.contains(name); }

 private:
  template <class Suits>
  std::string first_that(const std::string& wanted, const Suits& suits) {
    std::string name = plain_name(wanted);
    for (int number = 1; used_.contains(name) || !suits(name); ++number)
      name = fmt::format("{}_{}", plain_name(wanted), number);
    used_.insert(name);
    return name;
  }

  [[nodiscard]] bool holds(const std::string& name, const Variable& variable,
                           const std::vector<std::string>& dimensions) const {
    const std::optional<Sibling> there = existing_ ? read_sibling(*existing_, name) : std::nullopt;
    return there && dimensions_of(there->node) == dimensions &&
           there->variable.shape() == variable.shape() &&
           detail::compare_coordinates(there->variable, variable) == detail::Agreement::equal;
  }

  std::optional<fs::path> existing_;
  std::set<std::string> used_;
  std::set<std::string> entries_;
  std::map<std::string, Json> lengths_;
};

/// Strings go in one storage chunk, each after its length.
Node write_texts(const fs::path& folder, const Variable& variable, int version) {
  ArrayFormat format{.version = version,
                     .shape = variable.shape(),
                     .text = ArrayFormat::Text::varying,
                     .has_key_prefix = version == 3,
                     .separator = version == 3 ? '/' : '.'};
  for (const std::int64_t extent : format.shape)
    format.chunks.storage_chunk.push_back(std::max<std::int64_t>(extent, 1));
  const HostArray texts = variable.read(Box::whole(format.shape));
  std::string bytes;
  const auto add_length = [&](std::uint32_t length) {
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length);
  };
  add_length(texts.size());
  for (std::int64_t i = 0; i < texts.size(); ++i) {
    // Readers refuse all of the strings if one is not UTF-8.
    const std::string text =
        Json::parse(Json(texts.text(i)).dump(-1, ' ', false, Json::error_handler_t::replace));
    add_length(text.size());
    bytes += text;
  }
  if (texts.size() > 0) {
    const detail::Descriptor file =
        io::open_to_write(folder / format.key_of(Index::filled(format.shape.rank(), 0)));
    file.write(0, std::as_bytes(std::span(bytes)));
    io::require_written(file);
  }
  return array_node(format, Json::array());
}

Node write_numbers(const fs::path& folder, const Variable& variable, DType dtype,
                   const Storage& storage) {
  const std::vector<Box> blocks = blocks_of(variable.shape());
  const Shape unit = blocks.empty() ? Shape::filled(variable.shape().rank(), 1) : blocks[0].shape;
  ArrayWriter writer(folder, {variable.shape(), dtype}, unit,
                     {storage.version, storage.compression});
  const std::int64_t scratch_bytes = codecs::Pipeline::scratch_bytes(size_of(unit, dtype));
  const detail::Allocation pages = detail::allocate_pages(scratch_bytes);
  for (const Box& box : blocks) {
    const HostArray values = variable.read(box);
    writer.chunks().write({values.bytes().data(), dtype, box},
                          std::span(pages.get(), scratch_bytes));
  }
  writer.close();
  return writer.node();
}

/// Returns a name for each dimension of a variable. Those of its own are named as they first occur.
std::vector<std::string> dimensions_for(
    const Variable& variable, const std::vector<std::string>& axes, Namer& namer,
    std::map<std::pair<std::string, std::int64_t>, std::string>& own) {
  std::vector<std::string> names;
  for (const auto& [length, axis, name] : variable.dimensions) {
    std::string& known = own[{name, length}];
    if (!axis && known.empty())
      known = namer.dimension(name.empty() ? "bnds" : name, length, nullptr);
    names.push_back(axis ? axes[*axis] : known);
  }
  return names;
}

/// @param names gets the name in the group of each coordinate that is its axis's own.
std::vector<std::string> name_axes(const Metadata& metadata, Namer& namer,
                                   std::map<std::string, std::string>& names) {
  std::vector<std::string> axes;
  for (int number = 0; number < metadata.rank(); ++number) {
    const Variable* coordinate = metadata.coordinate(number);
    std::string wanted = metadata.axes[number].name;
    if (wanted.empty()) wanted = coordinate ? coordinate->name : fmt::format("dim_{}", number);
    if (coordinate && (coordinate->name != wanted || names.contains(wanted))) coordinate = nullptr;
    axes.push_back(namer.dimension(wanted, metadata.axes[number].length, coordinate));
    if (coordinate) names[wanted] = axes.back();
  }
  return axes;
}

}  // namespace

void label_array(Node& array, const Attributes& attributes, DType dtype,
                 const std::vector<std::string>& dimensions) {
  array.attributes = to_json(attributes);
  if (dimensions.empty() || !std::ranges::all_of(dimensions, &std::string::empty)) {
    Json names = Json::array();
    for (const std::string& name : dimensions) {
      const Json absent = array.version == 3 ? Json() : Json(fmt::format("dim_{}", names.size()));
      names.push_back(name.empty() ? absent : Json(name));
    }
    (array.version == 3 ? array.document["dimension_names"]
                        : array.attributes[dimensions_attribute]) = names;
  }

  const std::vector<long double> numbers = attributes.numbers("_FillValue");
  if (numbers.size() != 1 || !is_number(dtype) || dtype == DType::boolean) {
    array.attributes.erase("_FillValue");
    return;
  }
  const HostArray fill(numbers, dtype);
  // No element can equal a value that its type does not hold.
  if (dtype < DType::float16 && fill.number(0) != numbers[0]) {
    array.attributes.erase("_FillValue");
    return;
  }
  array.document["fill_value"] = fill_to_json(fill);
  array.attributes["_FillValue"] =
      array.version == 3 ? fill_to_attribute(fill) : fill_to_json(fill);
  if (array.attributes.contains(dimensions_attribute)) array.attributes.erase("_FillValue");
}

void write_labels(Node& array, const std::string& name, Metadata metadata, DType dtype,
                  const fs::path& group, const std::optional<fs::path>& existing,
                  const Storage& storage) {
  std::ranges::transform(metadata.variables, metadata.variables.begin(), centres_of);
  Namer namer(existing, name);
  std::map<std::string, std::string> names;
  const std::vector<std::string> axes = name_axes(metadata, namer, names);

  std::map<std::pair<std::string, std::int64_t>, std::string> own_dimensions;
  std::vector<std::string> auxiliaries;
  for (const Variable& variable : metadata.variables) {
    if (names.contains(variable.name)) continue;
    names[variable.name] =
        namer.variable(variable, dimensions_for(variable, axes, namer, own_dimensions));
    if (variable.role <= Variable::Role::auxiliary) auxiliaries.push_back(names[variable.name]);
  }

  const auto renamed = [&](Attributes attributes) {
    detail::rename_references(
        attributes, [&](const std::string& /*attribute*/, const std::string& old) {
          return names.contains(old) ? std::optional(names[old]) : std::nullopt;
        });
    return attributes;
  };
  std::set<std::string> written;
  for (const Variable& variable : metadata.variables) {
    const std::string& own = names[variable.name];
    if (namer.exists(own) || !written.insert(own).second) continue;
    Node node = variable.dtype ? write_numbers(group / own, variable, *variable.dtype, storage)
                               : write_texts(group / own, variable, storage.version);
    label_array(node, renamed(variable.attributes), variable.dtype.value_or(DType::boolean),
                dimensions_for(variable, axes, namer, own_dimensions));
    write_node(group / own, node);
  }

  Attributes attributes = renamed(metadata.attributes);
  if (!auxiliaries.empty())
    attributes.set("coordinates", fmt::format("{}", fmt::join(auxiliaries, " ")));
  label_array(array, attributes, dtype, axes);
}

}  // namespace headrace::zarr
