#include <cstring>

#include "dataset_reader.hpp"
#include "hdf5/dataspace.hpp"
#include "hdf5/filters.hpp"

namespace headrace::hdf5 {
namespace {

class LibraryReader final : public io::ArrayReader {
 public:
  LibraryReader(const Dataset& dataset, const Encoding& encoding)
      : dataset_(dataset.handle),
        type_(transfer_type(dataset.type, encoding)),
        element_bytes_(H5Tget_size(type_)),
        layout_{.storage_chunk = Shape(dataset.storage_chunk),
                .decoded_whole = !dataset.filters.empty(),
                .serial = true,
                .host_bytes = library_decoding_bytes(dataset)} {
    offer_filters();
  }

  [[nodiscard]] Layout layout() const override { return layout_; }

  void read(const io::Region& region, std::byte* to,
            std::span<std::byte> /*scratch*/) const override {
    // A dataset that never writes fill values leaves the buffer as it was, where it has no data.
    std::memset(to, 0, region.count.product() * element_bytes_);

    const Lock lock;
    const Handle in_memory = space_of(region.count);
    const Handle in_file(H5Dget_space(dataset_), "select elements");
    select(in_file, region);
    check(H5Dread(dataset_, type_, in_memory, in_file, H5P_DEFAULT, to), "decode the data");
  }

 private:
  hid_t dataset_;
  Handle type_;
  std::size_t element_bytes_;
  Layout layout_;
};

}  // namespace

std::unique_ptr<io::ArrayReader> library_reader(const Dataset& dataset, const Encoding& encoding) {
  return std::make_unique<LibraryReader>(dataset, encoding);
}

std::int64_t library_decoding_bytes(const Dataset& dataset) {
  // libhdf5 holds a storage chunk both as stored and as decoded.
  return dataset.filters.empty() ? 0 : 2 * dataset.storage_chunk_bytes();
}

}  // namespace headrace::hdf5
