#include "destination.hpp"

#include <algorithm>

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

std::unique_ptr<Draft> Destination::next_version(std::int64_t contiguous_bytes,
                                                 const std::stop_token& stop) const {
  auto replacement = std::make_unique<io::Replacement>(file_, stop);
  const Handle current = open_checked();
  const Lock lock;
  const bool afresh = !current.valid() || holds_only(current, dataset_);
  if (!afresh) replacement->copy_destination();

  auto draft = std::make_unique<Draft>(std::move(replacement), dataset_);
  // Data that starts on a huge page shares none between the pieces of two threads.
  draft->open(contiguous_bytes >= 16 * detail::huge_page_bytes ? detail::huge_page_bytes : 1);
  if (has_link(draft->file(), dataset_)) {
    detach_scales(draft->file(), dataset_);
    check(H5Ldelete(draft->file(), dataset_.c_str(), H5P_DEFAULT), "remove the old dataset");
  }
  return draft;
}

void Destination::install(const std::function<Draft&()>& finished, bool sync,
                          const std::stop_token& stop) const {
  const detail::Descriptor turn = io::lock_folder_of(file_, stop);
  const Handle keeps_writers_out = open_checked();
  const std::vector<fs::path> replaced = shards_behind(keeps_writers_out, dataset_);
  finished().replacement().install(sync || !replaced.empty());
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
