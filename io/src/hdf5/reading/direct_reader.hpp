#pragma once

// The direct path gets a dataset's storage chunks on any number of threads. libhdf5 supplies their
// addresses or, where it cannot list those, the bytes of one at a time.

#include <memory>

#include "chunk_listing.hpp"
#include "chunked/chunked_reader.hpp"

namespace headrace::hdf5 {

bool can_read_directly(const Dataset& dataset, const Encoding& encoding);

/// Says what a direct reader of the dataset would, without listing its storage chunks.
Layout direct_layout_of(const Dataset& dataset);

/// The dataset outlives the reader, but not a detached one.
/// @param index has what an earlier reader of the dataset listed, or else gets what this one lists.
std::unique_ptr<io::ChunkedReader> direct_reader(const Dataset& dataset,
                                                 std::shared_ptr<const io::ChunkIndex>& index);

}  // namespace headrace::hdf5
