#include "source.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>
#include <headrace/signature.hpp>

#include "catalogue.hpp"
#include "dataset_reader.hpp"
#include "direct_reader.hpp"
#include "hdf5/file.hpp"
#include "hdf5/metadata/metadata_reader.hpp"
#include "hdf5/netcdf.hpp"
#include "hdf5/records.hpp"
#include "hdf5/scales.hpp"
#include "hdf5/virtual/virtual_reader.hpp"

namespace headrace::hdf5 {
namespace {

/// A dataset that has been opened and checked.
struct Opened {
  Dataset dataset;  ///< It is open for any reader, since that keeps writers out of the file.
  std::unique_ptr<VirtualDataset> mapped{};  ///< It is null unless the dataset is virtual.
  Encoding encoding{};
  std::vector<std::string> members{};
  std::optional<io::RecordSelection> records{};
};

class DatasetSource final : public io::StoredSource {
 public:
  /// The Lock is held. The array has no reader yet, and may be longer than what the dataset stores.
  DatasetSource(Opened opened, io::StoredArray array, std::string_view slices);
  DatasetSource(const DatasetSource&) = delete;
  DatasetSource& operator=(const DatasetSource&) = delete;
  /// The reader refers to the dataset, and so must go first.
  ~DatasetSource() override { array_.reader.reset(); }

  [[nodiscard]] Packing packing() const override;
  void require(const Box& box) const override;
  [[nodiscard]] std::string signature() const override;

 private:
  /// Returns the part of a box that the dataset stores, which lacks the records that it is short
  /// of.
  [[nodiscard]] io::Region stored_region(const Box& box) const;

  /// Describes the first and the last elements.
  [[nodiscard]] std::string sample() const;

