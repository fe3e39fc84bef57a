// The devices' decoders with buffers of their own, whose bounds a sanitizer sees, and their
// encoders.

#include <algorithm>
#include <vector>

#include "codecs/framing.hpp"
#include "codecs/pipeline.hpp"
#include "device_codecs/decoding/inflate.hpp"
#include "device_codecs/decoding/lz4.hpp"
#include "device_codecs/encoding/encoding.hpp"
#include "target.hpp"

namespace headrace::test {
namespace {

using namespace device_codecs;
using Data = std::vector<std::byte>;

/// The bytes of the padding are readable, but must stay as they are.
struct Padded {
  explicit Padded(std::size_t bytes)
      : all(bytes + std::size_t{2} * padding_bytes, std::byte{0x5a}) {}

  std::span<std::byte> inner() { return {all.begin() + padding_bytes, all.end() - padding_bytes}; }
  Byte* data() { return reinterpret_cast<Byte*>(inner().data()); }

  [[nodiscard]] bool is_intact() const {
    const auto is_padding = [](std::byte byte) { return byte == std::byte{0x5a}; };
    return std::all_of(all.begin(), all.begin() + padding_bytes, is_padding) &&
           std::all_of(all.end() - padding_bytes, all.end(), is_padding);
  }

  Data all;
};

/// Whatever the decoder accepts, the host must decode to the same bytes.
template <class Decoder, class OnHost>
void compare(codecs::Bytes stored, int bytes, const OnHost& on_host) {
  Padded in(stored.size());
  Padded out(bytes);
  std::ranges::copy(stored, in.inner().begin());
  static const auto memory = std::make_unique<typename Decoder::Memory>();
  typename Decoder::Threads team;
  const bool sound =
      Decoder(team, *memory, {in.data(), static_cast<int>(stored.size()), out.data(), bytes}).run();
  require(in.is_intact() && out.is_intact());
  Data expected(bytes);
  try {
    require(!sound || std::ranges::equal(on_host(stored, expected), out.inner()));
  } catch (const IoError&) {
    require(false);
  }
}

/// Each pair of the input's bytes gives a run of one value, or repeats what came before.
Data expanded(codecs::Bytes input) {
  Data plain(KiB);
  for (std::size_t i = 0; i + 1 < input.size() && plain.size() < 80 * KiB; i += 2) {
    const auto length = std::to_integer<std::size_t>(input[i]);
    const std::size_t distance = 1 + 4 * std::to_integer<std::size_t>(input[i + 1]);
    for (std::size_t made = 0; made <= length / 2 * (length / 64); ++made)
      plain.push_back(length % 2 == 0 ? input[i + 1] : plain[plain.size() - distance]);
  }
  return plain;
}

void encode_and_decode(Encoding::Format format, const std::vector<codecs::Filter>& filters,
                       Data plain, int element_bytes = 1) {
  const Shape shape{std::ssize(plain) / element_bytes};
  plain.resize(shape[0] * element_bytes);
  const Encoding encoding(format, shape, element_bytes);
  Data work(encoding.costs().work_bytes);
  Data encoded(encoding.costs().device_bytes);
  encoding.encode(nullptr, {plain.data(), record_dtype(element_bytes), Box::whole(shape)},
                  work.data(), encoded.data());
  const codecs::Pipeline pipeline(filters, std::ssize(plain));
  Data scratch(codecs::Pipeline::scratch_bytes(std::ssize(plain)));
  const auto stored = std::span(encoded).subspan(
      sizeof(std::int64_t), *reinterpret_cast<const std::int64_t*>(encoded.data()));
  try {
    require(std::ranges::equal(pipeline.decode(stored, 0, scratch, nullptr), plain));
  } catch (const IoError&) {
    require(false);
  }
}

}  // namespace

void fuzz(std::string_view input) {
  codecs::Bytes rest = std::as_bytes(std::span(input));
  const auto mode = codecs::take_big_endian<std::uint8_t>(rest);
  const int bytes = 1 + codecs::take_big_endian<std::uint16_t>(rest);
  const auto inflate = [](codecs::Bytes in, codecs::MutableBytes out) {
    return codecs::deflate.decode(in, out, {});
  };
  const auto from_lz4 = [](codecs::Bytes in, codecs::MutableBytes out) {
    codecs::decode_lz4_block(in, out);
    return out;
  };
  using enum Encoding::Format;
  switch (mode % 8) {
    case 0: return encode_and_decode(zlib, {{codecs::deflate.id, "", {}}}, expanded(rest));
    case 1:
      return encode_and_decode(
          bitshuffle_lz4,
          {{codecs::bitshuffle.id, "", {0, 4, 1, 0, 2}}, {codecs::fletcher32.id, "", {}}},
          expanded(rest));
    case 7:
      return encode_and_decode(bare_zstd, {{codecs::zstd.id, "", {}}}, expanded(rest),
                               1 << bytes % 4);
    case 2:
    case 3: return compare<Lz4Decoder>(rest, bytes, from_lz4);
    default: return compare<deflate::Inflater>(rest, bytes, inflate);
  }
}

}  // namespace headrace::test
