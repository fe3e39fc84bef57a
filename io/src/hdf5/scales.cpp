#include "scales.hpp"

#include <algorithm>
#include <cstddef>

#include <hdf5_hl.h>

#include "attributes.hpp"
#include "file.hpp"
#include "links.hpp"

namespace headrace::hdf5 {

bool is_scale(hid_t dataset) { return Attribute(dataset, "CLASS").text() == "DIMENSION_SCALE"; }

bool is_placeholder(hid_t dataset) {
  return Attribute(dataset, "NAME").text().value_or("").starts_with(placeholder_title);
}

bool has_values(const Dataset& scale) {
  return !is_placeholder(scale.handle) &&
         (scale.layout == H5D_VIRTUAL || H5Dget_storage_size(scale.handle) > 0);
}

std::int64_t length_of_dimension(const Dataset& scale, const std::string& but) {
  struct Use {
    hobj_ref_t dataset;
    int axis;
  };
  constexpr const char* action = "read the users of a dimension";
  const Handle type(H5Tcreate(H5T_COMPOUND, sizeof(Use)), action);
  check(H5Tinsert(type, "dataset", offsetof(Use, dataset), H5T_STD_REF_OBJ), action);
  check(H5Tinsert(type, "dimension", offsetof(Use, axis), H5T_NATIVE_INT), action);
  const Attribute list(scale.handle, "REFERENCE_LIST");
  std::vector<Use> uses(list.count());
  if (uses.empty() || H5Aread(list.handle(), type, uses.data()) < 0) return scale.extents[0];

  const Handle file = open_file_of(scale.handle);
  const hobj_ref_t ignored = has_link(file, but) && !but.empty() ? address_of(file, but) : 0;
  std::int64_t length = scale.extents[0];
  for (const auto& [address, axis] : uses) {
    // The list may name a dataset that has since been deleted.
    Handle user(H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, &address));
    if (address == ignored || !user.valid() || H5Iget_type(user) != H5I_DATASET) continue;
    const std::vector<std::int64_t> extents = Dataset(std::move(user)).extents;
    if (axis >= 0 && axis < std::ssize(extents)) length = std::max(length, extents[axis]);
  }
  return length;
}

std::vector<Dataset> scales_of(const Dataset& dataset, int axis) {
  // libhdf5 trusts this attribute, which a program may have copied from any other dataset.
  const Attribute list(dataset.handle, "DIMENSION_LIST");
  if (list.count() != std::ssize(dataset.extents) ||
      H5Tequal(list.type(), Handle(H5Tvlen_create(H5T_STD_REF_OBJ))) <= 0)
    return {};
  std::vector<Handle> handles;
  const auto add = [&](hid_t, unsigned, hid_t scale, void*) {
    H5Iinc_ref(handles.emplace_back(scale));
  };
  if (H5DSget_num_scales(dataset.handle, axis) > 0)
    iterate(std::bind_front(H5DSiterate_scales, hid_t{dataset.handle}, axis, nullptr), add);
  return {std::make_move_iterator(handles.begin()), std::make_move_iterator(handles.end())};
}

void detach_scales(hid_t file, const std::string& dataset) {
  Handle handle(H5Dopen2(file, dataset.c_str(), H5P_DEFAULT));
  if (!handle.valid()) return;
  const Dataset old(std::move(handle));
  // libhdf5 misreads some forms of this attribute, and then detaches nothing.
  if (H5Aexists(old.handle, "CLASS") > 0) H5Adelete(old.handle, "CLASS");
  for (int axis = 0; axis < std::ssize(old.extents); ++axis) {
    for (const Dataset& scale : scales_of(old, axis))
      H5DSdetach_scale(old.handle, scale.handle, axis);
  }
}

}  // namespace headrace::hdf5
