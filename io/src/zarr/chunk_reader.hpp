#pragma once

#include <filesystem>
#include <memory>

#include "array_format.hpp"
#include "chunked/array_reader.hpp"

namespace headrace::zarr {

/// Makes a reader of an array of numbers. It opens the files by their names as it needs them, and
/// refuses one that has been written since this call.
std::unique_ptr<io::ArrayReader> chunk_reader(const std::filesystem::path& folder,
                                              const ArrayFormat& format);

/// Reads a box of a small array, such as a coordinate, of numbers or of strings.
/// @throws IoError
HostArray read_values(const std::filesystem::path& folder, const ArrayFormat& format,
                      const Box& box);

}  // namespace headrace::zarr
