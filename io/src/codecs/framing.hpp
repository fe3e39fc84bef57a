#pragma once

#include <algorithm>
#include <concepts>
#include <cstring>
#include <vector>

#include <headrace/error.hpp>

#include "codec.hpp"

namespace headrace::codecs {

[[noreturn]] inline void throw_corrupt() { throw IoError("the data is corrupt"); }

[[noreturn]] inline void throw_too_long() {
  throw IoError("the data is longer than its storage chunk");
}

/// The start of `out`, for a result of known size.
inline MutableBytes first_of(MutableBytes out, std::uint64_t bytes) {
  if (bytes > out.size()) throw_too_long();
  return out.first(bytes);
}

/// Removes the first bytes from `in`, and returns them.
inline Bytes take(Bytes& in, std::size_t bytes) {
  if (bytes > in.size()) throw IoError("the data ends too early");
  const Bytes taken = in.first(bytes);
  in = in.subspan(bytes);
  return taken;
}

template <std::unsigned_integral Word>
Word take_big_endian(Bytes& in) {
  Word word = 0;
  for (const std::byte byte : take(in, sizeof word)) word = word << 8 | std::to_integer<Word>(byte);
  return word;
}

template <class T>
T take_native(Bytes& in) {
  T value;
  std::memcpy(&value, take(in, sizeof value).data(), sizeof value);
  return value;
}

/// Returns `in`, followed by its checksum, at the start of `out`. `in` may lie there already.
inline Bytes with_checksum(Bytes in, std::uint32_t sum, MutableBytes out) {
  const MutableBytes result = first_of(out, in.size() + sizeof sum);
  if (in.data() != result.data()) std::ranges::copy(in, result.begin());
  std::memcpy(&result[in.size()], &sum, sizeof sum);
  return result;
}

/// Appends to the start of some room.
class Frame {
 public:
  explicit Frame(MutableBytes out) : out_(out) {}

  template <std::unsigned_integral Word>
  void add_big_endian(Word word) {
    for (std::byte& byte : extend(sizeof word)) {
      byte = static_cast<std::byte>(word >> (8 * (sizeof word - 1)));
      word <<= 8;
    }
  }

  void add(Bytes bytes) { std::ranges::copy(bytes, extend(bytes.size()).begin()); }

  /// Adds what `fill(room)` makes and returns, after its length.
  template <class Fill>
  void add_block(const Fill& fill) {
    Frame length(extend(sizeof(std::uint32_t)));
    length.add_big_endian<std::uint32_t>(extend(fill(out_.subspan(size_)).size()).size());
  }

  [[nodiscard]] Bytes bytes() const { return out_.first(size_); }

 private:
  MutableBytes extend(std::size_t bytes) {
    const MutableBytes added = first_of(out_.subspan(size_), bytes);
    size_ += bytes;
    return added;
  }

  MutableBytes out_;
  std::size_t size_ = 0;
};

/// Frames a zlib stream of shuffled items as a Blosc buffer of one block.
std::vector<std::byte> as_blosc_buffer(Bytes zlib_stream, std::int64_t plain_bytes, int item_bytes);

/// A bare block, which fills all of `out`.
void decode_lz4_block(Bytes in, MutableBytes out);
Bytes encode_lz4_block(Bytes in, MutableBytes out);

}  // namespace headrace::codecs
