#pragma once

// OME-Zarr. An image is a group whose attributes list its axes, and its levels from the finest on.

#include <filesystem>
#include <optional>
#include <vector>

#include <headrace/metadata.hpp>

#include "node.hpp"

namespace headrace::zarr {

/// Returns the paths of an image's levels, or none if the node is no image.
/// @throws IoError if one leads outside the store.
std::vector<std::filesystem::path> levels_of(const Node& group);

/// Names the axes and sets their voxel sizes, if the array is a level of an image. A translation
/// becomes coordinates, which the steps then carry.
/// @throws IoError
void read_image_axes(const std::filesystem::path& folder, Metadata& metadata);

/// Gives each axis the name that it is to have in an image.
/// @throws UsageError if OME-Zarr has no such axes, or not in this order.
Metadata with_image_axes(Metadata metadata);

/// Returns the attributes of an image whose levels are named by their numbers.
/// @param factors say for each level how many elements of the finest one it joins along each axis.
Json image_attributes(const Metadata& metadata, const std::vector<Index>& factors, int version);

}  // namespace headrace::zarr
