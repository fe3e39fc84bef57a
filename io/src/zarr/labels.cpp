#include "labels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>

#include <headrace/detail/references.hpp>
#include <headrace/error.hpp>

#include "chunk_reader.hpp"
#include "imaging.hpp"

namespace headrace::zarr {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view base64_letters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// xarray spells a float's `_FillValue` as the eight bytes of a double, in eleven letters and `=`.
std::optional<double> double_in_base64(const std::string& text) {
  if (text.size() != 12 || text.find_first_not_of(base64_letters) != 11) return std::nullopt;
  std::uint64_t bits = 0;
  for (int i = 0; i < 10; ++i) bits = bits << 6 | base64_letters.find(text[i]);
  return std::bit_cast<double>(__builtin_bswap64(bits << 4 | base64_letters.find(text[10]) >> 2));
}

std::string base64_of(double number) {
  std::string text;
  for (std::uint64_t bits = __builtin_bswap64(std::bit_cast<std::uint64_t>(number));
       text.size() < 11; bits <<= 6)
    text += base64_letters[bits >> 58];
  return text + '=';
}

bool is_text(const Json& value) {
  return value.is_string() && !value.get_ref<const std::string&>().starts_with(bare_word_mark);
}

std::optional<HostArray> elements_in(const Json& value) {
  if (is_text(value)) return HostArray(value.get<std::string>());
  const Json list = value.is_array() ? value : Json::array({value});
  if (std::ranges::all_of(list, is_text)) return HostArray(list.get<std::vector<std::string>>());
  if (!std::ranges::all_of(list, [](const Json& each) { return number_in(each).has_value(); }))
    return std::nullopt;

  const auto all = [&](bool (Json::*is)() const noexcept) {
    return std::ranges::all_of(list, std::mem_fn(is));
  };
  DType dtype = all(&Json::is_number_integer) ? DType::int64 : DType::float64;
  if (all(&Json::is_boolean)) dtype = DType::boolean;
  if (dtype == DType::int64 &&
      std::ranges::any_of(list, [](const Json& each) { return number_in(each) >= 0x1p63L; }))
    dtype = all(&Json::is_number_unsigned) ? DType::uint64 : DType::float64;
  HostArray numbers(value.is_array() ? Shape{std::ssize(list)} : Shape{}, dtype);
  for (std::int64_t i = 0; const Json& each : list) numbers.set(i++, number_in(each).value_or(0));
  return numbers;
}

Json element_to_json(const HostArray& array, std::int64_t i) {
  const std::optional<DType> dtype = array.dtype();
  if (!dtype) return array.text(i);
  const long double number = array.number(i);
  if (dtype == DType::boolean) return number != 0;
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  if (*dtype >= DType::float16) return static_cast<double>(number);
  return number < 0 ? Json(static_cast<std::int64_t>(number))
                    : Json(static_cast<std::uint64_t>(number));
}

/// In version 2, xarray takes the fill value of its own arrays for the missing value. In version 3
/// only the attribute says so.
Attributes attributes_of(const Node& array, const ArrayFormat& format) {
  Attributes attributes = attributes_in(array.attributes);
  for (const char* name : {dimensions_attribute, "headrace_command", "headrace_version"})
    attributes.erase(name);
  if (format.text != ArrayFormat::Text::none || !is_number(format.dtype) ||
      format.dtype == DType::boolean) {
    attributes.erase("_FillValue");
    return attributes;
  }
  std::vector<long double> fill = attributes.numbers("_FillValue");
  if (const auto number = double_in_base64(attributes.text("_FillValue").value_or("")))
    fill = {*number};
  if (array.version == 2 && format.fill && array.attributes.contains(dimensions_attribute))
    fill = {format.fill->number(0)};
  if (fill.size() != 1) return attributes;
  const HostArray typed(fill, format.dtype);
  const bool is_held = format.dtype >= DType::float16 || typed.number(0) == fill[0];
  attributes.set("_FillValue", is_held ? typed : HostArray(fill, DType::float64));
  return attributes;
}

/// xarray makes up such names for axes that have none, and so does `zarr_sink`.
bool is_made_up(const std::string& name) {
  return name.size() > 4 && name.starts_with("dim_") &&
         name.find_first_not_of("0123456789_", 4) == std::string::npos;
}

/// Finds the variables of one array in its group.
class VariableFinder {
 public:
  VariableFinder(fs::path group, Metadata& metadata)
      : group_(std::move(group)), metadata_(metadata) {}

  /// @return whether the metadata has it now.
  bool add(const std::string& name, Variable::Role role) {
    constexpr std::size_t max_variables = 256;
    if (metadata_.variable(name)) return true;
    std::optional<Sibling> sibling =
        metadata_.variables.size() < max_variables ? read_sibling(group_, name) : std::nullopt;
    if (!sibling) return false;
    Variable& variable = sibling->variable;
    variable.role = role;
    if (!match_dimensions(variable)) return false;

    // It is listed before its own references are followed, since those may lead back to it.
    const std::size_t number = metadata_.variables.size();
    variable.attributes.erase("coordinates");
    metadata_.variables.push_back(variable);
    Attributes attributes = with_references(variable.attributes);
    metadata_.variables[number].attributes = std::move(attributes);
    return true;
  }

  Attributes with_references(Attributes attributes) {
    for (const auto& [name, value] : Attributes(attributes)) {
      if (attributes.text(name) && detail::names_variables(name))
        attributes.put(name, {value.array, true});
    }
    detail::rename_references(
        attributes, [&](const std::string& attribute, const std::string& name) {
          const std::optional<Variable::Role> role = detail::role_in(attribute);
          return role && add(name, *role) ? std::optional(name) : std::nullopt;
        });
    return attributes;
  }

