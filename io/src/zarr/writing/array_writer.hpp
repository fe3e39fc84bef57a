#pragma once

// A Zarr output is put together in an AtomicFolder. An `ArrayWriter` fills the folder of each
// array, `Pyramid` adds an image's coarser levels, and `write_labels` adds the documents and the
// variables. `Destination` then says what of that replaces what in the store.

#include <filesystem>
#include <map>
#include <mutex>

#include <headrace/sink_options.hpp>

#include "chunked/chunked_writer.hpp"
#include "chunked/storage_layout.hpp"
#include "zarr/array_format.hpp"

namespace headrace::zarr {

/// How an output's arrays are stored.
struct Storage {
  /// Returns what a device writes for its codecs, if it has an encoder for them.
  [[nodiscard]] std::optional<io::DeviceFormat> device_format() const;

  int version = 3;
  Compression compression{};
  std::optional<int> shards{};
  bool has_nested_keys = false;  ///< Version 3 always has.
};

/// Returns the document of an array whose storage chunks have these codecs, with no fill value.
Node array_node(const ArrayFormat& format, const Json& codecs);

/// Encodes the storage chunks of one array, on any number of threads, into their files or shards.
class ArrayWriter {
 public:
  /// No shard has storage chunks of two ranks.
  ArrayWriter(std::filesystem::path folder, const Delivery& delivery, const Shape& storage_chunk,
              const Storage& storage);
  ArrayWriter(const ArrayWriter&) = delete;
  ArrayWriter& operator=(const ArrayWriter&) = delete;

  [[nodiscard]] io::ChunkedWriter& chunks() { return chunks_; }

  /// Takes storage chunks in the storage's `device_format`.
  void write_from_device(std::span<const EncodedChunk> chunks);

  /// Writes all that is still waiting. An array that grows ends at this length.
  void close(std::int64_t length = 0);

  /// Returns its document, with no fill value and no attributes.
  [[nodiscard]] Node node() const { return array_node(format_, codecs_); }

 private:
  /// A shard that lacks its index, since it lacks storage chunks.
  struct OpenShard {
    std::vector<std::uint64_t> index;
    std::int64_t bytes = 0;
    std::int64_t missing = 0;
  };

  void put(std::span<const EncodedChunk> chunks);
  void put_in_shard(const Sharding& sharding, const Index& position, codecs::Bytes bytes);
  void write_file(const std::string& key, std::int64_t offset, codecs::Bytes bytes) const;
  void end_shard(const std::string& key, const OpenShard& shard) const;

  std::filesystem::path folder_;
  Json codecs_;
  ArrayFormat format_;
  bool frames_as_blosc_;
  io::ChunkedWriter chunks_;
  std::mutex mutex_;
  std::map<std::string, OpenShard> shards_;
};

}  // namespace headrace::zarr
