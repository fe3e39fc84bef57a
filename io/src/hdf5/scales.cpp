#include "scales.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <hdf5_hl.h>

#include "attributes.hpp"
#include "conventions.hpp"
#include "file.hpp"
#include "filters.hpp"

namespace headrace::hdf5 {
namespace {

namespace fs = std::filesystem;

constexpr const char* copying_scale = "copy a dimension scale";

/// Whether an attribute is about a dataset's place in its file, or about the job that made it.
bool stays_behind(const std::string& name, hid_t type, bool of_a_scale) {
  return H5Tdetect_class(type, H5T_REFERENCE) > 0 || name == "DIMENSION_LABELS" ||
         name == "target" || name.starts_with("_Netcdf4") || name == "headrace_command" ||
         name == "headrace_version" || (of_a_scale && (name == "CLASS" || name == "NAME"));
}

/// Those that cannot be opened, as after a careless edit of the file, are left out.
std::vector<Dataset> scales_of(const Dataset& dataset, int axis) {
  // libhdf5 trusts this attribute, which a program may have copied from any other dataset.
  const Attribute list(dataset.handle, "DIMENSION_LIST");
  if (list.count() != std::ssize(dataset.extents) ||
      H5Tequal(list.type(), Handle(H5Tvlen_create(H5T_STD_REF_OBJ))) <= 0)
    return {};
  const auto add = [](hid_t, unsigned, hid_t scale, void* list) -> herr_t {
    H5Iinc_ref(scale);
    static_cast<std::vector<Handle>*>(list)->emplace_back(scale);
    return H5_ITER_CONT;
  };
  std::vector<Handle> handles;
  if (H5DSget_num_scales(dataset.handle, axis) > 0)
    H5DSiterate_scales(dataset.handle, axis, nullptr, add, &handles);
  return {std::make_move_iterator(handles.begin()), std::make_move_iterator(handles.end())};
}

/// Evenly spaced elements of a dataset with one axis.
struct Stretch {
  /// Calls `body(values, memory_space, place_in_a_copy)` for each block, until that returns false.
  template <class Body>
  [[nodiscard]] bool for_each_block(hid_t copy, const Body& body) const {
    constexpr hsize_t block = 1 << 16;
    for (hsize_t done = 0; done < count; done += block) {
      const hsize_t length = std::min(block, count - done);
      const hsize_t first = start + done * step;
      const Handle in_memory(H5Screate_simple(1, &length, nullptr), copying_scale);
      const Handle in_scale(H5Dget_space(scale.handle), copying_scale);
      const Handle in_copy(H5Dget_space(copy), copying_scale);
      check(H5Sselect_hyperslab(in_scale, H5S_SELECT_SET, &first, &step, &length, nullptr),
            copying_scale);
      check(H5Sselect_hyperslab(in_copy, H5S_SELECT_SET, &done, nullptr, &length, nullptr),
            copying_scale);
      Values values(scale.type, in_memory);
      check(H5Dread(scale.handle, scale.type, in_memory, in_scale, H5P_DEFAULT, values.data()),
            copying_scale);
      if (!body(values, in_memory, in_copy)) return false;
    }
    return true;
  }

  [[nodiscard]] Shape shape() const { return {static_cast<std::int64_t>(count + padding)}; }

  const Dataset& scale;
  hsize_t start;
  hsize_t step;
  hsize_t count;
  hsize_t padding = 0;  ///< Elements past the end of the scale, which hold its fill value.
};

/// netCDF makes a scale without values for a dimension that has no coordinates.
bool has_values(const Dataset& scale) {
  return scale.layout == H5D_VIRTUAL || H5Dget_storage_size(scale.handle) > 0;
}

bool is_copy_of(const Stretch& stretch, const Dataset& other) {
  const Dataset& scale = stretch.scale;
  const auto same_text = [&](const char* name) {
    return Attribute(scale.handle, name).text() == Attribute(other.handle, name).text();
  };
  const auto same_numbers = [&](const char* name) {
    return Attribute(scale.handle, name).numbers() == Attribute(other.handle, name).numbers();
  };
  if (!is_scale(other.handle) || other.extents.size() != 1 || other.shape() != stretch.shape() ||
      H5Tequal(other.type, scale.type) <= 0 || has_values(other) != has_values(scale) ||
      !same_text("units") || !same_numbers("scale_factor") || !same_numbers("add_offset")) {
    return false;
  }
  return !has_values(scale) ||
         stretch.for_each_block(other.handle, [&](const Values& values, hid_t space, hid_t place) {
           Values others(scale.type, space);
           check(H5Dread(other.handle, scale.type, space, place, H5P_DEFAULT, others.data()),
                 copying_scale);
           return values.equals(others);
         });
}

Handle copy_of(const Stretch& stretch, const Draft& draft, const std::string& name) {
  const Dataset& scale = stretch.scale;
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE), copying_scale);
  if (const auto encoding = encoding_of(scale.type); encoding && encoding->plain) {
    check(H5Pset_fill_value(creation, scale.type, scale.fill_value().data()), copying_scale);
  }
  Handle copy =
      draft.create(name, Handle(H5Tcopy(scale.type), copying_scale), stretch.shape(), creation);
  if (has_values(scale)) {
    std::ignore = stretch.for_each_block(copy, [&](Values& values, hid_t space, hid_t place) {
      return check(H5Dwrite(copy, scale.type, space, place, H5P_DEFAULT, values.data()),
                   copying_scale) >= 0;
    });
  }
  const std::optional<std::string> title = Attribute(scale.handle, "NAME").text();
  check(H5DSset_scale(copy, title ? title->c_str() : nullptr), copying_scale);
  copy_attributes(scale.handle, copy, true);
  return copy;
}

