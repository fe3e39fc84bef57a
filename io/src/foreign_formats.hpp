#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace headrace::io {

/// Recognises a file or folder of a format that Headrace does not read.
/// @return a sentence that names the format, those that are read, and a way to convert it.
std::optional<std::string> explain_foreign_format(const std::filesystem::path& path);

/// The part of that sentence which lists the formats that are read.
inline constexpr const char* formats_that_are_read =
    "Headrace reads HDF5 (with NeXus, netCDF-4 and MATLAB 7.3), Zarr, TIFF, .npy, and bare "
    "elements with --raw";

}  // namespace headrace::io
