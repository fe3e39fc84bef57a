#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <headrace/hdf5.hpp>

#include "chunked/stored_source.hpp"

namespace headrace::zarr {

/// Tells a folder by its documents, or else by the ending of its name.
bool is_store(const std::filesystem::path& folder);

/// This is `zarr_source`, as a series needs it.
io::StoredSourcePtr open_array(const std::filesystem::path& store, const std::string& array,
                               std::string_view slices);

/// These are the public functions of the same names, for a store.
std::vector<DatasetInfo> list_datasets(const std::filesystem::path& store);
DatasetInfo describe_dataset(const std::filesystem::path& store, const std::string& array);

/// Returns the names of the nodes in a group, or none if there is no such group.
std::vector<std::string> children_of(const std::filesystem::path& store, const std::string& group);

}  // namespace headrace::zarr
