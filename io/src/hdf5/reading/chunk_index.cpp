#include "chunk_index.hpp"

#include <algorithm>
#include <limits>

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

}  // namespace

bool ChunkIndex::can_list(const Dataset& dataset) {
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

ChunkIndex::ChunkIndex(const Dataset& dataset) : grid_(grid_of(dataset)) {
  if (dataset.layout == H5D_CHUNKED) {
    list_chunks(dataset.handle);
    std::ranges::sort(entries_, {}, &Entry::number);
    for (const Entry& entry : entries_) longest_ = std::max(longest_, entry.bytes);
  } else if (H5Dget_storage_size(dataset.handle) > 0) {
    const haddr_t address = check(H5Dget_offset(dataset.handle), "find the data");
    entries_.push_back({0, static_cast<std::int64_t>(address)});
  }
}

#ifdef HEADRACE_HAS_H5DCHUNK_ITER
void ChunkIndex::list_chunks(hid_t dataset) {
  const auto add = [&](const hsize_t* origin, auto skipped, haddr_t address, auto bytes, void*) {
    Index position = grid_.cell();
    for (int axis = 0; axis < position.rank(); ++axis) {
      position[axis] = static_cast<std::int64_t>(origin[axis]) / grid_.cell()[axis];
      // A SWMR writer may have added storage chunks since the shape was read.
      if (position[axis] >= grid_.counts()[axis]) return;
    }
    entries_.push_back({grid_.number_of(position), static_cast<std::int64_t>(address),
                        static_cast<std::int64_t>(bytes), skipped});
  };
  if (H5Dget_storage_size(dataset) == 0) return;
  check(iterate(std::bind_front(H5Dchunk_iter, dataset, H5P_DEFAULT), add),
        "list the storage chunks");
}
#else
void ChunkIndex::list_chunks(hid_t dataset) {
  for (std::int64_t number = 0; number < grid_.size(); ++number) {
    unsigned skipped = 0;
    haddr_t address = HADDR_UNDEF;
    hsize_t bytes = 0;
    check(H5Dget_chunk_info_by_coord(dataset, dimensions(grid_[number].origin).data(), &skipped,
                                     &address, &bytes),
          "list the storage chunks");
    if (address == HADDR_UNDEF) continue;
    entries_.push_back(
        {number, static_cast<std::int64_t>(address), static_cast<std::int64_t>(bytes), skipped});
  }
}
#endif

const ChunkIndex::Entry* ChunkIndex::find(const Index& position) const {
  const std::int64_t number = grid_.number_of(position);
  const auto entry = std::ranges::lower_bound(entries_, number, {}, &Entry::number);
  return entry != entries_.end() && entry->number == number ? &*entry : nullptr;
}

}  // namespace headrace::hdf5
