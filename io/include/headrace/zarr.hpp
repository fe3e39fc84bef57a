#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <headrace/sink.hpp>
#include <headrace/sink_options.hpp>
#include <headrace/source.hpp>

namespace headrace {

/// An array of a Zarr store, of version 2 or 3, with xarray's labels or those of OME-Zarr.
/// @param array may be empty for the store's only data variable, or the finest level of its image.
/// @param slices as `hdf5_source` takes them.
/// @throws IoError, which names any codec or extension that cannot be read, UsageError.
std::shared_ptr<Source> zarr_source(const std::filesystem::path& store,
                                    const std::string& array = "", std::string_view slices = "");

/// A Zarr array. It is put together in a folder of its own, so the store is either as it was or has
/// all of it. A store whose name ends in `.ome.zarr` is an OME-Zarr image with its coarser levels.
/// @param array names it within a group. Without that the store is the array itself, or a group
/// that has it as `data` if it has coordinates.
/// @throws IoError at once if the destination cannot be written or is taken, UsageError.
std::shared_ptr<Sink> zarr_sink(const std::filesystem::path& store, const std::string& array = "",
                                const SinkOptions& options = {});

}  // namespace headrace
