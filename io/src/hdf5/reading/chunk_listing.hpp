#pragma once

#include "chunked/chunk_index.hpp"
#include "hdf5/dataset.hpp"

namespace headrace::hdf5 {

/// Whether libhdf5 gives the addresses of a dataset's storage chunks rightly, and in good time.
bool can_list_chunks(const Dataset& dataset);

io::ChunkIndex list_chunks(const Dataset& dataset);

/// Whether the storage chunks that reach past an edge of a dataset skip its filters.
bool has_raw_edges(const Dataset& dataset);

}  // namespace headrace::hdf5
