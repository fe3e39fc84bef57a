#include <array>

#include <blosc.h>

#include "device_codecs/decoding/zstd_headers.hpp"
#include "framing.hpp"

namespace headrace::codecs {
namespace {

/// Some writers leave padding after the buffer, which the library would take for corruption.
Bytes without_padding(Bytes in) {
  if (in.size() < BLOSC_MIN_HEADER_LENGTH) throw_corrupt();
  std::size_t plain = 0;
  std::size_t stored = 0;
  std::size_t block = 0;
  blosc_cbuffer_sizes(in.data(), &plain, &stored, &block);
  return take(in, stored);
}

std::int64_t claimed_bytes(Bytes in, Parameters /*parameters*/) {
  const Bytes buffer = without_padding(in);
  std::size_t bytes = 0;
  if (blosc_cbuffer_validate(buffer.data(), buffer.size(), &bytes) != 0) throw_corrupt();
  return static_cast<std::int64_t>(bytes);
}

Bytes decode(Bytes in, MutableBytes out, Parameters parameters) {
  const MutableBytes plain = first_of(out, claimed_bytes(in, parameters));
  if (blosc_decompress_ctx(in.data(), plain.data(), plain.size(), 1) != std::ssize(plain)) {
    throw_corrupt();
  }
  return plain;
}

/// The filter's third value is the size of an item. Its fifth to seventh are the level, the kind of
/// shuffle, and the compressor.
Bytes encode(Bytes in, MutableBytes out, Parameters parameters) {
  const char* compressor = nullptr;
  blosc_compcode_to_compname(static_cast<int>(parameters.at(6, BLOSC_BLOSCLZ)), &compressor);
  const int bytes = blosc_compress_ctx(
      static_cast<int>(parameters.at(4, 5)), static_cast<int>(parameters.at(5, BLOSC_SHUFFLE)),
      parameters.at(2, 1), in.size(), in.data(), out.data(), out.size(), compressor, 0, 1);
  if (bytes <= 0) throw_too_long();
  return out.first(bytes);
}

/// The filter's seventh value names the compressor. A device takes neither BloscLZ nor Snappy.
std::optional<OnDevice::Speed> speed(Parameters parameters, std::size_t element_bytes) {
  const Codec* codec = nullptr;
  switch (parameters.at(6, BLOSC_BLOSCLZ)) {
    case BLOSC_LZ4:
    case BLOSC_LZ4HC: codec = &lz4; break;
    case BLOSC_ZLIB: codec = &deflate; break;
    case BLOSC_ZSTD: codec = &zstd; break;
    default: return std::nullopt;
  }
  const bool shuffles = parameters.at(5, BLOSC_SHUFFLE) != BLOSC_NOSHUFFLE;
  std::optional<OnDevice::Speed> inner = codec->on_device->speed({}, element_bytes);
  if (!inner || (shuffles && parameters.at(2, 0) != element_bytes)) return std::nullopt;
  inner->stream_bytes = 1 << 20;
  return inner;
}

/// A buffer is this header, the offset of each block, and the blocks. Each block is shuffled apart.
/// It is one stream or else one for each byte of an item, and each stream comes after its length.
struct Header {
  static constexpr std::uint8_t is_not_split = 0x10;

  [[nodiscard]] bool has(unsigned flag) const { return (flags & flag) != 0; }

  [[nodiscard]] std::size_t streams_in(std::size_t bytes) const {
    const bool splits =
        !has(is_not_split) && bytes == block_bytes && item_bytes <= 16 && bytes / item_bytes >= 128;
    return splits ? item_bytes : 1;
  }

