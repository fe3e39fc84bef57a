#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace headrace::device_codecs {
class BatchWriter;
}

namespace headrace::codecs {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

/// What HDF5 calls a filter's client data.
struct Parameters {
  [[nodiscard]] unsigned at(std::size_t position, unsigned absent) const {
    return position < values.size() ? values[position] : absent;
  }

  std::span<const unsigned> values;
};

/// How a device undoes a filter.
struct OnDevice {
  /// A device takes at most one filter of each role, and only in this order of encoding.
  enum class Role : std::uint8_t { shuffle, compression, checksum };

  /// Rough figures from an H100 and its host. Rates are in decoded bytes a second.
  struct Speed {
    double core;
    double multiprocessor;
    double stream;  ///< The rate of one stream that has the card to itself.
    std::int64_t stream_bytes =
        INT64_MAX;      ///< Streams are no longer, even in a long storage chunk.
    double memory = 0;  ///< What it takes of a device besides its input, for each decoded byte.
  };

  Role role;
  /// Returns nothing for settings that a device cannot take.
  std::optional<Speed> (*speed)(Parameters parameters, std::size_t element_bytes);
  /// Adds the tasks that undo it, and returns what is left of the stored bytes for earlier filters.
  /// @throws IoError if what frames the data is corrupt, or if a device cannot take it after all.
  Bytes (*add_tasks)(Bytes in, Parameters parameters, device_codecs::BatchWriter& batch);
};

/// One of HDF5's filters or Zarr's codecs, for any number of threads at once.
struct Codec {
  /// Returns its result, which lies at the start of `out`, or else within `in`.
  /// @throws IoError if `in` is corrupt, or gives more than `out` holds.
  using Transform = Bytes(Bytes in, MutableBytes out, Parameters parameters);

  int id;  ///< It is HDF5's, or negative if HDF5 has no such filter.
  const char* name;
  Transform* decode;
  Transform* encode;  ///< It is null if the format is only read.
  /// How much `decode` gives, by what `in` says of itself. Null unless libhdf5 needs a plugin.
  std::int64_t (*claimed_bytes)(Bytes in, Parameters parameters);
  const OnDevice* on_device = nullptr;
};

extern const Codec deflate;
extern const Codec shuffle;
extern const Codec fletcher32;
extern const Codec lzf;
extern const Codec blosc;
extern const Codec lz4;
extern const Codec bitshuffle;
extern const Codec zstd;
extern const Codec gzip;
extern const Codec sized_lz4;
extern const Codec crc32c;

/// Returns null for any other filter.
const Codec* find_codec(int id);

/// More than so many bytes take in any encoding. Incompressible data grows, and most in formats
/// whose blocks may be tiny.
std::int64_t room_for(std::int64_t plain_bytes);

}  // namespace headrace::codecs
