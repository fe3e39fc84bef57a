#include "metadata_reader.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/detail/references.hpp>
#include <headrace/toolkit/text.hpp>

#include "attribute_values.hpp"
#include "hdf5/attributes.hpp"
#include "hdf5/file.hpp"
#include "hdf5/links.hpp"
#include "hdf5/netcdf.hpp"
#include "hdf5/scales.hpp"
#include "imaging.hpp"
#include "ownership.hpp"
#include "stored_variable.hpp"

namespace headrace::hdf5 {
namespace {

namespace fs = std::filesystem;

bool is_own(const Variable::Dimension& dimension) { return !dimension.axis; }

/// Without dimension scales, a variable must have the lengths of the first or the last axes.
bool match_by_shape(Variable& variable, const Shape& shape) {
  const int spare = shape.rank() - static_cast<int>(variable.dimensions.size());
  const auto fits_from = [&](int first) {
    return spare >= 0 &&
           std::equal(variable.dimensions.begin(), variable.dimensions.end(), shape.begin() + first,
                      [](const auto& each, std::int64_t length) { return each.length == length; });
  };
  const bool leads = fits_from(0);
  const bool trails = spare > 0 && fits_from(spare);
  if (leads == trails && !variable.dimensions.empty()) return false;
  for (int axis = leads ? 0 : spare; Variable::Dimension& dimension : variable.dimensions)
    dimension.axis = axis++;
  return true;
}

void add_labels(Metadata& metadata, const Dataset& dataset) {
  const std::vector<std::string> labels = Attribute(dataset.handle, "DIMENSION_LABELS").texts();
  for (int axis = 0; axis < metadata.rank() && std::ssize(labels) == metadata.rank(); ++axis) {
    if (labels[axis].empty()) continue;
    metadata.axes[axis].name = labels[axis];
    metadata.conventions.dimension_labels = true;
  }
}

}  // namespace

Shape MetadataReader::shape_of(const Dataset& dataset) {
  Shape shape = dataset.shape();
  const std::vector<Scales> axes = scales_for(dataset);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    for (const Scale* scale : axes[axis]) {
      if (scale->unlimited) shape[axis] = std::max(shape[axis], scale->length);
    }
  }
  return shape;
}

Metadata MetadataReader::read(const std::string& name, const Dataset& dataset) {
  Metadata metadata(shape_of(dataset));
  metadata.name = netcdf_name_of(name);
  metadata.attributes = read_attributes(dataset.handle);
  metadata.conventions.netcdf = is_marked_as_netcdf(file_);
  const std::vector<Scales> axes = scales_for(dataset);
  for (int axis = 0; axis < metadata.rank(); ++axis) add_axis(metadata, axis, axes[axis]);
  add_labels(metadata, dataset);
  io::read_imaging_attributes(metadata);

  // The bounds of a coordinate belong to it, and not to the same values read as data.
  if (is_scale(dataset.handle)) {
    for (const char* attribute : {"bounds", "climatology", "formula_terms"})
      metadata.attributes.erase(attribute);
  }
  const Handle home = open_file_of(dataset.handle);
  const Place group{home, home_group(name, dataset, home, !metadata.variables.empty())};
  for (std::size_t i = 0, count = metadata.variables.size(); i < count; ++i) {
    Attributes attributes =
        with_references(metadata.variables[i].attributes, group, metadata, axes);
    metadata.variables[i].attributes = std::move(attributes);
  }
  metadata.attributes = with_references(metadata.attributes, group, metadata, axes);
  // A writer lists the auxiliary coordinates that are left by then.
  if (const auto* listed = metadata.attributes.find("coordinates"); listed && listed->is_reference)
    metadata.attributes.erase("coordinates");

  nexus_.add_to(metadata, name, dataset);
  if (!metadata.conventions.nexus) metadata.global_attributes = global_attributes();
  if (metadata.conventions.netcdf) metadata.default_fill = default_fill_of(dataset);
  return metadata.prune();
}