  std::uint8_t version;
  std::uint8_t compressor_version;
  std::uint8_t flags;
  std::uint8_t item_bytes;
  std::uint32_t plain_bytes;
  std::uint32_t block_bytes;
  std::uint32_t stored_bytes;
};

void add_stream(const Header& header, Bytes stored, std::size_t first, std::size_t bytes,
                device_codecs::BatchWriter& batch) {
  if (stored.size() == bytes) return batch.add_copy(stored, first);
  const int format = header.flags >> 5;
  if (format == BLOSC_ZSTD_FORMAT)
    return device_codecs::zstd::add_frame(batch, stored, first, bytes);
  if (format != BLOSC_LZ4_FORMAT && format != BLOSC_ZLIB_FORMAT)
    throw IoError("a device lacks its compressor");
  batch.add(format == BLOSC_LZ4_FORMAT ? device_codecs::Task::lz4 : device_codecs::Task::inflate,
            batch.stream(stored, first, bytes));
}

/// Bits are shuffled only in blocks of a multiple of eight items.
void add_shuffle(const Header& header, device_codecs::BatchWriter& batch) {
  using Planes = device_codecs::Shuffle::Planes;
  const bool of_bytes = header.has(BLOSC_DOSHUFFLE) && header.item_bytes > 1;
  if (!of_bytes && !header.has(BLOSC_DOBITSHUFFLE)) return;
  if (header.item_bytes != batch.element_bytes()) throw IoError("its items are not the elements");
  const auto block = static_cast<int>(header.block_bytes / header.item_bytes);
  const auto count = static_cast<int>(header.plain_bytes / header.item_bytes);
  const int last = count % block;
  if (of_bytes) return batch.unshuffle({Planes::bytes, block, count});
  if (block % 8 == 0)
    return batch.unshuffle({Planes::bits, block, last % 8 == 0 ? count : count - last});
  if (last > 0 && last % 8 == 0) throw IoError("only its last block is shuffled");
}

Bytes add_tasks(Bytes in, Parameters /*parameters*/, device_codecs::BatchWriter& batch) {
  const Bytes buffer = without_padding(in);
  Bytes rest = buffer;
  const auto header = take_native<Header>(rest);
  constexpr unsigned reserved = 0x08;
  if (header.version != BLOSC_VERSION_FORMAT || header.compressor_version != 1 ||
      header.has(reserved) || header.plain_bytes != batch.plain_bytes() || header.item_bytes == 0 ||
      header.block_bytes == 0 || header.block_bytes > header.plain_bytes)
    throw_corrupt();
  if (header.has(BLOSC_MEMCPYED)) return rest;
  if (header.block_bytes % header.item_bytes != 0) throw IoError("its blocks cut its items");

  for (std::size_t first = 0; first < header.plain_bytes; first += header.block_bytes) {
    Bytes block = buffer;
    take(block, take_native<std::uint32_t>(rest));
    const std::size_t bytes = std::min<std::size_t>(header.block_bytes, header.plain_bytes - first);
    const std::size_t each = bytes / header.streams_in(bytes);
    for (std::size_t done = 0; done < bytes; done += each)
      add_stream(header, take(block, take_native<std::uint32_t>(block)), first + done, each, batch);
  }
  add_shuffle(header, batch);
  return {};
}

constexpr OnDevice on_device{OnDevice::Role::compression, speed, add_tasks};

}  // namespace

std::vector<std::byte> as_blosc_buffer(Bytes zlib_stream, std::int64_t plain_bytes,
                                       int item_bytes) {
  // A stream that is as long as its block would be taken for that block, and so it gets a byte
  // more.
  const auto plain = static_cast<std::uint32_t>(plain_bytes);
  const std::uint32_t stream_bytes = zlib_stream.size() + (zlib_stream.size() == plain ? 1 : 0);
  const std::array<std::uint32_t, 2> start_and_length{sizeof(Header) + 4, stream_bytes};
  std::vector<std::byte> buffer(sizeof(Header) + sizeof start_and_length + stream_bytes);
  const Header header{.version = BLOSC_VERSION_FORMAT,
                      .compressor_version = 1,
                      .flags = BLOSC_DOSHUFFLE | Header::is_not_split | BLOSC_ZLIB_FORMAT << 5,
                      .item_bytes = static_cast<std::uint8_t>(item_bytes),
                      .plain_bytes = plain,
                      .block_bytes = plain,
                      .stored_bytes = static_cast<std::uint32_t>(buffer.size())};
  Frame frame(buffer);
  frame.add(std::as_bytes(std::span(&header, 1)));
  frame.add(std::as_bytes(std::span(start_and_length)));
  frame.add(zlib_stream);
  return buffer;
}

const Codec blosc{32001, "blosc", decode, encode, claimed_bytes, &on_device};

}  // namespace headrace::codecs
