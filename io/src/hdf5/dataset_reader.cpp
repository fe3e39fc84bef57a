#include "dataset_reader.hpp"

#include <algorithm>

#include "direct_reader.hpp"
#include "virtual_reader.hpp"

namespace headrace::hdf5 {
namespace {

std::int64_t largest_decoded(const std::vector<const Dataset*>& datasets) {
  std::int64_t largest = 0;
  for (const Dataset* dataset : datasets) {
    if (dataset && !dataset->filters.empty())
      largest = std::max(largest, dataset->storage_chunk_bytes());
  }
  return largest;
}

}  // namespace

Reading reading_of(const Dataset& dataset, const Encoding& encoding) {
  Files files = dataset.files();
  if (dataset.layout != H5D_VIRTUAL) {
    if (DirectReader::can_read(dataset, encoding))
      return {std::make_unique<DirectReader>(dataset), files};
    return {library_reader(dataset, encoding, largest_decoded({&dataset})), files};
  }
  VirtualSources sources(dataset);
  files.insert(files.end(), sources.files().begin(), sources.files().end());
  if (auto boxes = plain_boxes(dataset, encoding, sources))
    return {virtual_reader(dataset, std::move(sources), std::move(*boxes)), files};
  return {library_reader(dataset, encoding, largest_decoded(sources.by_mapping())), files};
}

bool reads_directly(const Dataset& dataset, const Encoding& encoding) {
  if (dataset.layout != H5D_VIRTUAL) return DirectReader::can_read(dataset, encoding);
  return plain_boxes(dataset, encoding, VirtualSources(dataset)).has_value();
}

}  // namespace headrace::hdf5
