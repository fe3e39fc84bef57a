#pragma once

#include <string>

#include "draft.hpp"
#include "source.hpp"

namespace headrace::hdf5 {

bool is_scale(hid_t dataset);

/// Gives an axis of a draft's dataset the label and the dimension scales of a source's axis, sliced
/// as that is. Scales go in the dataset's group under their own names. One that is there already
/// is used if it is equal, and otherwise the name gets a number.
void inherit_axis(const DatasetSource& source, int source_axis, const Draft& draft, hid_t dataset,
                  int axis);

/// Scales refer back to their datasets, so one that is to be removed must let go of them.
void detach_scales(hid_t file, const std::string& dataset);

/// Copies the attributes that mean the same in another place, and another file.
/// @param as_stored whether those that describe stored values are among them.
void copy_attributes(hid_t from, hid_t to, bool as_stored);

}  // namespace headrace::hdf5