fs::path MetadataReader::home_group(const std::string& name, const Dataset& dataset, hid_t home,
                                    bool has_coordinates) const {
  const bool is_only_name = !target_of_link(file_, name) && link_count(dataset.handle) == 1 &&
                            file_of(home) == file_of(file_);
  if (is_only_name || !(has_coordinates || std::ranges::any_of(attribute_names(dataset.handle),
                                                               detail::names_variables))) {
    return fs::path(name).parent_path();
  }
  const std::string first = name_in_file(dataset.handle);
  for (const std::string& other : other_names(home, first)) {
    if (variables_of(home, other).size() > variables_of(home, first).size())
      return fs::path(other).parent_path();
  }
  return fs::path(first).parent_path();
}

const MetadataReader::Scale& MetadataReader::scale_for(const Dataset& scale) {
  const std::pair key(file_of(scale.handle).string(), address_of(scale.handle));
  if (const auto known = scales_.find(key); known != scales_.end()) return known->second;

  const Handle file = open_file_of(scale.handle);
  const std::string name = name_in_file(scale.handle);
  const bool is_netcdf =
      Attribute(scale.handle, dimension_id).exists() || is_marked_as_netcdf(file);
  const bool unlimited = is_netcdf && std::ranges::count(scale.unlimited_axes, 0) > 0;
  std::optional<Variable> values =
      has_values(scale) && !name.empty() ? stored_variable(file, name) : std::nullopt;
  if (values && values->text_width == 1 && values->dimensions.size() == 2)
    values = with_letters_joined(std::move(*values));
  if (values && values->dimensions.size() != 1) values.reset();
  return scales_[key] = {.address = key.second,
                         .name = is_unnamed_dimension(scale.handle) ? "" : netcdf_name_of(name),
                         .is_netcdf = is_netcdf,
                         .unlimited = unlimited,
                         .length = unlimited ? length_of_dimension(scale) : 0,
                         .values = std::move(values)};
}

std::vector<MetadataReader::Scales> MetadataReader::scales_for(const Dataset& dataset) {
  std::vector<Scales> axes(dataset.extents.size());
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    for (const Dataset& scale : scales_of(dataset, axis)) axes[axis].push_back(&scale_for(scale));
  }
  if (!axes.empty() && is_scale(dataset.handle)) axes[0].push_back(&scale_for(dataset));
  return axes;
}

const Attributes& MetadataReader::global_attributes() {
  if (!global_attributes_) {
    global_attributes_ = read_attributes(open_object(file_, "/"));
    global_attributes_->erase("coordinates");
  }
  return *global_attributes_;
}

void MetadataReader::add_axis(Metadata& metadata, int axis, const Scales& scales) {
  Axis& own = metadata.axes[axis];
  for (const Scale* scale : scales) {
    if (own.name.empty()) own.name = scale->name;
    own.unlimited = own.unlimited || scale->unlimited;
    metadata.conventions.netcdf = metadata.conventions.netcdf || scale->is_netcdf;
    if (!scale->values) continue;
    Variable coordinate = *scale->values;
    // Coordinates may lag behind the data while a file grows, or run ahead of it.
    coordinate.holds_edges = !scale->unlimited && coordinate.dimensions[0].length == own.length + 1;
    coordinate.role = Variable::Role::coordinate;
    coordinate.dimensions[0] = {own.length + (coordinate.holds_edges ? 1 : 0), axis};
    // Scales in different groups may have one name, and one scale may lie along two axes.
    if (metadata.variable(coordinate.name) && !scale->is_netcdf)
      coordinate.name += fmt::format("_{}", axis);
    metadata.variables.push_back(std::move(coordinate));
  }
}

