#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "chunked/stored_source.hpp"

namespace headrace::hdf5 {

/// Opens one dataset, or a member of it, as `hdf5_source` describes.
io::StoredSourcePtr open_dataset(const std::filesystem::path& file, const std::string& dataset,
                                 std::string_view slices);

/// Some members of one table, as the elements of one source.
struct Members {
  io::StoredSourcePtr records;
  std::vector<std::int64_t> offsets;
};

/// Returns no records unless the names are all those of scalar members of one table.
/// @throws IoError, UsageError
Members open_members(const std::filesystem::path& file, const std::vector<std::string>& names,
                     std::string_view slices);

}  // namespace headrace::hdf5
