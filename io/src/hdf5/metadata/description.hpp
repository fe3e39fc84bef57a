#pragma once

#include <headrace/metadata.hpp>
#include <headrace/sink_options.hpp>

#include "hdf5/writing/draft.hpp"

namespace headrace::hdf5 {

/// Returns an array's metadata as a file of this data model holds it.
Metadata as_stored_in(DataModel model, Metadata metadata, DType dtype);

/// Writes what describes a draft's new dataset, and records what made it. The Lock is held.
/// @param metadata is from `as_stored_in`.
/// @throws IoError
void describe(const Draft& draft, hid_t dataset, Metadata metadata, const std::string& command);

/// Gives the dataset of an open draft the `_FillValue` that its NaNs were written as, if it had
/// any.
void declare_fill_value(const Draft& draft, const Delivery& delivery);

}  // namespace headrace::hdf5
