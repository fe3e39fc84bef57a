// Each block of items becomes its byte planes, and each of those its eight bit planes. Items past
// the last multiple of eight stay as they are. If the blocks are compressed, each comes after its
// length, and all after the plain size and the size of a block.

#include <array>
#include <cstring>
#include <vector>

#include "device_codecs/decoding/zstd_headers.hpp"
#include "framing.hpp"
#include "planes.hpp"

namespace headrace::codecs {
namespace {

enum class Method : unsigned { none = 0, lz4 = 2, zstd = 3 };  // NOLINT(performance-enum-size)

struct Settings {
  explicit Settings(Parameters parameters)
      : size(parameters.at(2, 0)),
        block_items(parameters.at(3, 0)),
        method(static_cast<Method>(parameters.at(4, 0))) {
    if (size == 0 || (method != Method::none && method != Method::lz4 && method != Method::zstd)) {
      throw IoError("its parameters are unknown");
    }
    if (block_items == 0) block_items = std::max<std::size_t>(8192 / size / 8 * 8, 128);
  }

  /// Removes what comes before compressed blocks, and returns the plain size.
  std::uint64_t take_header(Bytes& in) {
    const auto plain_bytes = take_big_endian<std::uint64_t>(in);
    if (const auto block = take_big_endian<std::uint32_t>(in); block > 0)
      block_items = block / size;
    return plain_bytes;
  }

  /// Calls `body(first, bytes)` for each block, and returns where the last one ends.
  template <class Body>
  [[nodiscard]] std::size_t for_each_block(std::size_t bytes, const Body& body) const {
    if (bytes % size != 0 || block_items == 0 || block_items % 8 != 0) throw_corrupt();
    const std::size_t end = bytes - bytes % (8 * size);
    for (std::size_t first = 0; first < end; first += block_items * size) {
      body(first, std::min(block_items * size, end - first));
    }
    return end;
  }

  std::size_t size;
  std::size_t block_items;
  Method method;
};

/// Bit k of a byte in row i changes places with bit i of the byte at the same place in row k.
template <class Lanes>
void transpose_bits(std::byte* column, std::size_t row_bytes, Lanes ones) {
  std::array<Lanes, 8> rows;
  for (std::size_t i = 0; i < 8; ++i) std::memcpy(&rows[i], column + i * row_bytes, sizeof ones);
#pragma GCC unroll 3
  for (const auto& [distance, pattern] : {std::pair(4, 0x0f), {2, 0x33}, {1, 0x55}}) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      if ((i & distance) != 0) continue;
      const Lanes differing = (rows[i] >> distance ^ rows[i + distance]) & ones * pattern;
      rows[i + distance] ^= differing;
      rows[i] ^= differing << distance;
    }
  }
  for (std::size_t i = 0; i < 8; ++i) std::memcpy(column + i * row_bytes, &rows[i], sizeof ones);
}

void transpose_bits(std::byte* rows, std::size_t row_bytes) {
  using Vector = std::uint64_t __attribute__((vector_size(16)));
  std::size_t column = 0;
  for (; column + sizeof(Vector) <= row_bytes; column += sizeof(Vector)) {
    transpose_bits(rows + column, row_bytes, Vector{} + 0x0101010101010101);
  }
  for (; column < row_bytes; ++column) transpose_bits(rows + column, row_bytes, std::uint8_t{1});
}

/// Two buffers of one block each, which stay in the cache.
std::pair<MutableBytes, MutableBytes> workspace(std::size_t bytes) {
  thread_local std::vector<std::byte> memory;
  if (memory.size() < 2 * bytes) memory.resize(2 * bytes);
  return {MutableBytes(memory).first(bytes), MutableBytes(memory).subspan(bytes, bytes)};
}

Bytes decode(Bytes in, MutableBytes out, Parameters parameters) {
  Settings settings(parameters);
  const bool framed = settings.method != Method::none;
  const MutableBytes plain = first_of(out, framed ? settings.take_header(in) : in.size());

  const std::size_t end =
      settings.for_each_block(plain.size(), [&](std::size_t first, std::size_t bytes) {
        const auto [bits, planes] = workspace(bytes);
        const Bytes stored = take(in, framed ? take_big_endian<std::uint32_t>(in) : bytes);
        if (settings.method == Method::lz4) {
          decode_lz4_block(stored, bits);
        } else if (!framed) {
          std::ranges::copy(stored, bits.begin());
        } else if (zstd.decode(stored, bits, {}).size() != bytes) {
          throw_corrupt();
        }
        const std::size_t count = bytes / settings.size;
        for (std::size_t plane = 0; plane < bytes; plane += count) {
          transpose_bits(&bits[plane], count / 8);
          join_planes(&bits[plane], &planes[plane], count / 8, 8);
        }
        join_planes(planes.data(), &plain[first], count, settings.size);
      });
  std::ranges::copy(take(in, plain.size() - end), plain.begin() + end);
  return plain;
}

