#pragma once

#include <cstdint>
#include <span>

#include "chunked/chunked_writer.hpp"
#include "draft.hpp"
#include "growing_writer.hpp"
#include "hdf5/dataset.hpp"

namespace headrace::hdf5 {

/// Stores a dataset's encoded storage chunks. Under the Lock, libhdf5 only finds room for each and
/// enters it in the index. The threads then write their bytes side by side.
class ChunkWriter {
 public:
  /// The Lock is held. The draft outlives the writer, and stays open.
  ChunkWriter(Draft& draft, Handle dataset, const Delivery& delivery);
  ChunkWriter(const ChunkWriter&) = delete;
  ChunkWriter& operator=(const ChunkWriter&) = delete;

  void write(const ConstBlock& piece, std::span<std::byte> scratch) {
    chunks_.write(piece, scratch);
  }

  void write_encoded(std::span<const EncodedChunk> chunks) { chunks_.write_encoded(chunks); }

  /// These are as a Sink's. A full disk makes `grow` fail, and leaves the writer as it was.
  void grow(std::int64_t length);
  void reach(std::int64_t length) { reached_ = length; }
  std::string checkpoint(const std::stop_token& stop) { return chunks_.checkpoint(stop); }

  void close();

  /// Closes a dataset that grows, without the frames that were not reached. The Lock is held.
  void close_at_reach();

 private:
  /// Bytes that libhdf5 has found room for.
  struct Write {
    std::int64_t offset;
    codecs::Bytes bytes;
  };

  void put(std::span<const EncodedChunk> chunks);

  /// Has libhdf5 take the storage chunks, and returns what is left to write.
  std::vector<Write> enter(std::span<const EncodedChunk> chunks);

  void set_length(std::int64_t length) const;

  Draft& draft_;
  Dataset dataset_;
  Shape shape_;
  io::ChunkedWriter chunks_;
  io::GrowingWriter file_;
  std::int64_t reached_ = 0;
  bool salvaging_ = false;  ///< Writes that fail then wait for the draft to try them again.
};

}  // namespace headrace::hdf5