  Dataset dataset_;
  std::unique_ptr<VirtualDataset> mapped_;
  std::vector<std::string> members_;
  io::Stamps own_stamps_;  ///< The array's stamps also have the sources that hold the selection.
};

DatasetSource::DatasetSource(Opened opened, io::StoredArray array, std::string_view slices)
    : StoredSource(std::move(array), slices),
      dataset_(std::move(opened.dataset)),
      mapped_(std::move(opened.mapped)),
      members_(std::move(opened.members)),
      own_stamps_(dataset_.stamps()) {
  array_.stamps = own_stamps_;
  std::unique_ptr<io::ArrayReader> reader;
  if (mapped_) {
    const io::Region region = stored_region(Box::whole(shape()));
    mapped_->examine(region);
    mapped_->add_stamps(array_.stamps);
    reader = virtual_reader(*mapped_, opened.encoding, region);
  } else if (can_read_directly(dataset_, opened.encoding)) {
    std::shared_ptr<const io::ChunkIndex> index;
    reader = direct_reader(dataset_, index);
  } else {
    reader = library_reader(dataset_, opened.encoding);
  }
  const Shape stored = dataset_.shape();
  if (!std::equal(stored.begin(), stored.end(), array_.metadata.shape().begin())) {
    if (!is_number(opened.encoding.dtype))
      throw IoError("it is shorter than its unlimited dimension, and has no fill value");
    reader = padded_reader(std::move(reader), dataset_, opened.encoding);
  }
  if (opened.records) reader = io::record_reader(std::move(reader), *opened.records);
  array_.reader = std::move(reader);
}

io::Region DatasetSource::stored_region(const Box& box) const {
  io::Region region = selection().region_of(box).leading(dataset_.shape().rank());
  const std::optional<Box> share = region.share_in(Box::whole(dataset_.shape()));
  region.count = share ? share->shape : Shape::filled(region.count.rank(), 0);
  return region;
}

std::string DatasetSource::signature() const {
  io::Stamps stamps = own_stamps_;
  std::string path;
  {
    const Lock lock;
    // Journals know a virtual dataset by all of its sources, whichever of them are selected.
    if (mapped_) {
      mapped_->examine_all_sources();
      mapped_->add_stamps(stamps);
    }
    path = text_from(
        [&](char* text, std::size_t size) { return H5Iget_name(dataset_.handle, text, size); });
  }
  if (stamps.empty()) return name();
  for (const std::string& member : members_) path += '/' + member;
  std::string files;
  for (const io::Stamp& stamp : stamps) files += stamp.signature();
  // Such a stamp would not show that another acquisition has overwritten the file.
  if (std::ranges::any_of(stamps, &io::Stamp::allows_appends)) files += sample();
  return signature_of(files, path, selection().signature());
}

std::string DatasetSource::sample() const try {
  if (shape().product() == 0) return {};
  Box first = Box::whole(shape());
  Box last = first;
  std::int64_t elements = 1 << 16;
  for (int axis = first.rank() - 1; axis >= 0; --axis) {
    const std::int64_t extent = axis == 0 ? 1 : std::min(shape()[axis], elements);
    first.set(axis, 0, extent);
    last.set(axis, shape()[axis] - extent, shape()[axis]);
    elements /= extent;
  }
  const std::int64_t scratch_bytes = std::max(layout().scratch_bytes, 3 * detail::page_bytes);
  const detail::Allocation pages = detail::allocate_pages(scratch_bytes);
  const std::span scratch(pages.get(), scratch_bytes);
  const std::int64_t bytes = size_of(first.shape, dtype());
  std::string values(2 * bytes, '\0');
  auto* to = reinterpret_cast<std::byte*>(values.data());
  read({to, dtype(), first}, scratch);
  read({to + bytes, dtype(), last}, scratch);
  return values;
} catch (const IoError&) {
  // The job reports this itself if it needs those elements.
  return {};
}

void DatasetSource::require(const Box& box) const try {
  if (mapped_) mapped_->require(stored_region(box));
} catch (Error& error) {
  error.locate(name());
  throw;
}

Packing DatasetSource::packing() const {
  if (const Lock lock; is_placeholder(dataset_.handle))
    throw IoError(name() + ": it is a dimension of netCDF that has no values");
  return Source::packing();
}

/// Splits a name into that of a compound dataset and the path of a member, which may be empty.
std::pair<std::string, std::string> table_and_member(hid_t file, const std::string& name) {
  if (has_link(file, name)) return {name, ""};
  for (const std::string& path : lineage(name)) {
    const Handle table = try_open_dataset(file, path, H5P_DEFAULT);
    if (!table.valid() || path == name) continue;
    if (H5Tget_class(Handle(H5Dget_type(table), "read the dataset's type")) == H5T_COMPOUND)
      return {path, name.substr(path.size() + 1)};
  }
  return {name, ""};
}

/// A table's attributes say nothing about a member's values.
void describe_members(Metadata& metadata, const Opened& opened,
                      const io::RecordSelection& records) {
  const std::string& member = opened.members[0];
  if (H5Tget_class(opened.dataset.type) == H5T_COMPOUND) metadata.attributes = {};
  if (!member.empty()) metadata.name = std::filesystem::path(member).filename();
  for (const std::int64_t extent : records.extents) metadata.insert(metadata.rank(), extent);
  if (is_struct(records.dtype) && opened.members.size() == 1) {
    std::vector<std::string> names;
    const std::string prefix = member.empty() ? "" : member + '/';
    for (const std::string& path : numeric_members_of(opened.dataset.type)) {
      if (path.starts_with(prefix)) names.push_back(path.substr(prefix.size()));
    }
    metadata.attributes.set("members", std::move(names));
  }
  metadata.prune();
}

/// The Lock is held. @param members are paths, of which an empty one stands for the whole element.
io::StoredSourcePtr open_in(hid_t file, const std::string& location, const std::string& name,
                            const std::vector<std::string>& members, std::string_view slices) try {
  const std::string stored_name = stored_name_of(file, name);
  Opened opened{Dataset(file, stored_name)};
  opened.encoding = opened.dataset.require_readable();
  if (opened.dataset.layout == H5D_VIRTUAL)
    opened.mapped = std::make_unique<VirtualDataset>(opened.dataset);
  io::StoredArray array{.name = location,
                        .dtype = opened.encoding.dtype,
                        .big_endian = opened.encoding.big_endian,
                        .metadata = MetadataReader(file).read(stored_name, opened.dataset)};
  if (is_struct(array.dtype) || !members[0].empty()) {
    opened.encoding = record_encoding_of(opened.dataset.type).value_or(opened.encoding);
    opened.members = members;
    const io::RecordSelection& records =
        opened.records.emplace(select_members(opened.dataset.type, members));
    array.dtype = records.dtype;
    array.big_endian = false;
    describe_members(array.metadata, opened, records);
  }
  return std::make_shared<DatasetSource>(std::move(opened), std::move(array), slices);
} catch (Error& error) {
  error.locate(location);
  throw;
}

}  // namespace

io::StoredSourcePtr open_dataset(const std::filesystem::path& file, const std::string& dataset,
                                 std::string_view slices) {
  const Lock lock;
  const Handle handle = open_input(file);
  const std::string name = dataset.empty() ? default_dataset(handle) : absolute_name(dataset);
  const auto [table, member] = table_and_member(handle, name);
  return open_in(handle, fmt::format("{}::{}", file.string(), name), table, {member}, slices);
}

Members open_members(const std::filesystem::path& file, const std::vector<std::string>& names,
                     std::string_view slices) {
  const Lock lock;
  const Handle handle = open_input(file);
  const std::string table = table_and_member(handle, absolute_name(names[0])).first;
  std::vector<std::string> paths;
  std::int64_t bytes = 0;
  for (const std::string& name : names) {
    const auto [own_table, path] = table_and_member(handle, absolute_name(name));
    // A member's bytes are swapped in place, so it cannot be selected twice.
    if (own_table != table || path.empty() || std::ranges::count(paths, path) > 0) return {};
    const io::RecordSelection alone = select_members(Dataset(handle, table).type, {path});
    bytes += 2 * size_of(alone.dtype);
    if (alone.extents.rank() > 0 || is_struct(alone.dtype) || bytes > max_element_bytes) return {};
    paths.push_back(path);
  }

  Members members{
      open_in(handle, fmt::format("{}::{}", file.string(), table), table, paths, slices), {}};
  for (const auto& field : select_members(Dataset(handle, table).type, paths).fields)
    members.offsets.push_back(field.to);
  return members;
}

}  // namespace headrace::hdf5
