#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <headrace/metadata.hpp>

#include "array_writer.hpp"

namespace headrace::zarr {

/// Puts the attributes and the fill value of an array in its document, and the axes' names if any
/// has one.
void label_array(Node& array, const Attributes& attributes, DType dtype,
                 const std::vector<std::string>& dimensions);

/// Writes an array's variables into a group, and labels the array so that xarray finds them.
/// @param group is the folder that stands for the group until the output is installed.
/// @param existing is the group that the array will join, if any. A variable that is there already
/// is not written again, and one whose name is taken by other values gets a number.
/// @throws IoError
void write_labels(Node& array, const std::string& name, Metadata metadata, DType dtype,
                  const std::filesystem::path& group,
                  const std::optional<std::filesystem::path>& existing, const Storage& storage);

}  // namespace headrace::zarr