Bytes encode(Bytes in, MutableBytes out, Parameters parameters) {
  const Settings settings(parameters);
  Frame frame(out);
  if (settings.method != Method::none) {
    frame.add_big_endian<std::uint64_t>(in.size());
    frame.add_big_endian<std::uint32_t>(settings.block_items * settings.size);
  }

  const std::size_t end =
      settings.for_each_block(in.size(), [&](std::size_t first, std::size_t bytes) {
        const auto [bits, planes] = workspace(bytes);
        const std::size_t count = bytes / settings.size;
        split_into_planes(&in[first], planes.data(), count, settings.size);
        for (std::size_t plane = 0; plane < bytes; plane += count) {
          split_into_planes(&planes[plane], &bits[plane], count / 8, 8);
          transpose_bits(&bits[plane], count / 8);
        }
        if (settings.method == Method::none) return frame.add(bits);
        frame.add_block([&, block = bits](MutableBytes room) {
          return settings.method == Method::lz4 ? encode_lz4_block(block, room)
                                                : zstd.encode(block, room, {});
        });
      });
  frame.add(in.subspan(end));
  return frame.bytes();
}

std::int64_t claimed_bytes(Bytes in, Parameters parameters) {
  if (Settings(parameters).method == Method::none) return std::ssize(in);
  return static_cast<std::int64_t>(take_big_endian<std::uint64_t>(in));
}

bool is_placed_at_once(Method method, std::size_t block_bytes) {
  return method == Method::lz4 && block_bytes <= device_codecs::BitPlaneBlock::max_bytes;
}

std::optional<OnDevice::Speed> speed(Parameters parameters, std::size_t element_bytes) {
  if (parameters.at(2, 0) != element_bytes) return std::nullopt;
  const auto method = static_cast<Method>(parameters.at(4, 0));
  const std::size_t block_bytes = std::max<std::size_t>(parameters.at(3, 0) * element_bytes, 8192);
  OnDevice::Speed speed{.core = 1e9,
                        .multiprocessor = 3e9,
                        .stream = 0.1e9,
                        .stream_bytes = static_cast<std::int64_t>(block_bytes)};
  if (method == Method::lz4 && !is_placed_at_once(method, block_bytes)) speed.memory = 1;
  if (method != Method::zstd) return speed;
  speed.core = speed.multiprocessor = 0.4e9;
  speed.memory = 3.5;
  return speed;
}

Bytes add_tasks(Bytes in, Parameters parameters, device_codecs::BatchWriter& batch) {
  Settings settings(parameters);
  const Method method = settings.method;
  const std::size_t plain_bytes = batch.plain_bytes();
  if ((method != Method::none ? settings.take_header(in) : in.size()) != plain_bytes)
    throw_corrupt();
  const bool at_once = is_placed_at_once(method, settings.block_items * settings.size);
  const std::size_t end =
      settings.for_each_block(plain_bytes, [&](std::size_t first, std::size_t bytes) {
        if (method == Method::none) return;
        const Bytes block = take(in, take_big_endian<std::uint32_t>(in));
        if (at_once) return batch.add_bit_plane_block(block, first, bytes);
        if (method == Method::zstd)
          return device_codecs::zstd::add_frame(batch, block, first, bytes);
        batch.add(device_codecs::Task::lz4, batch.stream(block, first, bytes));
      });
  const std::size_t shuffled = end / settings.size;
  batch.unshuffle({device_codecs::Shuffle::Planes::bits,
                   static_cast<int>(std::min(settings.block_items, shuffled)),
                   static_cast<int>(shuffled)});
  if (method == Method::none) return in;
  const Bytes rest = take(in, plain_bytes - end);
  if (at_once) return rest;
  batch.add_copy(rest, end);
  return {};
}

constexpr OnDevice on_device{OnDevice::Role::compression, speed, add_tasks};

}  // namespace

const Codec bitshuffle{32008, "bitshuffle", decode, encode, claimed_bytes, &on_device};

}  // namespace headrace::codecs