 private:
  bool match_dimensions(Variable& variable) const {
    int own = 0;
    for (Variable::Dimension& dimension : variable.dimensions) {
      const auto axis = std::ranges::find(metadata_.axes, dimension.name, &Axis::name);
      const auto number = static_cast<int>(axis - metadata_.axes.begin());
      if (dimension.name.empty() || axis == metadata_.axes.end()) {
        ++own;
        continue;
      }
      if (axis->length != dimension.length || variable.dimension_along(number)) return false;
      dimension = {axis->length, number};
    }
    using enum Variable::Role;
    if (variable.role == coordinate) {
      const std::optional<int> axis =
          variable.dimensions.size() == 1 ? variable.dimensions[0].axis : std::nullopt;
      return axis && metadata_.axes[*axis].name == variable.name;
    }
    if (variable.role == mask && !variable.dtype) return false;
    return own == 0 || (own == 1 && (variable.role == bounds || variable.role == other));
  }

  fs::path group_;
  Metadata& metadata_;
};

}  // namespace

std::vector<std::string> dimensions_of(const Node& array) {
  const Json& names = array.version == 3 ? field(array.document, "dimension_names")
                                         : field(array.attributes, dimensions_attribute);
  std::vector<std::string> dimensions(field(array.document, "shape").size());
  for (std::size_t i = 0; names.is_array() && names.size() == dimensions.size() && i < names.size();
       ++i) {
    if (names[i].is_string()) dimensions[i] = names[i];
  }
  return dimensions;
}

std::vector<std::string> variables_named_by(const Node& array) {
  std::vector<std::string> names = dimensions_of(array);
  for (const auto& [name, value] : array.attributes.items()) {
    if (value.is_string() && detail::role_in(name))
      std::ranges::copy(detail::variables_named(name, value), std::back_inserter(names));
  }
  return names;
}

Attributes attributes_in(const Json& object) {
  Attributes attributes;
  for (const auto& [name, value] : object.items()) {
    if (name.empty()) continue;
    const std::optional<HostArray> elements = elements_in(value);
    attributes.put(
        name, {.array = elements.value_or(value.dump()),
               .original = elements && !value.is_array() ? std::any()
                                                         : std::make_shared<const Json>(value)});
  }
  return attributes;
}

Json to_json(const Attributes& attributes) {
  Json object = Json::object();
  for (const auto& [name, value] : attributes) {
    if (const auto* original = std::any_cast<std::shared_ptr<const Json>>(&value.original)) {
      object[name] = **original;
      continue;
    }
    Json list = Json::array();
    for (std::int64_t i = 0; i < value.array.size(); ++i)
      list.push_back(element_to_json(value.array, i));
    // netCDF has no scalars, and means one by a list of one.
    if (!list.empty()) object[name] = list.size() == 1 ? list[0] : list;
  }
  return object;
}

Json fill_to_json(const HostArray& value) { return element_to_json(value, 0); }

Json fill_to_attribute(const HostArray& value) {
  return value.dtype() >= DType::float16 ? Json(base64_of(static_cast<double>(value.number(0))))
                                         : fill_to_json(value);
}

std::optional<Sibling> read_sibling(const fs::path& group, const std::string& name) try {
  std::optional<Node> node = is_plain_name(name) ? read_node(group / name) : std::nullopt;
  if (!node || !node->is_array) return std::nullopt;
  const ArrayFormat format = parse_array_format(*node);
  Variable variable{.name = name, .attributes = attributes_of(*node, format)};
  if (format.text == ArrayFormat::Text::none) variable.dtype = format.dtype;
  if (variable.dtype && !is_number(*variable.dtype)) return std::nullopt;
  for (int axis = 0; const std::string& dimension : dimensions_of(*node))
    variable.dimensions.push_back({format.shape[axis++], std::nullopt, dimension});
  variable.read = [folder = fs::absolute(group / name), format](const Box& box) {
    return read_values(folder, format, box);
  };
  return Sibling{std::move(variable), std::move(*node)};
} catch (const IoError&) {
  // The values may be sound although a variable that describes them is not.
  return std::nullopt;
}

Metadata read_labels(const fs::path& folder, const Node& array, const ArrayFormat& format) {
  Metadata metadata(format.shape);
  metadata.attributes = attributes_of(array, format);
  for (int axis = 0; const std::string& name : dimensions_of(array))
    metadata.axes[axis++].name = name;
  io::read_imaging_attributes(metadata);

  const std::optional<Node> group = read_node(folder.parent_path());
  if (group && !group->is_array) {
    metadata.name = folder.filename();
    VariableFinder finder(folder.parent_path(), metadata);
    for (const std::string& name : metadata.axis_names())
      finder.add(name, Variable::Role::coordinate);
    metadata.attributes = finder.with_references(metadata.attributes);
    // A writer lists the auxiliary coordinates that are left by then.
    metadata.attributes.erase("coordinates");
    metadata.global_attributes = attributes_in(group->attributes);
    metadata.global_attributes.erase("coordinates");
    metadata.conventions.netcdf = !metadata.variables.empty();
  }
  for (int axis = 0; axis < metadata.rank(); ++axis) {
    if (is_made_up(metadata.axes[axis].name) && !metadata.coordinate(axis))
      metadata.axes[axis].name.clear();
  }
  return metadata.prune();
}

}  // namespace headrace::zarr
