#pragma once

// xarray's conventions. An array names its dimensions, and its coordinates and the variables that
// its attributes refer to are other arrays of its group.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <headrace/metadata.hpp>

#include "array_format.hpp"

namespace headrace::zarr {

inline constexpr const char* dimensions_attribute = "_ARRAY_DIMENSIONS";

/// Returns a name for each axis, which is empty if it has none.
std::vector<std::string> dimensions_of(const Node& array);

/// Returns the names of the other arrays that describe this one, whether they exist or not.
std::vector<std::string> variables_named_by(const Node& array);

/// What is no text and no list of numbers or strings is kept as its JSON.
Attributes attributes_in(const Json& object);
Json to_json(const Attributes& attributes);

/// Returns a number as a document has a fill value, and as xarray's `_FillValue` of version 3 has
/// it.
Json fill_to_json(const HostArray& value);
Json fill_to_attribute(const HostArray& value);

/// An array of a group that may describe others.
struct Sibling {
  Variable variable;  ///< Its dimensions have their names, and no axes.
  Node node;
};

/// Returns nothing if the group has no such array, or one that cannot be read.
std::optional<Sibling> read_sibling(const std::filesystem::path& group, const std::string& name);

/// @param folder is the array's. Its variables are looked for beside it, if it lies in a group.
/// @throws IoError
Metadata read_labels(const std::filesystem::path& folder, const Node& array,
                     const ArrayFormat& format);

}  // namespace headrace::zarr
