#include "description.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hdf5_hl.h>

#include <headrace/error.hpp>

#include "attribute_values.hpp"
#include "hdf5/attributes.hpp"
#include "hdf5/scales.hpp"
#include "imaging.hpp"
#include "netcdf_metadata.hpp"
#include "nexus_plot.hpp"
#include "variable_writer.hpp"

namespace headrace::hdf5 {
namespace {

/// A slash in a name would make a group.
void make_names_plain(Metadata& metadata) {
  for (Axis& axis : metadata.axes) {
    std::ranges::replace(axis.name, '/', '_');
    if (axis.name == "." || axis.name.size() > max_netcdf_name - 8) axis.name.clear();
  }
}

void write_labels(hid_t dataset, const Metadata& metadata) {
  for (int axis = 0; axis < metadata.rank(); ++axis) {
    if (const std::string& name = metadata.axes[axis].name; !name.empty())
      check(H5DSset_label(dataset, axis, name.c_str()), "write the label of an axis");
  }
}

/// Writes all coordinates, and returns the names that they got.
PlotAxes write_coordinates(VariableWriter& variables, const Metadata& metadata) {
  PlotAxes plot{std::vector<std::string>(metadata.rank(), "."), {}};
  for (const Variable& variable : metadata.variables) {
    if (variable.role != Variable::Role::auxiliary && variable.role != Variable::Role::coordinate)
      continue;
    const std::string name = variables.name_of(variable);
    for (const Variable::Dimension& dimension : variable.dimensions) {
      const int axis = dimension.axis.value_or(0);
      plot.indices[name].push_back(axis);
      if (metadata.coordinate(axis) == &variable) plot.coordinates[axis] = name;
    }
  }
  return plot;
}

std::string axes_attribute(const PlotAxes& plot, const Metadata& metadata) {
  std::vector<std::string> names = plot.coordinates;
  for (int axis = 0; axis < metadata.rank(); ++axis) {
    if (names[axis] == "." && !metadata.axes[axis].name.empty())
      names[axis] = metadata.axes[axis].name;
  }
  return fmt::format("{}", fmt::join(names, ":"));
}

}  // namespace

Metadata as_stored_in(DataModel model, Metadata metadata, DType dtype) {
  io::write_imaging_attributes(metadata);
  // netCDF has no bool, and this is how xarray knows one.
  if (model != DataModel::hdf5 && dtype == DType::boolean) metadata.attributes.set("dtype", "bool");
  if (model != DataModel::hdf5) return for_netcdf(std::move(metadata), stored_type(dtype), model);
  // Only netCDF's readers know its default fill values.
  if (metadata.default_fill && !metadata.attributes.contains("_FillValue"))
    metadata.attributes.set("_FillValue", HostArray(std::vector{*metadata.default_fill}, dtype));
  return metadata;
}

void describe(const Draft& draft, hid_t dataset, Metadata metadata, const std::string& command) {
  const Dataset described(Handle(H5Oopen(dataset, ".", H5P_DEFAULT), "describe the dataset"));
  const Metadata labelled = metadata;
  make_names_plain(metadata);
  // The scales come first, since libhdf5 attaches none to a dataset with a CLASS attribute.
  VariableWriter variables(draft, described, metadata);
  // A label keeps an axis's name although its scale may have got a number.
  if (!draft.is_netcdf() && (metadata.conventions.dimension_labels || !metadata.conventions.netcdf))
    write_labels(dataset, labelled);

  const PlotAxes plot = write_coordinates(variables, metadata);
  Attributes attributes = metadata.attributes;
  std::vector<std::string> auxiliaries;
  for (const Variable& variable : metadata.variables) {
    if (variable.role == Variable::Role::auxiliary)
      auxiliaries.push_back(variables.name_of(variable));
  }
  if (!auxiliaries.empty())
    attributes.set("coordinates", fmt::format("{}", fmt::join(auxiliaries, " ")));
  if (metadata.conventions.axes_attribute && metadata.rank() > 0 && !attributes.contains("axes"))
    attributes.set("axes", axes_attribute(plot, metadata));
  // A dataset that has become a scale has a class and a title of its own.
  if (is_scale(dataset)) {
    for (const char* name : {"CLASS", "NAME"}) attributes.erase(name);
  }
  if (!command.empty()) attributes.set("headrace_command", command);
  attributes.set("headrace_version", HEADRACE_VERSION);
  variables.write_attributes(dataset, attributes);

  if (draft.is_netcdf() || (metadata.conventions.netcdf && draft.is_new())) {
    write_global_attributes(draft.file(), draft.is_new(), metadata,
                            command.empty() ? "written by Headrace " HEADRACE_VERSION : command,
                            draft.data_model());
  }
  if (!draft.is_netcdf() && (metadata.conventions.nexus || is_signal_of_its_group(draft)))
    write_plot(draft, plot);
  draft.restore_other_names(dataset);
  draft.require_no_failure();
}

void declare_fill_value(const Draft& draft, const Delivery& delivery) {
  const std::optional<long double> fill =
      delivery.fill_value ? delivery.fill_value() : std::nullopt;
  if (!fill) return;
  const Dataset dataset(draft.file(), draft.name());
  write_number(dataset.handle, "_FillValue", dataset.type, 1, *fill);
}

}  // namespace headrace::hdf5
