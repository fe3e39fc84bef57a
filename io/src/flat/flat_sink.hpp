#pragma once

#include <filesystem>
#include <memory>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/metadata.hpp>
#include <headrace/sink.hpp>
#include <headrace/sink_options.hpp>

namespace headrace::flat {

inline constexpr const char* lacks_bfloat16 =
    "only HDF5 and Zarr 3 hold bfloat16; convert it with --dtype float32";

/// Writes all of a new file but an array's elements, and returns where those are to begin.
/// @param grown says that they are there already, from the second page on.
/// @throws UsageError if the format cannot hold the array.
using WriteFrame = std::int64_t (*)(const detail::Descriptor& file, const Metadata& metadata,
                                    DType dtype, bool grown);

/// The bytes that follow the elements of an array that has grown.
/// @throws UsageError if it has grown past what the format holds.
using TrailerBytes = std::int64_t (*)(const Shape& shape, DType dtype);

/// A file that holds an array's elements side by side, in row-major order.
std::shared_ptr<Sink> flat_sink(const std::filesystem::path& file, const SinkOptions& options,
                                std::string format, WriteFrame write_frame,
                                TrailerBytes trailer_bytes = nullptr);

}  // namespace headrace::flat
