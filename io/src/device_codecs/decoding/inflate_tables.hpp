#pragma once

#include "device_codecs/common/deflate_format.hpp"

namespace headrace::device_codecs::deflate {

/// Reads bits from words in shared memory, the lowest first. It loads a word ahead, so that the
/// next symbol never waits for the memory.
class BitReader {
 public:
  HEADRACE_HD BitReader(const Word* words, int position)
      : words_(words),
        position_(position),
        low_(words[position / 32]),
        high_(words[position / 32 + 1]),
        ahead_(words[position / 32 + 2]) {}

  [[nodiscard]] HEADRACE_HD int position() const { return static_cast<int>(position_); }
  [[nodiscard]] HEADRACE_HD Word peek() const { return funnel(low_, high_, position()); }

  /// It skips at most 32 bits.
  HEADRACE_HD void skip(Word bits) {
    const Word before = position_;
    position_ += bits;
    if (((before ^ position_) & 32) == 0) return;
    low_ = high_;
    high_ = ahead_;
    ahead_ = words_[position_ / 32 + 2];
  }

  HEADRACE_HD int take(int bits) {
    const Word value = low_bits(peek(), bits);
    skip(bits);
    return static_cast<int>(value);
  }

 private:
  const Word* words_;
  Word position_;
  Word low_;
  Word high_;
  Word ahead_;
};

/// What a code stands for, in one word.
struct Entry {
  enum Kind : std::uint8_t { literal, match, end, invalid };

  HEADRACE_HD static Entry of(Kind kind, int code_bits, Range range) {
    return {static_cast<Word>(range.base << 16 | kind << 12 | code_bits << 8 |
                              (code_bits + range.extra_bits))};
  }

  [[nodiscard]] HEADRACE_HD Kind kind() const { return static_cast<Kind>(word >> 12 & 3); }
  [[nodiscard]] HEADRACE_HD int base() const { return static_cast<int>(word >> 16); }

  /// The bits of the code and the extra ones together.
  [[nodiscard]] HEADRACE_HD Word bits() const { return word & 0xff; }

  /// @param input begins with the code.
  [[nodiscard]] HEADRACE_HD int value(Word input) const {
    return base() + static_cast<int>(low_bits(input, bits()) >> (word >> 8 & 15));
  }

  Word word;
};

/// Decodes a code of up to `DirectBits` with one look-up, and a longer one with three.
template <int Symbols, int DirectBits>
class DecodingTable {
 public:
  /// @param entry_of gives the entry for a symbol and the length of its code.
  /// @param may_be_sparse allows no code at all, or a single one of one bit.
  /// @return false unless the lengths make a complete code.
  template <class Threads, class EntryOf>
  HEADRACE_HD bool build(Threads& team, const Byte* lengths, int symbols, bool may_be_sparse,
                         const EntryOf& entry_of) {
    const int taken = code_.build(team, lengths, symbols);
    const bool sparse = taken <= Code::space / 2 && taken == code_.ends[1];
    if (taken != Code::space && !(may_be_sparse && sparse)) return false;
    team.for_each(symbols, [&](int symbol) {
      if (const int length = lengths[symbol]; length > 0)
        sorted_[code_.ranks[length] + code_.count_below(length, symbol)] = entry_of(symbol, length);
    });
    team.for_each(1 << DirectBits,
                  [&](int input) { direct_[input] = search<1, DirectBits>(input); });
    return true;
  }

  [[nodiscard]] HEADRACE_HD Entry decode(Word input) const {
    const Entry entry = direct_[low_bits(input, DirectBits)];
    return entry.word != 0 ? entry : search<DirectBits + 1, max_code_bits>(input);
  }

 private:
  using Code = CanonicalCode<Symbols>;

  /// Returns a word of 0 if the code is longer than `Longest`.
  template <int Shortest, int Longest>
  [[nodiscard]] HEADRACE_HD Entry search(Word input) const {
    const auto code = static_cast<int>(reverse_bits(input) >> (32 - max_code_bits));
    int length = Shortest;
    HEADRACE_UNROLL
    for (int shorter = Shortest; shorter <= Longest; ++shorter)
      length += code >= code_.ends[shorter] ? 1 : 0;
    if (length > Longest)
      return Longest < max_code_bits ? Entry{} : Entry::of(Entry::invalid, 1, {});
    return sorted_[code_.ranks[length] +
                   ((code - code_.ends[length - 1]) >> (max_code_bits - length))];
  }

