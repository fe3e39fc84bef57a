#include "chunk_listing.hpp"

#include <limits>

#include <headrace/toolkit/grid.hpp>

#include "hdf5/file.hpp"

#if H5_VERSION_GE(1, 12, 3) || (H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 10)
#define HEADRACE_HAS_H5DCHUNK_ITER
#endif

namespace headrace::hdf5 {
namespace {

#ifdef HEADRACE_HAS_H5DCHUNK_ITER
constexpr std::int64_t max_listed_chunks = std::numeric_limits<std::int64_t>::max();
#else
/// Without the iterator each address takes a search of the whole index: 0.2 s for this many in all.
constexpr std::int64_t max_listed_chunks = 4096;
#endif

toolkit::Grid grid_of(const Dataset& dataset) {
  const Shape shape = dataset.shape();
  return {Box::whole(shape), dataset.layout == H5D_CHUNKED ? Shape(dataset.storage_chunk) : shape};
}

using Entries = std::vector<io::ChunkIndex::Entry>;

#ifdef HEADRACE_HAS_H5DCHUNK_ITER
void add_entries(hid_t dataset, const toolkit::Grid& grid, Entries& entries) {
  const auto add = [&](const hsize_t* origin, auto skipped, haddr_t address, auto bytes, void*) {
    Index position = grid.cell();
    for (int axis = 0; axis < position.rank(); ++axis) {
      position[axis] = static_cast<std::int64_t>(origin[axis]) / grid.cell()[axis];
      // A SWMR writer may have added storage chunks since the shape was read.
      if (position[axis] >= grid.counts()[axis]) return;
    }
    entries.push_back({grid.number_of(position), static_cast<std::int64_t>(address),
                       static_cast<std::int64_t>(bytes), skipped});
  };
  if (H5Dget_storage_size(dataset) == 0) return;
  check(iterate(std::bind_front(H5Dchunk_iter, dataset, H5P_DEFAULT), add),
        "list the storage chunks");
}
#else
void add_entries(hid_t dataset, const toolkit::Grid& grid, Entries& entries) {
  for (std::int64_t number = 0; number < grid.size(); ++number) {
    unsigned skipped = 0;
    haddr_t address = HADDR_UNDEF;
    hsize_t bytes = 0;
    check(H5Dget_chunk_info_by_coord(dataset, dimensions(grid[number].origin).data(), &skipped,
                                     &address, &bytes),
          "list the storage chunks");
    if (address == HADDR_UNDEF) continue;
    entries.push_back(
        {number, static_cast<std::int64_t>(address), static_cast<std::int64_t>(bytes), skipped});
  }
}
#endif

}  // namespace

bool can_list_chunks(const Dataset& dataset) {
  if (dataset.shape().product() == 0) return false;
  if (dataset.layout == H5D_CONTIGUOUS) return H5Pget_external_count(dataset.creation) == 0;
  if (dataset.layout != H5D_CHUNKED) return false;
  // Versions of libhdf5 disagree on whether addresses count the user block, and all report wrong
  // ones from the index that the format of 1.10 has for one unlimited axis, if that is not the
  // first.
  H5D_chunk_index_t index{};
  check(H5Dget_chunk_index_type(dataset.handle, &index), "read the dataset's properties");
  const bool misreported = index == H5D_CHUNK_IDX_EARRAY && dataset.unlimited_axes[0] > 0;
  return !misreported && !has_user_block(dataset.handle) &&
         grid_of(dataset).size() <= max_listed_chunks;
}

io::ChunkIndex list_chunks(const Dataset& dataset) {
  const toolkit::Grid grid = grid_of(dataset);
  Entries entries;
  if (dataset.layout == H5D_CHUNKED) {
    add_entries(dataset.handle, grid, entries);
  } else if (H5Dget_storage_size(dataset.handle) > 0) {
    const haddr_t address = check(H5Dget_offset(dataset.handle), "find the data");
    entries.push_back({0, static_cast<std::int64_t>(address)});
  }
  if (has_raw_edges(dataset)) {
    for (io::ChunkIndex::Entry& entry : entries) {
      if (grid[entry.number].shape != grid.cell()) entry.skipped = ~0U;
    }
  }
  return {grid.counts(), std::move(entries)};
}

bool has_raw_edges(const Dataset& dataset) {
  unsigned options = 0;
  if (!dataset.filters.empty())
    check(H5Pget_chunk_opts(dataset.creation, &options), "read the dataset's properties");
  return (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0;
}

}  // namespace headrace::hdf5
