#pragma once

#include "device_codecs/common/bits.hpp"
#include "device_codecs/common/team.hpp"

namespace headrace::device_codecs {

/// One warp's encoder of a short LZ4 block, as bitshuffle has them. Its lanes try 32 positions at
/// once, the first that matches is taken, and all lanes then measure that match.
class Lz4Encoder {
 public:
  using Threads = Team<32>;
  static constexpr int max_block_bytes = 8192;

  /// What a block of so many bytes takes at most.
  static constexpr int room_for(int bytes) { return bytes + bytes / 255 + 16; }

 private:
  static constexpr int table_bits = 10;

 public:
  struct Memory {
    Vector data[max_block_bytes / Vector::bytes + 1];
    Word table[1 << table_bits];  ///< It has the latest position with each hash.
  };

  HEADRACE_HD Lz4Encoder(Threads& team, Memory& memory, Byte* out)
      : team_(team), memory_(memory), data_(reinterpret_cast<Byte*>(memory.data)), out_(out) {}

  /// @return the bytes that it has written.
  HEADRACE_HD int run(const Byte* in, int bytes) {
    copy_bytes(team_, data_, in, bytes);
    team_.for_each(1 << table_bits, [&](int i) { memory_.table[i] = 0; });
    // Decoders demand that the last match begin 12 bytes before the end, and end 5 before it.
    int anchor = 0;
    for (int position = 1; position <= bytes - 12;) {
      const int found = search(position, bytes - 12);
      if (found == INT_MAX) {
        position += Threads::size;
        continue;
      }
      const int begin = found >> 16;
      const int distance = found & 0xffff;
      position = end_of_match(begin + min_match, distance, bytes - 5);
      write_sequence(anchor, begin, position - begin, distance);
      anchor = position;
    }
    write_sequence(anchor, bytes, 0, 0);
    return written_;
  }

 private:
  static constexpr int min_match = 4;

  HEADRACE_HD Word& entry_for(Word bytes) {
    return memory_.table[bytes * 0x9e37'79b1U >> (32 - table_bits)];
  }

  /// Tries the positions from `first` on, and enters those up to the first match in the table.
  /// @return that match's position, and below it its distance, or INT_MAX.
  HEADRACE_HD int search(int first, int last) {
    Threads::Local<Word> words;
    const int found = team_.least([&](int lane) {
      const int position = first + lane;
      if (position > last) return INT_MAX;
      const Word word = words[lane] = load<Word>(data_ + position);
      const auto earlier = static_cast<int>(entry_for(word));
      const auto agreement = [&](int source) {
        const std::uint64_t differing =
            load<std::uint64_t>(data_ + source) ^ load<std::uint64_t>(data_ + position);
        if (static_cast<Word>(differing) != 0) return 0;
        return differing == 0 ? 8 : min_match + lowest_bit(differing >> 32) / 8;
      };
      // Bit planes are mostly runs, and the table knows nothing of the other lanes' positions.
      const int of_run = agreement(position - 1);
      const int of_table = agreement(earlier);
      if (of_run + of_table == 0) return INT_MAX;
      return position << 16 | (of_table > of_run ? position - earlier : 1);
    });
    team_.each([&](int lane) {
      if (first + lane <= std::min(last, found >> 16))
        atomic_max(entry_for(words[lane]), first + lane);
    });
    return found;
  }

  HEADRACE_HD int end_of_match(int from, int distance, int limit) {
    for (;; from += Threads::size * min_match) {
      const int end = team_.least([&](int lane) {
        const int at = from + lane * min_match;
        if (at >= limit) return limit;
        const Word differing = load<Word>(data_ + at) ^ load<Word>(data_ + at - distance);
        return differing == 0 ? INT_MAX : std::min(at + lowest_bit(differing) / 8, limit);
      });
      if (end != INT_MAX) return end;
    }
  }

  /// How many bytes a length takes beyond its nibble.
  HEADRACE_HD static int further_bytes(int length) {
    return length < 15 ? 0 : (length - 15) / 255 + 1;
  }

  HEADRACE_HD static Byte further_byte(int length, int i) {
    return std::min(length - 15 - 255 * i, 255);
  }

  /// Each lane works out for itself which part of the sequence its bytes belong to.
  HEADRACE_HD void write_sequence(int anchor, int begin, int match, int distance) {
    const int literals = begin - anchor;
    const int length = std::max(match - min_match, 0);
    const int literals_at = 1 + further_bytes(literals);
    const int distance_at = literals_at + literals;
    const int bytes = distance_at + (match > 0 ? 2 + further_bytes(length) : 0);
    const auto byte_at = [&](int i) -> Byte {
      if (i == 0) return std::min(literals, 15) << 4 | std::min(length, 15);
      if (i < literals_at) return further_byte(literals, i - 1);
      if (i < distance_at) return data_[anchor + i - literals_at];
      return i < distance_at + 2 ? distance >> 8 * (i - distance_at)
                                 : further_byte(length, i - distance_at - 2);
    };
    team_.for_each(bytes, [&](int i) { out_[written_ + i] = byte_at(i); });
    written_ += bytes;
  }

  Threads& team_;
  Memory& memory_;
  Byte* data_;
  Byte* out_;
  int written_ = 0;
};

}  // namespace headrace::device_codecs
