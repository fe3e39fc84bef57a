#pragma once

#include <filesystem>

#include <headrace/hdf5.hpp>

#include "chunked/stored_source.hpp"

namespace headrace::tiff {

/// Tells by the first bytes of a file.
bool is_tiff(std::string_view start);

/// @throws IoError, UsageError
io::StoredSourcePtr open_tiff(const std::filesystem::path& file, std::string_view slices);

/// @throws IoError
DatasetInfo describe_tiff(const std::filesystem::path& file);

}  // namespace headrace::tiff
