#pragma once

// The parts of `FILE::DATASET[SLICES]`.

#include <string>
#include <string_view>

#include <headrace/location.hpp>

namespace headrace::io {

/// Splits at the first `::` outside brackets, since `[::2]` is a slice.
/// @throws UsageError if there is no file.
Location split_location(std::string_view text);

/// Removes a last pair of brackets from `name`, and returns what they held.
std::string take_slices(std::string& name);

/// Other programs write `file.nc:variable`. As a destination that would make a file of this name.
/// @throws UsageError
void require_two_colons(const std::string& file);

/// @throws UsageError if a dataset is named in a format that has none.
void require_no_dataset(const std::string& file, const std::string& dataset);

}  // namespace headrace::io
