#include "source.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/hdf5.hpp>

#include "byte_order.hpp"
#include "catalogue.hpp"
#include "conventions.hpp"
#include "file.hpp"

namespace headrace {
namespace hdf5 {

DatasetSource::DatasetSource(std::string name, Dataset dataset, const Encoding& encoding,
                             const io::Selection& selection)
    : Source(std::move(name), selection.shape(), encoding.dtype),
      dataset_(std::move(dataset)),
      encoding_(encoding),
      selection_(selection) {
  auto [reader, files] = reading_of(dataset_, encoding);
  reader_ = std::move(reader);
  for (const std::filesystem::path& file : files) stamps_.emplace_back(file);
}

std::string DatasetSource::signature() const {
  if (stamps_.empty()) return name();
  std::string files;
  for (const io::Stamp& stamp : stamps_) files += stamp.signature();
  const Lock lock;
  const std::string path = text_from(
      [&](char* text, std::size_t size) { return H5Iget_name(dataset_.handle, text, size); });
  return signature_of(files, path, selection_.signature());
}

void DatasetSource::verify() const {
  for (const io::Stamp& stamp : stamps_) stamp.verify();
}

Packing DatasetSource::packing() const try {
  const Lock lock;
  return packing_of(dataset_.handle, dtype());
} catch (Error& error) {
  error.locate(name());
  throw;
}

void DatasetSource::read(const Block& piece, std::span<std::byte> scratch) const {
  reader_->read(selection_.region_of(piece.box), piece.data, scratch);
  io::make_native(piece, encoding_.big_endian);
}

detail::Delegation DatasetSource::delegation() const {
  // Only the host makes a bool of any byte.
  if (dtype() == DType::boolean) return detail::Delegation::impossible;
  return std::max(reader_->delegation(), encoding_.big_endian ? detail::Delegation::possible
                                                              : detail::Delegation::impossible);
}

bool DatasetSource::delegate(const Block& buffer, const Box& box, const detail::Uplink& uplink,
                             std::span<std::byte> scratch) const try {
  io::Parcel parcel(uplink, static_cast<int>(size_of(dtype())), encoding_.big_endian);
  const io::Region region = selection_.region_of(box);
  std::byte* to = buffer.address_of(box.origin);
  if (reader_->delegation() != detail::Delegation::impossible) {
    const Index strides = row_major_strides(buffer.box.shape, size_of(dtype()));
    Index stored_strides = Index::filled(region.count.rank(), 0);
    for (int axis = 0; axis < box.rank(); ++axis)
      stored_strides[selection_.stored_axis(axis)] = strides[axis];
    reader_->delegate(region, to, stored_strides, scratch, parcel);
  } else {
    parcel.aim({to, detail::Runs::between(buffer.box.shape, box.shape, box.shape, dtype()), 0});
    const std::size_t bytes = size_of(box.shape, dtype());
    std::byte* room = parcel.room_for(bytes);
    if (!room) return false;
    reader_->read(region, room, scratch);
    parcel.add_elements({room, bytes});
  }
  parcel.send();
  return !parcel.declined();
} catch (const IoError&) {
  return false;
}

}  // namespace hdf5

std::shared_ptr<Source> hdf5_source(const std::filesystem::path& file, const std::string& dataset,
                                    std::string_view slices) {
  const hdf5::Lock lock;
  const hdf5::Handle handle = hdf5::open_to_read(file);
  const std::string name =
      dataset.empty() ? hdf5::default_dataset(handle) : hdf5::absolute_name(dataset);
  const std::string location = fmt::format("{}::{}", file.string(), name);
  try {
    hdf5::Dataset found(handle, name);
    const hdf5::Encoding encoding = found.require_readable();
    const io::Selection selection(found.shape(), slices);
    return std::make_shared<hdf5::DatasetSource>(
        slices.empty() ? location : fmt::format("{}[{}]", location, slices), std::move(found),
        encoding, selection);
  } catch (Error& error) {
    error.locate(location);
    throw;
  }
}

}  // namespace headrace
