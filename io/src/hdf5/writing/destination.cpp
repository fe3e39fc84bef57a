#include "destination.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <unistd.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>

#include "hdf5/attributes.hpp"
#include "hdf5/file.hpp"
#include "hdf5/links.hpp"
#include "hdf5/metadata/ownership.hpp"
#include "hdf5/netcdf.hpp"
#include "hdf5/scales.hpp"
#include "shard_names.hpp"

namespace headrace::hdf5 {
namespace {

namespace fs = std::filesystem;

/// Replacing one of a dataset's names would leave the others with the old values. They are replaced
/// together only through the name that NeXus marks as the original.
void require_no_link(hid_t file, const std::string& name) {
  std::optional<std::string> target = target_of_link(file, name);
  if (!target) {
    const std::vector<std::string> others = other_names(file, name);
    if (others.empty()) return;
    target = Attribute(Dataset(file, name).handle, "target").text();
    if (target == name) return;
    if (std::ranges::count(others, target) == 0) {
      throw IoError(fmt::format(
          "it is also named {}, and so is never replaced; choose another name", others[0]));
    }
  }
  throw IoError(fmt::format("it is a link to {}; write to that instead, or choose another name",
                            target.value_or("")));
}

void require_replaceable(hid_t file, const std::string& name, bool force) {
  if (const Handle old(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
      old.valid() &&
      (Attribute(old, "REFERENCE_LIST").count() > 0 ||
       (Attribute(old, dimension_id).exists() && !Attribute(old, "headrace_version").exists())) &&
      is_scale(old)) {
    throw IoError(
        "it is a dimension scale of other datasets, and is never replaced; choose another name");
  }
  require_no_link(file, name);
  if (!force) throw IoError("it exists already; choose another name, or replace it with --force");
}

void require_free(hid_t file, const std::string& dataset, bool force) {
  for (const std::string& name : lineage(dataset)) {
    if (!has_link(file, name)) return;
    const Handle group(H5Gopen2(file, name.c_str(), H5P_DEFAULT));
    if (name == dataset) {
      if (group.valid())
        throw IoError("it is a group, which is never replaced; choose another name");
      require_replaceable(file, name, force);
    } else if (!group.valid()) {
      throw IoError(fmt::format("{} is not a group, so it cannot hold a dataset", name));
    } else if (file_of(group) != file_of(file)) {
      throw IoError(fmt::format("{} is a link into {}; write to that file instead", name,
                                file_of(group).string()));
    }
  }
}

}  // namespace

Destination::Destination(const fs::path& file, const std::string& dataset, bool force,
                         fs::path model)
    : file_(io::writable_place(file)),
      dataset_(absolute_name(dataset)),
      force_(force),
      model_(std::move(model)) {
  if (dataset_ == "/")
    throw IoError("the root is a group, which is never replaced; name a dataset");
  data_model_ = data_model_of(file, open_checked());
}

void Destination::require_fit(DType dtype, const Compression& compression) const {
  require_fit_for(data_model_, dataset_, dtype, compression);
}

std::unique_ptr<Draft> Destination::next_version(std::int64_t contiguous_bytes,
                                                 const std::stop_token& stop) const {
  auto atomic_file = std::make_unique<io::AtomicFile>(file_, stop, model_);
  const Handle current = open_checked();
  const Lock lock;
  // Starting afresh saves copying the dataset that is replaced.
  const bool afresh = !current.valid() || holds_only(current, dataset_);
  if (!afresh) atomic_file->copy_destination();
  auto draft = opened(std::move(atomic_file), contiguous_bytes);
  if (has_link(draft->file(), dataset_)) draft->remove_dataset();
  return draft;
}

std::unique_ptr<Draft> Destination::first_draft(std::int64_t contiguous_bytes,
                                                const Delivery& delivery) const {
  if (!delivery.irreplaceable) return next_version(contiguous_bytes, delivery.stop);
  // The file's other objects join the results when those are complete, and so cannot cost them.
  auto atomic_file = io::AtomicFile::for_results(file_, delivery, model_);
  atomic_file->mark_stale();
  const Lock lock;
  return opened(std::move(atomic_file), contiguous_bytes);
}

std::unique_ptr<Draft> Destination::resumed_draft(const Delivery& delivery) const {
  return std::make_unique<Draft>(std::make_unique<io::AtomicFile>(file_, delivery, model_),
                                 dataset_, data_model_);
}

std::unique_ptr<Draft> Destination::opened(std::unique_ptr<io::AtomicFile> atomic_file,
                                           std::int64_t contiguous_bytes) const {
  auto draft = std::make_unique<Draft>(std::move(atomic_file), dataset_, data_model_);
  // Data that starts on a huge page shares none between the pieces of two threads.
  draft->open(contiguous_bytes >= 16 * detail::huge_page_bytes ? detail::huge_page_bytes : 1);
  return draft;
}

void Destination::install(const std::function<Draft&()>& finished, bool sync,
                          const std::stop_token& stop) const {
  const detail::Descriptor turn = io::lock_folder_of(file_, stop);
  const Handle keeps_writers_out = open_checked();
  std::vector<fs::path> replaced = shards_behind(keeps_writers_out, dataset_);
  // Other hard links keep the old master, which needs its shards.
  if (!replaced.empty() && fs::hard_link_count(file_) > 1) replaced.clear();
  finished().atomic_file().install(sync || !replaced.empty());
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