Attributes MetadataReader::with_references(Attributes attributes, const Place& place,
                                           Metadata& metadata, const std::vector<Scales>& axes) {
  const auto follow = [&](const std::string& attribute,
                          const std::string& word) -> std::optional<std::string> {
    const std::optional<std::string> name = find_variable(place.file, place.group, word);
    if (!name) return std::nullopt;
    const std::optional<Variable::Role> role = detail::role_in(attribute);
    if (const auto known =
            std::ranges::find(metadata.variables, netcdf_name_of(*name), &Variable::name);
        known != metadata.variables.end()) {
      // A term of a formula is often a coordinate too, and then outlives the formula.
      if (role == Variable::Role::auxiliary && known->role == Variable::Role::other &&
          std::ranges::none_of(known->dimensions, is_own)) {
        known->role = Variable::Role::auxiliary;
      }
      return known->name;
    }
    std::optional<Variable> variable = role ? stored_variable(place.file, *name) : std::nullopt;
    if (!role || !variable) return std::nullopt;
    variable->role = *role;
    if (!match_dimensions(*variable, Dataset(place.file, *name), metadata, axes))
      return std::nullopt;
    // It is listed before its own references are followed, since those may lead back to it.
    const std::size_t number = metadata.variables.size();
    metadata.variables.push_back(*variable);
    variable->attributes.erase("coordinates");
    Attributes own = with_references(variable->attributes,
                                     {place.file, fs::path(*name).parent_path()}, metadata, axes);
    metadata.variables[number].attributes = std::move(own);
    return variable->name;
  };

  for (auto [attribute, value] : Attributes(attributes)) {
    const std::optional<std::string> text = attributes.text(attribute);
    if (!text || !detail::names_variables(attribute)) continue;
    // Outside netCDF, an attribute such as `coordinates = "polar"` may be plain text.
    value.is_reference =
        metadata.conventions.netcdf ||
        std::ranges::any_of(detail::variables_named(attribute, *text),
                            [&](const std::string& word) {
                              return find_variable(place.file, place.group, word).has_value();
                            });
    attributes.put(attribute, value);
  }
  detail::rename_references(attributes, follow);
  return attributes;
}

bool MetadataReader::match_dimensions(Variable& variable, const Dataset& stored,
                                      const Metadata& metadata, const std::vector<Scales>& axes) {
  const std::vector<Scales> own = scales_for(stored);
  if (std::ranges::all_of(own, &Scales::empty)) return match_by_shape(variable, metadata.shape());
  for (std::size_t i = 0; i < own.size(); ++i) {
    Variable::Dimension& dimension = variable.dimensions[i];
    for (int axis = 0; axis < metadata.rank() && !dimension.axis; ++axis) {
      if (variable.dimension_along(axis) ||
          std::ranges::find_first_of(axes[axis], own[i]) == axes[axis].end()) {
        continue;
      }
      dimension = {metadata.axes[axis].length, axis};
    }
    if (!dimension.axis && !own[i].empty()) dimension.name = own[i][0]->name;
  }
  if (variable.text_width == 1 && is_own(variable.dimensions.back()))
    variable = with_letters_joined(std::move(variable));
  const auto own_count = std::ranges::count_if(variable.dimensions, is_own);
  // Only the corners of cells, and formula terms for those, lie along another dimension.
  const bool may_have_own =
      variable.role == Variable::Role::bounds || variable.role == Variable::Role::other;
  return own_count == 0 || (may_have_own && own_count == 1);
}

std::optional<std::string> find_variable(hid_t file, fs::path group, const std::string& name) {
  for (;; group = group.parent_path()) {
    std::string path = stored_name_of(file, (group / name).lexically_normal());
    if (has_link(file, path) && try_open_dataset(file, path, H5P_DEFAULT).valid()) return path;
    if (group == group.parent_path() || name.find('/') != std::string::npos) return std::nullopt;
  }
}

std::vector<std::string> variables_of(hid_t file, const std::string& object) {
  std::vector<std::string> names;
  const Handle owner = open_object(file, object);
  if (!owner.valid()) return names;
  for (const std::string& attribute : attribute_names(owner)) {
    if (!detail::role_in(attribute)) continue;
    const std::string text = Attribute(owner, attribute).text().value_or("");
    for (const std::string& word : detail::variables_named(attribute, text)) {
      if (const auto name = find_variable(file, fs::path(object).parent_path(), word))
        names.push_back(*name);
    }
  }
  return names;
}

}  // namespace headrace::hdf5
