#include "erasure.hpp"

#include <vector>

#include <headrace/error.hpp>

#include "disk_space.hpp"
#include "hdf5/attributes.hpp"
#include "hdf5/reading/chunk_listing.hpp"

namespace headrace::hdf5 {
namespace {

constexpr const char* removing = "remove the old dataset";

/// Its addresses do not count the user block.
std::vector<H5F_sect_info_t> free_sections_of(hid_t file) {
  std::vector<H5F_sect_info_t> sections(
      check(H5Fget_free_sections(file, H5FD_MEM_DEFAULT, 0, nullptr), removing));
  if (!sections.empty())
    check(H5Fget_free_sections(file, H5FD_MEM_DEFAULT, sections.size(), sections.data()), removing);
  return sections;
}

/// A file may have been created to forget the space that is freed in it, or the smaller parts.
bool tracks_free_space(hid_t creation) {
  H5F_fspace_strategy_t strategy{};
  hsize_t threshold = 0;
  check(H5Pget_file_space_strategy(creation, &strategy, nullptr, &threshold), removing);
  return threshold <= 1 && strategy != H5F_FSPACE_STRATEGY_AGGR &&
         strategy != H5F_FSPACE_STRATEGY_NONE;
}

/// Values that lie in an object's header or in a heap are not freed along with the dataset.
void overwrite(const Dataset& dataset) {
  const Handle space(H5Dget_space(dataset.handle), removing);
  Values zeros(dataset.type, space);
  check(H5Dwrite(dataset.handle, dataset.type, H5S_ALL, H5S_ALL, H5P_DEFAULT, zeros.data()),
        removing);
  check(H5Fflush(dataset.handle, H5F_SCOPE_LOCAL), removing);
}

void erase_by_address(const Dataset& dataset, detail::DescriptorView descriptor) {
  if (!can_list_chunks(dataset)) {
    throw IoError(
        "its old values cannot be erased, since the file keeps no list of its free space; choose "
        "another name");
  }
  const auto all_bytes = static_cast<std::int64_t>(H5Dget_storage_size(dataset.handle));
  for (const io::ChunkIndex index = list_chunks(dataset); const auto& entry : index.entries())
    io::erase(descriptor, entry.address, dataset.layout == H5D_CHUNKED ? entry.bytes : all_bytes);
}

void erase_what_stays_allocated(hid_t file, const std::string& name, bool tracked,
                                detail::DescriptorView descriptor) {
  Handle handle(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  if (!handle.valid()) return;
  const Dataset dataset(std::move(handle));
  if (dataset.layout == H5D_VIRTUAL || H5Pget_external_count(dataset.creation) > 0 ||
      H5Dget_storage_size(dataset.handle) == 0) {
    return;
  }
  if (dataset.layout == H5D_COMPACT || H5Tdetect_class(dataset.type, H5T_VLEN) > 0 ||
      H5Tis_variable_str(dataset.type) > 0) {
    overwrite(dataset);
  }
  if (!tracked && dataset.layout != H5D_COMPACT) erase_by_address(dataset, descriptor);
}

}  // namespace

void remove_and_erase(hid_t file, const std::string& dataset, detail::DescriptorView descriptor) {
  const Handle creation(H5Fget_create_plist(file), removing);
  erase_what_stays_allocated(file, dataset, tracks_free_space(creation), descriptor);
  check(H5Ldelete(file, dataset.c_str(), H5P_DEFAULT), removing);
  // This cuts off what was at the end of the file.
  check(H5Fflush(file, H5F_SCOPE_LOCAL), removing);

  hsize_t user_block = 0;
  check(H5Pget_userblock(creation, &user_block), removing);
  for (const auto& [address, bytes] : free_sections_of(file)) {
    io::erase(descriptor, static_cast<std::int64_t>(user_block + address),
              static_cast<std::int64_t>(bytes));
  }
}

}  // namespace headrace::hdf5
