#pragma once

#include <string>

#include <headrace/sink.hpp>
#include <headrace/sink_options.hpp>

#include "device_codecs/encoding/encoding.hpp"

namespace headrace::io {

using DeviceFormat = device_codecs::Encoding::Format;

/// Returns what a device writes for HDF5's filters of a compression, if it has an encoder for that.
std::optional<DeviceFormat> device_format(const Compression& compression);

/// Returns nothing unless a device can encode such storage chunks.
std::optional<device_codecs::Encoding> device_encoding(std::optional<DeviceFormat> format,
                                                       const Shape& storage_chunk, DType dtype);

/// Says how an array would be stored: in the storage chunks that are asked for, in those that suit
/// its compression or its growth, or else contiguously, as a scalar or an empty one always is.
/// @param is_extendible says that other programs may append to it later.
/// @param format is what a device would write for the sink.
/// @throws UsageError
Layout layout_for(const Shape& array, DType dtype, const SinkOptions& options, bool is_extendible,
                  std::optional<DeviceFormat> format = {});

/// Returns the storage chunk that a run was planned for. It is empty if the array is contiguous.
Shape storage_chunk_for(const Delivery& delivery, const SinkOptions& options, bool is_extendible);

/// Returns what of the options decides how an array is stored.
std::string signature_of_storage(const SinkOptions& options);

/// Returns a shape that stands for an array that grows, where only the grid of its storage chunks
/// matters. Any other shape stays as it is.
Shape at_its_longest(Shape shape);

}  // namespace headrace::io
