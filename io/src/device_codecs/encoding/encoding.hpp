#pragma once

// A device encodes all storage chunks of a chunk together. It shuffles each into planes, cuts that
// into segments which teams compress apart, and packs the results one behind the other. The same
// input gives the same bytes, on any card.

#include <cstdint>

#include <headrace/device_codec.hpp>

#include "device_codecs/common/planes.hpp"

namespace headrace::device_codecs {

/// How a device encodes the storage chunks of one dataset.
struct Encoding {
  enum class Format : std::uint8_t {
    zlib,            ///< Byte planes, in a zlib stream.
    bitshuffle_lz4,  ///< Bit planes in LZ4 blocks, framed as that filter does, and Fletcher-32.
    zstd,            ///< Byte planes in a zstd frame, and Fletcher-32.
    bare_zstd,       ///< The elements as they are, in a zstd frame with no checksum.
  };

  /// For bit planes, the storage chunk has eight elements at least.
  Encoding(Format format, const Shape& storage_chunk, int element_bytes);

  [[nodiscard]] DeviceCosts costs() const;

  /// Enqueues the kernels, as `DeviceEncoder::encode` describes.
  void encode(CudaStream stream, const ConstBlock& chunk, std::byte* work,
              std::byte* encoded) const;

  Format format;
  Shape storage_chunk;
  int element_bytes;
  int plain_bytes;
  Shuffle shuffle;
  int compressed_bytes;  ///< The bytes of a storage chunk past these are stored as they are.
  int segment_bytes;
  int segments;        ///< It counts those of one storage chunk.
  int segment_room;    ///< What a compressed segment may take.
  int checksum_parts;  ///< So many teams take the checksum of one storage chunk.
};

}  // namespace headrace::device_codecs
