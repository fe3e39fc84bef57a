#include "codec.hpp"

#include <algorithm>

#include <headrace/units.hpp>

namespace headrace::codecs {

const Codec* find_codec(int id) {
  for (const Codec* codec : {&deflate, &shuffle, &fletcher32, &lzf, &blosc, &lz4, &bitshuffle,
                             &zstd, &gzip, &sized_lz4, &crc32c}) {
    if (codec->id == id) return codec;
  }
  return nullptr;
}

std::int64_t room_for(std::int64_t plain_bytes) {
  return plain_bytes + plain_bytes / 8 + std::min(4 * plain_bytes, 64 * KiB) + KiB;
}

}  // namespace headrace::codecs