Handle found_or_copied(const Stretch& stretch, const Draft& draft) {
  const fs::path original = text_from(
      [&](char* text, std::size_t size) { return H5Iget_name(stretch.scale.handle, text, size); });
  const std::string wanted =
      fs::path(draft.name()).parent_path() / (original.empty() ? "scale" : original.filename());
  for (int number = 0;; ++number) {
    const std::string name = number == 0 ? wanted : fmt::format("{}_{}", wanted, number);
    if (!has_link(draft.file(), name)) return copy_of(stretch, draft, name);
    Handle handle(H5Dopen2(draft.file(), name.c_str(), H5P_DEFAULT));
    if (!handle.valid() || file_of(handle) != file_of(draft.file())) continue;
    if (Dataset other(std::move(handle)); is_copy_of(stretch, other))
      return std::move(other.handle);
  }
}

}  // namespace

bool is_scale(hid_t dataset) { return Attribute(dataset, "CLASS").text() == "DIMENSION_SCALE"; }

void inherit_axis(const DatasetSource& source, int source_axis, const Draft& draft, hid_t dataset,
                  int axis) {
  const Dataset& origin = source.dataset();
  const int stored = source.selection().stored_axis(source_axis);
  const std::vector<std::string> labels = Attribute(origin.handle, "DIMENSION_LABELS").texts();
  if (labels.size() == origin.extents.size() && !labels[stored].empty()) {
    check(H5DSset_label(dataset, axis, labels[stored].c_str()), "copy the label of an axis");
  }

  offer_filters();
  const io::Region region = source.selection().region_of(Box::whole(source.shape()));
  for (const Dataset& scale : scales_of(origin, stored)) {
    if (scale.extents.size() != 1 || H5Tdetect_class(scale.type, H5T_REFERENCE) > 0) continue;
    Stretch stretch{scale, dimensions(region.start)[stored], dimensions(region.step)[stored],
                    dimensions(region.count)[stored]};
    if (scale.extents[0] < origin.extents[stored]) {
      // Along netCDF's unlimited dimension, the coordinates may lag behind the data.
      const std::int64_t there =
          ceil_div(scale.extents[0] - region.start[stored], region.step[stored]);
      stretch.count = std::clamp<std::int64_t>(there, 0, region.count[stored]);
      stretch.padding = region.count[stored] - stretch.count;
    } else if (scale.extents[0] > origin.extents[stored] && has_values(scale)) {
      // There is no telling how to slice a longer one, such as the edges of bins.
      if (region.count[stored] != origin.extents[stored]) continue;
      stretch.count = scale.extents[0];
    }
    check(H5DSattach_scale(dataset, found_or_copied(stretch, draft), axis), copying_scale);
  }
}

void detach_scales(hid_t file, const std::string& dataset) {
  H5L_info_t link{};
  if (H5Lget_info(file, dataset.c_str(), &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_HARD)
    return;
  Handle handle(H5Dopen2(file, dataset.c_str(), H5P_DEFAULT));
  if (!handle.valid() || link_count(handle) > 1) return;
  const Dataset old(std::move(handle));
  for (int axis = 0; axis < std::ssize(old.extents); ++axis) {
    for (const Dataset& scale : scales_of(old, axis))
      H5DSdetach_scale(old.handle, scale.handle, axis);
  }
}

void copy_attributes(hid_t from, hid_t to, bool as_stored) {
  const bool of_a_scale = is_scale(from);
  for (const std::string& name : attribute_names(from)) {
    const Attribute attribute(from, name);
    if (stays_behind(name, attribute.type(), of_a_scale) ||
        (!as_stored && describes_stored_values(name)))
      continue;
    attribute.copy_to(to);
  }
}

}  // namespace headrace::hdf5
