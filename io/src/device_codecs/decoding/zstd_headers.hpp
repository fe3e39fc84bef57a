#pragma once

#include "batch_writer.hpp"

namespace headrace::device_codecs::zstd {

/// Reads the headers of a frame and of its blocks, and adds the tasks that decode it into so many
/// of a storage chunk's bytes, from `first` on.
/// @throws IoError if they are corrupt, or if it needs a dictionary or is followed by other frames.
void add_frame(BatchWriter& batch, Bytes frame, std::size_t first, std::size_t bytes);

}  // namespace headrace::device_codecs::zstd
