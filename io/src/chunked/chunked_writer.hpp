#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <headrace/detail/file/spool.hpp>
#include <headrace/sink.hpp>
#include <headrace/toolkit/grid.hpp>

#include "chunk_format.hpp"

namespace headrace::io {

/// Cuts pieces into storage chunks, and encodes those on any number of threads. If the run may be
/// resumed they wait in a spool until `close`, since few formats survive a kill in mid-write.
class ChunkedWriter {
 public:
  /// Stores some encoded storage chunks. Threads call it at once.
  using Put = std::function<void(std::span<const EncodedChunk> chunks)>;

  ChunkedWriter(const ChunkFormat& format, const Delivery& delivery, Put put);

  [[nodiscard]] const toolkit::Grid& storage_chunks() const { return storage_chunks_; }

  /// The piece is made of whole storage chunks, cut at the array's edges and where it has grown.
  void write(const ConstBlock& piece, std::span<std::byte> scratch);

  /// Takes storage chunks that have passed all of the filters.
  void write_encoded(std::span<const EncodedChunk> chunks);

  std::string checkpoint(const std::stop_token& stop) { return spool_->checkpoint(stop); }

  /// Forgets the unfinished storage chunks of an array that grows, if they lie past this length.
  void truncate(std::int64_t length);

  /// Puts the storage chunks that are unfinished, and those in the spool.
  /// @throws JournalError if the spool lacks any.
  void close();

 private:
  /// A storage chunk of an array that grows, which waits for more frames.
  struct Unfinished {
    std::vector<std::byte> bytes;
    std::int64_t elements = 0;
  };

  [[nodiscard]] std::int64_t number_at(Index origin) const;

  /// @return the storage chunk if it is now whole, and otherwise nothing.
  codecs::Bytes add_to_unfinished(std::int64_t number, const ConstBlock& piece, const Box& part);
  void encode(std::int64_t number, codecs::Bytes plain, std::span<std::byte> scratch);
  void store(std::int64_t number, codecs::Bytes encoded, std::span<std::byte> scratch) const;
  void store_spool(std::span<std::byte> scratch) const;

  /// Returns a storage chunk in one run of bytes, padded with zeros past the array's edges.
  [[nodiscard]] codecs::Bytes gathered(const ConstBlock& piece, const Box& part,
                                       std::span<std::byte> scratch) const;

  Shape unit_;
  std::int64_t plain_bytes_;
  toolkit::Grid storage_chunks_;
  codecs::Pipeline pipeline_;
  std::size_t checksum_bytes_;
  codecs::Pipeline checksum_;  ///< It is apart, since a spool holds storage chunks without it.
  std::unique_ptr<detail::Spool> spool_;
  Put put_;
  std::mutex unfinished_mutex_;
  std::map<std::int64_t, Unfinished> unfinished_;
};

}  // namespace headrace::io
