#include "direct_reader.hpp"

#include <headrace/error.hpp>

#include "hdf5/file.hpp"

namespace headrace::hdf5 {
namespace {

bool has_raw_edges(const Dataset& dataset) {
  unsigned options = 0;
  if (!dataset.filters.empty())
    check(H5Pget_chunk_opts(dataset.creation, &options), "read the dataset's properties");
  return (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0;
}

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

}  // namespace

bool DirectReader::can_read(const Dataset& dataset, const Encoding& encoding) {
  const Handle file = open_file_of(dataset.handle);
  if (!encoding.plain || !has_default_driver(file) || is_open_for_writing(file)) return false;
  return dataset.filters.empty() ? ChunkIndex::can_list(dataset)
                                 : codecs::Pipeline::knows(dataset.filters);
}

DirectReader::DirectReader(const Dataset& dataset, std::shared_ptr<const ChunkIndex> addresses)
    : ChunkedReader(format_with_fill(dataset)),
      dataset_(dataset),
      raw_edges_(has_raw_edges(dataset)),
      addresses_(std::move(addresses)),
      file_(descriptor_of(open_file_of(dataset.handle))) {
  if (!addresses_ && ChunkIndex::can_list(dataset))
    addresses_ = std::make_shared<const ChunkIndex>(dataset);
  if (dataset.layout == H5D_CHUNKED)
    layout_ = layout_of(
        format(), addresses_ ? std::optional(std::min(addresses_->longest(),
                                                      codecs::room_for(format().plain_bytes())))
                             : std::nullopt);
}

Layout DirectReader::layout_for(const Dataset& dataset) {
  return dataset.layout == H5D_CHUNKED ? layout_of(format_of(dataset)) : Layout{};
}

bool DirectReader::read_part(const Index& position, const io::Placement& placement,
                             std::span<std::byte> scratch) const {
  if (!addresses_ || !dataset_.filters.empty())
    return ChunkedReader::read_part(position, placement, scratch);
  const ChunkIndex::Entry* entry = addresses_->find(position);
  if (entry) file_.read(placement.runs, placement.to, entry->address + placement.within, scratch);
  return entry != nullptr;
}

unsigned DirectReader::skipped_at(const Index& position, unsigned noted) const {
  if (!raw_edges_) return noted;
  const Box box{format().origin_of(position), format().storage_chunk};
  return Box::whole(dataset_.shape()).contains(box) ? noted : ~0U;
}

// Neighbours in the grid mostly follow each other in the file, and one long read is faster than
// many.
std::vector<std::optional<DirectReader::Encoded>> DirectReader::get_for_batch(
    std::span<const Index> positions, codecs::MutableBytes room, io::BatchWriter& batch) const {
  const ChunkIndex::Entry* first = addresses_ ? addresses_->find(positions[0]) : nullptr;
  if (first) require_room(first->bytes);
  std::byte* place = first ? batch.room_for(first->bytes) : nullptr;
  if (!place) return {get(positions[0], room)};
  const std::size_t most = batch.room_left();
  std::vector<std::optional<Encoded>> run;
  std::int64_t bytes = 0;
  for (const Index& position : positions) {
    const ChunkIndex::Entry* entry = addresses_->find(position);
    if (!entry || entry->address - bytes != first->address || entry->bytes < 0 ||
        std::cmp_greater(entry->bytes, most - bytes))
      break;
    require_room(entry->bytes);
    run.emplace_back(Encoded{{place + bytes, place + bytes + entry->bytes},
                             skipped_at(position, entry->skipped)});
    bytes += entry->bytes;
  }
  file_.read(toolkit::Runs::one(bytes), place, first->address, room);
  return run;
}

std::optional<DirectReader::Encoded> DirectReader::get(const Index& position,
                                                       codecs::MutableBytes room) const {
  if (addresses_) {
    const ChunkIndex::Entry* entry = addresses_->find(position);
    if (!entry) return std::nullopt;
    require_room(entry->bytes);
    const std::byte* data = file_.fetch(entry->address, entry->bytes, room);
    return Encoded{{data, data + entry->bytes}, skipped_at(position, entry->skipped)};
  }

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
  return Encoded{room.first(bytes), skipped_at(position, skipped)};
}

}  // namespace headrace::hdf5
