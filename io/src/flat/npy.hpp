#pragma once

#include <filesystem>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/hdf5.hpp>
#include <headrace/metadata.hpp>

#include "chunked/stored_source.hpp"

namespace headrace::flat {

/// Tells by the first bytes of a file.
bool is_npy(std::string_view start);

io::StoredSourcePtr open_npy(const std::filesystem::path& file, std::string_view slices);

DatasetInfo describe_npy(const std::filesystem::path& file);

/// Writes all of a new file but its elements, as a `WriteFrame` does.
std::int64_t write_npy_header(const detail::Descriptor& file, const Metadata& metadata, DType dtype,
                              bool grown);

}  // namespace headrace::flat
