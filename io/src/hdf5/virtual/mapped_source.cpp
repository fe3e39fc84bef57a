#include "mapped_source.hpp"

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/units.hpp>

#include "hdf5/file.hpp"
#include "hdf5/reading/dataset_reader.hpp"
#include "virtual_dataset.hpp"

namespace headrace::hdf5 {
namespace {

/// This ends the whole search, which in a circle of many sources would otherwise take for ever.
class NestedTooDeep : public IoError {
 public:
  NestedTooDeep() : IoError("virtual datasets lead in a circle, or too deep") {}
};

/// libhdf5's default cache of storage chunks, up to 8 MiB, is too much for each of many sources.
Handle access_with_small_cache() {
  constexpr std::string_view action = "open the dataset";
  Handle access(H5Pcreate(H5P_DATASET_ACCESS), action);
  check(H5Pset_chunk_cache(access, 521, 256 * KiB, H5D_CHUNK_CACHE_W0_DEFAULT), action);
  return access;
}

}  // namespace

MappedSource::MappedSource(SourceNames names, const SourceOwner& owner)
    : names_(std::move(names)), owner_(owner) {}

MappedSource::~MappedSource() = default;

const MappedSource::Facts& MappedSource::examine() {
  if (examined_) return facts_;
  path_ = find_source(names_.first, owner_.path);
  try {
    if (path_) {
      read_header();
    } else {
      facts_.problem =
          fmt::format("is missing; put that beside {}, or set HDF5_VDS_PREFIX to its folder",
                      owner_.path.filename().string());
    }
  } catch (const NestedTooDeep&) {
    throw;
  } catch (const Error& error) {
    facts_.problem = fmt::format("cannot be read: {}", error.what());
  }
  examined_ = true;
  return facts_;
}

void MappedSource::read_header() {
  constexpr int max_depth = 4;
  const std::shared_ptr<Open> opened = open();
  Dataset& dataset = opened->dataset;
  const Encoding encoding = dataset.require_readable();
  facts_.stamps = dataset.stamps();
  if (dataset.layout == H5D_VIRTUAL) {
    if (owner_.depth == max_depth) throw NestedTooDeep();
    nested_ = std::make_unique<VirtualDataset>(dataset, owner_.depth + 1);
  } else if (H5Tequal(dataset.type, owner_.type) > 0 && can_read_directly(dataset, encoding)) {
    facts_.direct = direct_layout_of(dataset);
  }
  facts_.shape = dataset.shape();
  facts_.decoding_bytes = library_decoding_bytes(dataset);
}

std::string MappedSource::name() const {
  return fmt::format("{}::{}", path_.value_or(names_.first).string(), names_.second);
}

bool MappedSource::is_in_open_owner() const { return names_.first == "." && owner_.file.valid(); }

std::shared_ptr<MappedSource::Open> MappedSource::open() const {
  if (std::shared_ptr<Open> opened = cached_.find()) return opened;
  // With the Lock taken first, threads that want the same file open it only once.
  const Lock lock;
  return cached_.get([&] {
    const Handle file =
        is_in_open_owner() ? open_file_of(owner_.file) : open_input(path_.value_or(names_.first));
    std::shared_ptr<Open> opened(new Open{{file, names_.second, access_with_small_cache()}});
    if (!is_in_open_owner()) {
      for (const io::Stamp& stamp : facts_.stamps) stamp.verify_by_name();
    }
    return opened;
  });
}

std::shared_ptr<const Dataset> MappedSource::dataset() const {
  const std::shared_ptr<Open> opened = open();
  return {opened, &opened->dataset};
}

std::shared_ptr<const io::ChunkedReader> MappedSource::reader() const {
  const std::shared_ptr<Open> opened = open();
  const std::scoped_lock making(opened->mutex);
  if (!opened->reader) {
    const Lock lock;
    opened->reader = direct_reader(opened->dataset, addresses_);
  }
  return {opened, &*opened->reader};
}

}  // namespace headrace::hdf5