  Code code_;
  Entry sorted_[Symbols];
  Entry direct_[1 << DirectBits];
};

/// The two codes of a block.
class BlockCodes {
 public:
  /// The most that a block's header takes, with what a BitReader loads ahead.
  static constexpr int header_words = 80;

  template <class Threads>
  HEADRACE_HD void use_fixed(Threads& team) {
    team.for_each(all_literals + all_distances, [&](int symbol) {
      int length = symbol >= 144 && symbol < 256 ? 9 : 8;
      if (symbol >= 256 && symbol < 280) length = 7;
      lengths_[symbol] = symbol < all_literals ? length : 5;
    });
    build(team, all_literals, all_distances);
  }

  /// Reads the codes from a header that begins at `position`.
  /// @return where the header ends, or 0 if it is corrupt.
  template <class Threads>
  HEADRACE_HD int read(Threads& team, const Word* words, int position) {
    BitReader input(words, position);
    const int literal_count = end_of_block + 1 + input.take(5);
    const int distance_count = 1 + input.take(5);
    const int precode_count = 4 + input.take(4);
    if (literal_count > literal_symbols || distance_count > distance_symbols) return 0;
    team.for_each(precode_symbols, [&](int place) {
      lengths_[precode_symbol_at(place)] =
          place < precode_count ? BitReader(words, input.position() + 3 * place).take(3) : 0;
    });
    // The table of distances is free until the lengths have been read.
    if (!distances.build(team, lengths_, precode_symbols, false, [](int symbol, int bits) {
          return Entry::of(Entry::literal, bits, {symbol, 0});
        }))
      return 0;
    const int end = team.on(0, [&] {
      return read_lengths({words, input.position() + 3 * precode_count},
                          literal_count + distance_count);
    });
    return end > 0 && build(team, literal_count, distance_count) ? end : 0;
  }

 private:
  /// The fixed codes include symbols that have no meaning.
  static constexpr int all_literals = 288;
  static constexpr int all_distances = 32;

  HEADRACE_HD int read_lengths(BitReader input, int count) {
    int previous = -1;
    for (int symbol = 0; symbol < count;) {
      const Entry entry = distances.decode(input.peek());
      input.skip(entry.bits());
      if (entry.base() < repeat_previous) {
        lengths_[symbol++] = previous = entry.base();
        continue;
      }
      const Range run = run_range(entry.base());
      const int end = symbol + run.base + input.take(run.extra_bits);
      if (entry.base() != repeat_previous) previous = 0;
      if (previous < 0 || end > count) return 0;
      while (symbol < end) lengths_[symbol++] = previous;
    }
    return input.position();
  }

  template <class Threads>
  HEADRACE_HD bool build(Threads& team, int literal_count, int distance_count) {
    const auto literal_entry = [](int symbol, int bits) {
      if (symbol < end_of_block) return Entry::of(Entry::literal, bits, {symbol, 0});
      if (symbol == end_of_block) return Entry::of(Entry::end, bits, {});
      return symbol < literal_symbols ? Entry::of(Entry::match, bits, length_range(symbol))
                                      : Entry::of(Entry::invalid, bits, {});
    };
    const auto distance_entry = [](int symbol, int bits) {
      return symbol < distance_symbols ? Entry::of(Entry::match, bits, distance_range(symbol))
                                       : Entry::of(Entry::invalid, bits, {});
    };
    return literals.build(team, lengths_, literal_count, true, literal_entry) &&
           distances.build(team, lengths_ + literal_count, distance_count, true, distance_entry);
  }

  Byte lengths_[all_literals + all_distances];

 public:
  DecodingTable<all_literals, 10> literals;
  DecodingTable<all_distances, 8> distances;
};

}  // namespace headrace::device_codecs::deflate
