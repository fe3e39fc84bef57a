#pragma once

// libtiff writes strips one after another, on one thread. Here all pages lie side by side after the
// header, where any thread can write them, and their directories follow.

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/metadata.hpp>

namespace headrace::tiff {

/// These are the format's `WriteFrame`, also for OME-TIFF, and its `TrailerBytes`.
std::int64_t write_frame(const detail::Descriptor& file, const Metadata& metadata, DType dtype,
                         bool grown);
std::int64_t write_ome_frame(const detail::Descriptor& file, const Metadata& metadata, DType dtype,
                             bool grown);
std::int64_t trailer_bytes(const Shape& shape, DType dtype);

}  // namespace headrace::tiff
