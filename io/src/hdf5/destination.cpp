#include "destination.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>

#include "attributes.hpp"
#include "file.hpp"
#include "scales.hpp"
#include "shard_names.hpp"

namespace headrace::hdf5 {
namespace {

namespace fs = std::filesystem;

void require_free(hid_t file, const std::string& dataset, bool force) {
  for (const std::string& name : lineage(dataset)) {
    if (!has_link(file, name)) return;
    const Handle group(H5Gopen2(file, name.c_str(), H5P_DEFAULT));
    if (name == dataset) {
      if (group.valid())
        throw IoError("it is a group, which is never replaced; choose another name");
      if (const Handle old(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
          old.valid() && Attribute(old, "REFERENCE_LIST").count() > 0) {
        throw IoError(
            "it is a dimension scale of other datasets, and is never replaced; choose another "
            "name");
      }
      if (!force)
        throw IoError("it exists already; choose another name, or replace it with --force");
    } else if (!group.valid()) {
      throw IoError(fmt::format("{} is not a group, so it cannot hold a dataset", name));
    } else if (file_of(group) != file_of(file)) {
      throw IoError(fmt::format("{} is a link into {}; write to that file instead", name,
                                file_of(group).string()));
    }
  }
}

/// Whether nothing would be lost by starting afresh, which saves copying the dataset that is
/// replaced.
bool holds_only(hid_t file, const std::string& dataset) {
  if (!has_link(file, dataset) || has_user_block(file)) return false;
  std::vector<std::string> groups = lineage(dataset);
  groups.back() = "/";
  return std::ranges::all_of(groups, [&](const std::string& name) {
    const Handle group(H5Gopen2(file, name.c_str(), H5P_DEFAULT), "open a group");
    H5G_info_t info{};
    check(H5Gget_info(group, &info), "read a group");
    return info.nlinks == 1 && attribute_names(group).empty();
  });
}

}  // namespace

Destination::Destination(const fs::path& file, const std::string& dataset, bool force)
    : file_(io::writable_place(file)), dataset_(absolute_name(dataset)), force_(force) {
  if (dataset_ == "/")
    throw IoError("the root is a group, which is never replaced; name a dataset");
  std::ignore = open_checked();
}

Draft Destination::next_version(std::int64_t contiguous_bytes) const {
  auto replacement = std::make_unique<io::Replacement>(file_);
  const Handle current = open_checked();
  const Lock lock;
  const bool afresh = !current.valid() || holds_only(current, dataset_);
  if (!afresh) replacement->copy_destination();

  // Data that starts on a huge page shares none between the pieces of two threads.
  const std::int64_t alignment =
      contiguous_bytes >= 16 * detail::huge_page_bytes ? detail::huge_page_bytes : 1;
  replacement->require_room(contiguous_bytes + alignment, metadata_bytes);

  const Handle access(H5Pcreate(H5P_FILE_ACCESS), "prepare the file");
  check(H5Pset_fapl_sec2(access), "prepare the file");
  check(H5Pset_alignment(access, alignment, alignment), "prepare the file");
  // Older formats have no room for attributes past 64 KiB.
  check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_LATEST), "prepare the file");
  // netCDF adds only to files that keep this order.
  const Handle creation(H5Pcreate(H5P_FILE_CREATE), "prepare the file");
  check(H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED),
        "prepare the file");
  const char* path = replacement->path().c_str();
  Handle file(afresh ? H5Fcreate(path, H5F_ACC_TRUNC, creation, access)
                     : H5Fopen(path, H5F_ACC_RDWR, access),
              "prepare the file");
  // ext4 writes out a file that was truncated when it is next closed. It is still empty now.
  if (afresh) close(open(path, O_RDONLY | O_CLOEXEC));
  if (has_link(file, dataset_)) {
    detach_scales(file, dataset_);
    check(H5Ldelete(file, dataset_.c_str(), H5P_DEFAULT), "remove the old dataset");
  }
  return {std::move(replacement), std::move(file), dataset_};
}

void Destination::install(const std::function<Draft&()>& finished, bool sync) const {
  const detail::Descriptor turn = io::lock_folder_of(file_);
  const Handle keeps_writers_out = open_checked();
  const std::vector<fs::path> replaced = shards_behind(keeps_writers_out, dataset_);
  finished().replacement().install(sync);
  for (std::error_code ignored; const fs::path& shard : replaced) fs::remove(shard, ignored);
}

Handle Destination::open_checked() const {
  std::error_code unseen;
  if (!fs::exists(file_, unseen)) return {};
  if (access(file_.c_str(), W_OK) != 0) detail::throw_system_error("write to the file");
  if (fs::is_regular_file(file_) && fs::is_empty(file_)) return {};

  const Lock lock;
  Handle file = open_to_read(file_);
  if (is_open_for_writing(file))
    throw IoError("this program has the file open for writing; close it first");
  require_free(file, dataset_, force_);
  return file;
}

}  // namespace headrace::hdf5
