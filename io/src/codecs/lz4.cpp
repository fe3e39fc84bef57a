// The plain size, the size of a block, and then each block after its length. A block as long as its
// plain size is stored as it is.

#include <climits>

#include <lz4.h>

#include "device_codecs/decoding/batch_writer.hpp"
#include "framing.hpp"

namespace headrace::codecs {
namespace {

constexpr std::size_t default_block_bytes = 1 << 30;

int as_int(std::size_t bytes) { return static_cast<int>(std::min<std::size_t>(bytes, INT_MAX)); }

/// Calls `body(stored, first, bytes)` for each block. `in` begins after the plain size.
template <class Body>
void for_each_block(Bytes in, std::size_t plain_bytes, const Body& body) {
  const std::size_t block_bytes = take_big_endian<std::uint32_t>(in);
  if (block_bytes == 0) throw_corrupt();
  for (std::size_t done = 0; done < plain_bytes; done += block_bytes)
    body(take(in, take_big_endian<std::uint32_t>(in)), done,
         std::min(block_bytes, plain_bytes - done));
}

Bytes decode(Bytes in, MutableBytes out, Parameters /*parameters*/) {
  const MutableBytes plain = first_of(out, take_big_endian<std::uint64_t>(in));
  for_each_block(in, plain.size(), [&](Bytes stored, std::size_t first, std::size_t bytes) {
    if (stored.size() != bytes) return decode_lz4_block(stored, plain.subspan(first, bytes));
    std::ranges::copy(stored, plain.subspan(first).begin());
  });
  return plain;
}

Bytes encode(Bytes in, MutableBytes out, Parameters parameters) {
  const std::size_t asked = parameters.at(0, 0);
  const std::size_t block_bytes = std::min(asked > 0 ? asked : default_block_bytes, in.size());
  Frame frame(out);
  frame.add_big_endian<std::uint64_t>(in.size());
  frame.add_big_endian<std::uint32_t>(block_bytes);
  while (!in.empty()) {
    const Bytes block = take(in, std::min(block_bytes, in.size()));
    frame.add_block([&](MutableBytes room) -> Bytes {
      const Bytes encoded = encode_lz4_block(block, room);
      if (encoded.size() < block.size()) return encoded;
      std::ranges::copy(block, room.begin());
      return room.first(block.size());
    });
  }
  return frame.bytes();
}

std::int64_t claimed_bytes(Bytes in, Parameters /*parameters*/) {
  return static_cast<std::int64_t>(take_big_endian<std::uint64_t>(in));
}

std::optional<OnDevice::Speed> speed(Parameters parameters, std::size_t /*element_bytes*/) {
  const std::int64_t block_bytes = parameters.at(0, 0);
  return OnDevice::Speed{.core = 1.5e9,
                         .multiprocessor = 1.5e9,
                         .stream = 0.6e9,
                         .stream_bytes = block_bytes > 0 ? block_bytes : INT64_MAX,
                         .memory = 1};
}

Bytes add_tasks(Bytes in, Parameters /*parameters*/, device_codecs::BatchWriter& batch) {
  if (take_big_endian<std::uint64_t>(in) != batch.plain_bytes()) throw_corrupt();
  for_each_block(in, batch.plain_bytes(), [&](Bytes stored, std::size_t first, std::size_t bytes) {
    if (stored.size() == bytes) return batch.add_copy(stored, first);
    batch.add(device_codecs::Task::lz4, batch.stream(stored, first, bytes));
  });
  return {};
}

constexpr OnDevice on_device{OnDevice::Role::compression, speed, add_tasks};

// numcodecs has the plain size in little-endian order, and then a single block.

Bytes decode_sized(Bytes in, MutableBytes out, Parameters /*parameters*/) {
  const MutableBytes plain = first_of(out, take_native<std::uint32_t>(in));
  decode_lz4_block(in, plain);
  return plain;
}

Bytes add_sized_tasks(Bytes in, Parameters /*parameters*/, device_codecs::BatchWriter& batch) {
  if (take_native<std::uint32_t>(in) != batch.plain_bytes()) throw_corrupt();
  batch.add(device_codecs::Task::lz4, batch.stream(in, 0, batch.plain_bytes()));
  return {};
}

constexpr OnDevice sized_on_device{OnDevice::Role::compression, speed, add_sized_tasks};

}  // namespace

void decode_lz4_block(Bytes in, MutableBytes out) {
  const int bytes = LZ4_decompress_safe(reinterpret_cast<const char*>(in.data()),
                                        reinterpret_cast<char*>(out.data()), as_int(in.size()),
                                        as_int(out.size()));
  if (bytes != std::ssize(out)) throw_corrupt();
}

Bytes encode_lz4_block(Bytes in, MutableBytes out) {
  const int bytes = LZ4_compress_default(reinterpret_cast<const char*>(in.data()),
                                         reinterpret_cast<char*>(out.data()), as_int(in.size()),
                                         as_int(out.size()));
  if (bytes <= 0) throw_too_long();
  return out.first(bytes);
}

const Codec lz4{32004, "lz4", decode, encode, claimed_bytes, &on_device};
const Codec sized_lz4{-2, "lz4", decode_sized, nullptr, nullptr, &sized_on_device};

}  // namespace headrace::codecs
