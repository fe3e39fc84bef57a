#pragma once

#include <memory>

#include "hdf5/reading/dataset_reader.hpp"
#include "virtual_dataset.hpp"

namespace headrace::hdf5 {

/// Whether the mappings that a region touches are all regular, in sources of the dataset's own type
/// that read directly. The region has been examined.
bool can_read_directly(const VirtualDataset& dataset, const Encoding& encoding,
                       const io::Region& region);

/// Makes the fastest reader for the parts of such a region. The dataset outlives it.
std::unique_ptr<io::ArrayReader> virtual_reader(const VirtualDataset& dataset,
                                                const Encoding& encoding, const io::Region& region);

}  // namespace headrace::hdf5
