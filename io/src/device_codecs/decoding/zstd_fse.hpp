#pragma once

// The finite-state entropy coding of zstd, and the streams of bits that it reads backwards.

#include <algorithm>

#include "device_codecs/common/zstd_format.hpp"

namespace headrace::device_codecs::zstd {

/// Reads a stream from its last bit that is set towards its start, in aligned words. Past the start
/// it gives arbitrary bits, and `remaining` becomes negative.
class BackwardReader {
 public:
  /// The stream is not empty, and its last byte is not 0.
  HEADRACE_HD BackwardReader(const Byte* begin, const Byte* end)
      : lead_(misalignment(begin, sizeof(Word))),
        words_(reinterpret_cast<const Word*>(begin - lead_)) {
    const int bits = 8 * (lead_ + static_cast<int>(end - begin) - 1) + highest_bit(end[-1]);
    unread_words_ = bits / 32;
    count_ = bits % 32;
    bits_ = std::uint64_t{words_[unread_words_]} << 32 << (32 - count_);
    load_ahead();
    refill();
  }

  HEADRACE_HD static bool can_read(const Byte* begin, const Byte* end) {
    return begin < end && end[-1] != 0;
  }

  [[nodiscard]] HEADRACE_HD int remaining() const {
    return count_ + 32 * unread_words_ - 8 * lead_;
  }

  /// Makes 32 bits available at least.
  HEADRACE_HD void refill() {
    if (count_ > 32) return;
    bits_ |= std::uint64_t{ahead_} << (32 - count_);
    count_ += 32;
    --unread_words_;
    load_ahead();
  }

  /// It looks at no more than 31 bits.
  [[nodiscard]] HEADRACE_HD Word peek(Word count) const {
    return static_cast<Word>(bits_ >> 33) >> (31 - count);
  }

  HEADRACE_HD void skip(Word count) {
    bits_ <<= count;
    count_ -= static_cast<int>(count);
  }

  HEADRACE_HD Word take(Word count) {
    const Word value = peek(count);
    skip(count);
    return value;
  }

 private:
  HEADRACE_HD void load_ahead() { ahead_ = words_[std::max(unread_words_ - 1, 0)]; }

  int lead_;
  const Word* words_;
  std::uint64_t bits_;  ///< The next bit is the highest.
  int count_;
  int unread_words_;
  Word ahead_;
};

/// How many of a table's states each symbol has. One with -1 is rarer than a state's share.
struct Distribution {
  /// Reads a description that begins at `at`, and moves that past it.
  /// @return false if it is corrupt, or passes one of the limits.
  HEADRACE_HD bool read(const Byte*& at, const Byte* end, int most_symbols, int max_log) {
    const auto limit = static_cast<int>(8 * (end - at));
    int position = 0;
    const auto peek = [&] {
      return position < limit ? load<Word>(at + position / 8) >> position % 8 : 0;
    };
    log = 5 + static_cast<int>(peek() & 15);
    position += 4;
    if (log > max_log) return false;
    int left = 1 << log;
    for (symbols = 0; left > 0 && symbols < most_symbols;) {
      const int count = counts[symbols++] = read_count(peek(), left, position);
      left -= count < 0 ? 1 : count;
      for (Word zeros = count == 0 ? 3 : 0; zeros == 3; position += 2) {
        zeros = peek() & 3;
        if (symbols + static_cast<int>(zeros) >= most_symbols) return false;
        for (Word i = 0; i < zeros; ++i) counts[symbols++] = 0;
      }
    }
    if (left != 0 || position > limit) return false;
    at += (position + 7) / 8;
    return true;
  }

  int log;  ///< The table has 2 to this power states.
  int symbols;
  std::int16_t counts[max_symbols];

 private:
  HEADRACE_HD static int read_count(Word input, int left, int& position) {
    const auto [bits, short_values] = count_code(left);
    if (const Word value = low_bits(input, bits - 1); value < short_values) {
      position += bits - 1;
      return static_cast<int>(value) - 1;
    }
    position += bits;
    const Word value = low_bits(input, bits);
    return static_cast<int>(value >> (bits - 1) != 0 ? value - short_values : value) - 1;
  }
};

/// A state of the decoder: the symbol that it gives, and how to reach the next state.
struct State {
  [[nodiscard]] HEADRACE_HD Word symbol() const { return word >> 16 & 63; }
  [[nodiscard]] HEADRACE_HD Word extra_bits() const { return word & 0xff; }

  HEADRACE_HD Word next(BackwardReader& input) const {
    return (word >> 22) + input.take(word >> 8 & 0xff);
  }

  Word word;
};

/// Fills a table, and uses up the distribution.
/// @param extra_bits_of gives how many bits follow a symbol, to choose among its values.
template <class ExtraBitsOf>
HEADRACE_HD void build_states(Distribution& distribution, State* table,
                              const ExtraBitsOf& extra_bits_of) {
  const int size = 1 << distribution.log;
  std::int16_t* counts = distribution.counts;
  int rare_begin = size;
  for (int symbol = 0; symbol < distribution.symbols; ++symbol) {
    if (counts[symbol] < 0) table[--rare_begin].word = symbol;
  }
  const int step = spreading_step(size);
  for (int symbol = 0, place = 0; symbol < distribution.symbols; ++symbol) {
    for (int i = 0; i < counts[symbol]; ++i) {
      table[place].word = symbol;
      do {
        place = (place + step) & (size - 1);
      } while (place >= rare_begin);
    }
    if (counts[symbol] < 0) counts[symbol] = 1;
  }
  for (int place = 0; place < size; ++place) {
    const Word symbol = table[place].word;
    const Word number = counts[symbol]++;
    const Word bits = distribution.log - highest_bit(number);
    table[place].word =
        ((number << bits) - size) << 22 | symbol << 16 | bits << 8 | extra_bits_of(symbol);
  }
}

}  // namespace headrace::device_codecs::zstd
