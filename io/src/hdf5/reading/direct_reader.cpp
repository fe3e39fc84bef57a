#include "direct_reader.hpp"

#include <headrace/error.hpp>

#include "chunked/addressed_reader.hpp"
#include "hdf5/file.hpp"

namespace headrace::hdf5 {
namespace {

/// The fill value is left out, since reading it takes calls of libhdf5.
io::ChunkFormat format_of(const Dataset& dataset) {
  return {Shape(dataset.layout == H5D_CHUNKED ? dataset.storage_chunk : dataset.extents),
          static_cast<std::int64_t>(H5Tget_size(dataset.type)), dataset.filters};
}

io::ChunkFormat format_with_fill(const Dataset& dataset) {
  io::ChunkFormat format = format_of(dataset);
  format.fill = dataset.fill_value();
  return format;
}

/// Returns 0 for a storage chunk that was never written, which some versions report as a failure.
hsize_t stored_bytes_at(hid_t dataset, const hsize_t* origin) {
  hsize_t bytes = 0;
  if (H5Dget_chunk_storage_size(dataset, origin, &bytes) >= 0) return bytes;
  const std::string cause = last_error();
  if (cause == "chunk storage is not allocated" || cause == "chunk address isn't defined") return 0;
  throw IoError(cause);
}

/// Has libhdf5 fetch filtered storage chunks one at a time. They are still decoded side by side.
class FetchingReader final : public io::ChunkedReader {
 public:
  explicit FetchingReader(const Dataset& dataset)
      : ChunkedReader(format_with_fill(dataset)),
        dataset_(dataset),
        raw_edges_(has_raw_edges(dataset)) {}

 protected:
  [[nodiscard]] std::optional<Encoded> get(const Index& position,
                                           codecs::MutableBytes room) const override {
    const auto coordinates = dimensions(format().origin_of(position));
    const Lock lock;
    std::size_t bytes = stored_bytes_at(dataset_.handle, coordinates.data());
    if (bytes == 0) return std::nullopt;
    require_room(bytes);
    std::uint32_t skipped = 0;
#if H5_VERSION_GE(2, 0, 0)
    check(H5Dread_chunk2(dataset_.handle, H5P_DEFAULT, coordinates.data(), &skipped, room.data(),
                         &bytes),
          "read it");
#else
    check(H5Dread_chunk(dataset_.handle, H5P_DEFAULT, coordinates.data(), &skipped, room.data()),
          "read it");
#endif
    const Box box{format().origin_of(position), format().storage_chunk};
    const bool is_raw = raw_edges_ && !Box::whole(dataset_.shape()).contains(box);
    return Encoded{room.first(bytes), is_raw ? ~0U : skipped};
  }

 private:
  const Dataset& dataset_;
  bool raw_edges_;
};

}  // namespace

bool can_read_directly(const Dataset& dataset, const Encoding& encoding) {
  const Handle file = open_file_of(dataset.handle);
  if (!encoding.plain || !has_default_driver(file) || is_open_for_writing(file)) return false;
  return dataset.filters.empty() ? can_list_chunks(dataset)
                                 : codecs::Pipeline::knows(dataset.filters);
}

Layout direct_layout_of(const Dataset& dataset) {
  return dataset.layout == H5D_CHUNKED ? io::ChunkedReader::layout_of(format_of(dataset))
                                       : Layout{};
}

std::unique_ptr<io::ChunkedReader> direct_reader(const Dataset& dataset,
                                                 std::shared_ptr<const io::ChunkIndex>& index) {
  if (!index && !can_list_chunks(dataset)) return std::make_unique<FetchingReader>(dataset);
  if (!index) index = std::make_shared<const io::ChunkIndex>(list_chunks(dataset));
  std::vector<io::InputFile> file;
  file.emplace_back(dataset.stamps().at(0),
                    io::OpenFile::borrowed(descriptor_of(open_file_of(dataset.handle))));
  return io::indexed_reader(format_with_fill(dataset), index, std::move(file),
                            dataset.layout != H5D_CHUNKED);
}

}  // namespace headrace::hdf5
