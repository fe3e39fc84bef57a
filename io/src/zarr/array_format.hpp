#pragma once

#include <optional>
#include <string>

#include <headrace/host_array.hpp>

#include "chunked/chunk_format.hpp"
#include "node.hpp"

namespace headrace::zarr {

/// How a file holds many storage chunks. Its index has an address and a length for each.
struct Sharding {
  static constexpr std::uint64_t absent = ~std::uint64_t{0};

  [[nodiscard]] std::int64_t index_bytes() const {
    return 16 * counts.product() + (has_checksum ? 4 : 0);
  }

  /// Returns the position of the shard that holds a storage chunk.
  [[nodiscard]] Index shard_of(Index position) const;
  /// Returns the number of a storage chunk's entry in that shard's index.
  [[nodiscard]] std::int64_t entry_of(const Index& position) const;

  Shape counts;              ///< It has so many storage chunks along each axis.
  std::vector<int> order{};  ///< The index has the axes in this order, if there is one.
  bool has_index_at_end = true;
  bool has_checksum = true;
  bool big_endian = false;
};

struct ArrayFormat {
  /// Only coordinates may be strings.
  enum class Text : std::uint8_t { none, bytes, utf32, varying };

  /// Returns the name of the file that holds a storage chunk, or a shard, within the array's
  /// folder.
  [[nodiscard]] std::string key_of(const Index& position) const;

  int version = 3;
  Shape shape{};
  DType dtype{};
  Text text = Text::none;
  bool big_endian = false;
  io::ChunkFormat chunks{};
  std::optional<HostArray> fill{};  ///< Version 2 may have none.
  std::optional<Sharding> sharding{};
  bool has_key_prefix = true;
  char separator = '/';
};

/// @throws IoError that names what cannot be read.
ArrayFormat parse_array_format(const Node& node);

/// Returns a number of a document, which may be spelled as a word.
std::optional<long double> number_in(const Json& value);

}  // namespace headrace::zarr
