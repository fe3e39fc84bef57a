#pragma once

// The texts with which the first page of an output tells readers what its pages are.

#include <optional>
#include <string>
#include <vector>

#include <headrace/metadata.hpp>

namespace headrace::tiff {

/// Whether the last axis has the red, green, blue and perhaps alpha of each pixel.
bool has_colours(const std::vector<Axis>& axes);

/// Returns 0 if the axis has no spacing in that unit.
double spacing_in(const Axis& axis, const char* unit);

/// Returns nothing unless it says more about the array than tifffile's does, and keeps its shape.
std::optional<std::string> imagej_description(const Metadata& metadata, DType dtype);

/// @throws UsageError for axes or a type that OME-XML lacks.
std::string ome_description(const Metadata& metadata, DType dtype);

std::string tifffile_description(const Metadata& metadata);

}  // namespace headrace::tiff
