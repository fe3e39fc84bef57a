#include "chunked_writer.hpp"

#include <cstring>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>
#include <headrace/toolkit/runs.hpp>

#include "storage_layout.hpp"

namespace headrace::io {
namespace {

std::vector<codecs::Filter> filters_that_are(bool checksums, const ChunkFormat& format) {
  std::vector<codecs::Filter> filters = format.filters;
  std::erase_if(filters, [&](const codecs::Filter& filter) {
    return (filter.id == codecs::fletcher32.id) != checksums;
  });
  return filters;
}

}  // namespace

ChunkedWriter::ChunkedWriter(const ChunkFormat& format, const Delivery& delivery, Put put)
    : unit_(format.storage_chunk),
      plain_bytes_(format.plain_bytes()),
      storage_chunks_(Box::whole(at_its_longest(delivery.shape)), unit_),
      pipeline_(filters_that_are(false, format), plain_bytes_),
      checksum_bytes_(filters_that_are(true, format).size() * sizeof(std::uint32_t)),
      checksum_(filters_that_are(true, format), plain_bytes_),
      spool_(delivery.folder.empty() ? nullptr : std::make_unique<detail::Spool>(delivery)),
      put_(std::move(put)) {}

void ChunkedWriter::write(const ConstBlock& piece, std::span<std::byte> scratch) {
  const toolkit::Grid parts(piece.box, unit_, Index::filled(unit_.rank(), 0));
  for (std::int64_t i = 0; i < parts.size(); ++i) {
    const Box part = parts[i];
    const std::int64_t number = number_at(part.origin);
    if (part == storage_chunks_[number]) {
      encode(number, gathered(piece, part, scratch), scratch);
    } else if (const codecs::Bytes whole = add_to_unfinished(number, piece, part); !whole.empty()) {
      // It stays until it is stored, since it may hold frames that must be salvaged.
      encode(number, whole, scratch);
      const std::scoped_lock lock(unfinished_mutex_);
      unfinished_.erase(number);
    }
  }
}

void ChunkedWriter::write_encoded(std::span<const EncodedChunk> chunks) {
  if (!spool_) return put_(chunks);
  for (const auto& [origin, bytes] : chunks)
    spool_->append(number_at(origin), bytes.first(bytes.size() - checksum_bytes_));
}

std::int64_t ChunkedWriter::number_at(Index origin) const {
  for (int axis = 0; axis < origin.rank(); ++axis) origin[axis] /= unit_[axis];
  return storage_chunks_.number_of(origin);
}

void ChunkedWriter::truncate(std::int64_t length) {
  std::erase_if(unfinished_, [&](const auto& unfinished) {
    return storage_chunks_[unfinished.first].origin[0] >= length;
  });
}

void ChunkedWriter::close() {
  if (unfinished_.empty() && !spool_) return;
  const std::int64_t bytes = codecs::Pipeline::scratch_bytes(plain_bytes_);
  const detail::Allocation memory = detail::allocate_pages(bytes);
  const std::span scratch(memory.get(), memory.get() + bytes);
  for (const auto& [number, last] : unfinished_) encode(number, last.bytes, scratch);
  if (spool_) store_spool(scratch);
}

void ChunkedWriter::store_spool(std::span<std::byte> scratch) const {
  std::int64_t stored = 0;
  spool_->replay(storage_chunks_.size(), codecs::room_for(plain_bytes_),
                 [&](std::int64_t number, codecs::Bytes bytes) {
                   store(number, bytes, scratch);
                   ++stored;
                 });
  if (stored != storage_chunks_.size())
    throw JournalError("its spool lacks storage chunks that were done");
}

codecs::Bytes ChunkedWriter::add_to_unfinished(std::int64_t number, const ConstBlock& piece,
                                               const Box& part) {
  const Box whole = storage_chunks_[number];
  const std::scoped_lock lock(unfinished_mutex_);
  Unfinished& unfinished = unfinished_[number];
  unfinished.bytes.resize(plain_bytes_);
  copy_box({unfinished.bytes.data(), piece.dtype, {whole.origin, unit_}}, piece, part);
  unfinished.elements += part.size();
  return unfinished.elements < whole.size() ? codecs::Bytes{} : unfinished.bytes;
}

void ChunkedWriter::encode(std::int64_t number, codecs::Bytes plain, std::span<std::byte> scratch) {
  const codecs::Bytes encoded = pipeline_.encode(plain, scratch);
  spool_ ? spool_->append(number, encoded) : store(number, encoded, scratch);
}

void ChunkedWriter::store(std::int64_t number, codecs::Bytes encoded,
                          std::span<std::byte> scratch) const {
  const EncodedChunk chunk{storage_chunks_[number].origin, checksum_.encode(encoded, scratch)};
  put_({&chunk, 1});
}

codecs::Bytes ChunkedWriter::gathered(const ConstBlock& piece, const Box& part,
                                      std::span<std::byte> scratch) const {
  const Block whole{pipeline_.entrance(scratch).data(), piece.dtype, {part.origin, unit_}};
  const auto bytes = static_cast<std::size_t>(whole.bytes());
  if (toolkit::Runs::between(unit_, piece.box.shape, part.shape, piece.dtype).bytes ==
      whole.bytes()) {
    return {piece.address_of(part.origin), bytes};
  }
  if (part != whole.box) std::memset(whole.data, 0, bytes);
  copy_box(whole, piece, part);
  return {whole.data, bytes};
}

}  // namespace headrace::io
