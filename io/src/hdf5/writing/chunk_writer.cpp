#include "chunk_writer.hpp"

#include <functional>

#include <headrace/units.hpp>

namespace headrace::hdf5 {
namespace {

/// Upper bounds on what the index of storage chunks takes, whose nodes are at least half full.
constexpr std::int64_t index_bytes_per_storage_chunk = 256;
constexpr std::int64_t index_bytes_at_least = 32 * KiB;

}  // namespace

ChunkWriter::ChunkWriter(Draft& draft, Handle dataset, const Delivery& delivery)
    : draft_(draft),
      dataset_(std::move(dataset)),
      shape_(delivery.shape),
      chunks_({Shape(dataset_.storage_chunk), size_of(delivery.dtype), dataset_.filters}, delivery,
              std::bind_front(&ChunkWriter::put, this)),
      file_(draft.atomic_file().file()) {}

void ChunkWriter::grow(std::int64_t length) {
  // With room for all storage chunks that are not stored yet, a full disk is found here, while the
  // file can still be closed.
  const Lock lock;
  const toolkit::Grid& grid = chunks_.storage_chunks();
  const std::int64_t layers = ceil_div(length, grid.cell()[0]) - reached_ / grid.cell()[0];
  const std::int64_t count = layers * (grid.size() / grid.counts()[0]);
  const std::int64_t plain = dataset_.storage_chunk_bytes();
  const std::int64_t each = dataset_.filters.empty() ? plain : codecs::room_for(plain);
  draft_.reserve(count * (each + index_bytes_per_storage_chunk) + index_bytes_at_least);
  set_length(length);
}

void ChunkWriter::set_length(std::int64_t length) const {
  std::vector<hsize_t> extents = dimensions(shape_);
  extents[0] = length;
  check(H5Dset_extent(dataset_.handle, extents.data()), "set the dataset's length");
}

void ChunkWriter::close() {
  chunks_.close();
  file_.close();
  const Lock lock;
  dataset_.handle.close("write the dataset");
}

void ChunkWriter::close_at_reach() {
  if (!dataset_.handle.valid()) return;
  salvaging_ = true;
  set_length(reached_);
  chunks_.truncate(reached_);
  close();
}

void ChunkWriter::put(std::span<const EncodedChunk> chunks) {
  for (const auto& [offset, bytes] : enter(chunks)) file_.write(offset, bytes);
}

std::vector<ChunkWriter::Write> ChunkWriter::enter(std::span<const EncodedChunk> chunks) {
  std::vector<Write> writes;
  const Lock lock;
  if (!salvaging_) draft_.require_no_failure();
  for (const EncodedChunk& chunk : chunks) {
    const auto call = [&] {
      check(H5Dwrite_chunk(dataset_.handle, H5P_DEFAULT, 0, dimensions(chunk.origin).data(),
                           chunk.bytes.size(), chunk.bytes.data()),
            "write a storage chunk");
    };
    // The driver writes a stream's frames itself, since it keeps those that fail for a salvage.
    const auto offset = draft_.divert(is_open_ended(shape_) ? codecs::Bytes{} : chunk.bytes, call);
    if (!offset) continue;
    Write* last = writes.empty() ? nullptr : &writes.back();
    if (last && last->offset + std::ssize(last->bytes) == *offset &&
        last->bytes.data() + last->bytes.size() == chunk.bytes.data()) {
      last->bytes = {last->bytes.data(), last->bytes.size() + chunk.bytes.size()};
    } else {
      writes.push_back({*offset, chunk.bytes});
    }
  }
  if (!salvaging_) draft_.require_no_failure();
  return writes;
}

}  // namespace headrace::hdf5
