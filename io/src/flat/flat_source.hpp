#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/flat_files.hpp>

#include "chunked/stored_source.hpp"

namespace headrace::flat {

/// Opens a file whose elements lie as the format says. Its shape is known.
io::StoredSourcePtr flat_source(const std::filesystem::path& path, detail::Descriptor file,
                                const RawFormat& format, bool column_major,
                                std::string_view slices);

/// This is `raw_source`, as a series needs it.
io::StoredSourcePtr open_raw(const std::filesystem::path& file, const RawFormat& format,
                             std::string_view slices);

}  // namespace headrace::flat
