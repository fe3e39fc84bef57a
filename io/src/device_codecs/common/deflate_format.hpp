#pragma once

// What RFC 1951 fixes, for the decoder and the encoder.

#include "bits.hpp"
#include "team.hpp"

namespace headrace::device_codecs::deflate {

inline constexpr int min_match = 3;
inline constexpr int max_match = 258;
inline constexpr int max_distance = 32768;
inline constexpr int max_code_bits = 15;

inline constexpr int end_of_block = 256;
inline constexpr int literal_symbols = 286;  ///< Literals, the end of a block, and lengths.
inline constexpr int distance_symbols = 30;
inline constexpr int precode_symbols =
    19;  ///< The precode is the code of the other codes' lengths.
inline constexpr int max_precode_bits = 7;

/// The precode's symbols for runs: of the previous length, of a few zeros, and of many zeros.
inline constexpr int repeat_previous = 16;
inline constexpr int few_zeros = 17;
inline constexpr int many_zeros = 18;

/// The values of a symbol begin at `base`, and `extra_bits` after its code say which is meant.
struct Range {
  int base;
  int extra_bits;
};

HEADRACE_HD inline Range length_range(int symbol) {
  const int number = symbol - (end_of_block + 1);
  if (number == 28) return {max_match, 0};
  if (number < 8) return {min_match + number, 0};
  const int extra_bits = number / 4 - 1;
  return {min_match + ((4 + number % 4) << extra_bits), extra_bits};
}

HEADRACE_HD inline Range distance_range(int symbol) {
  if (symbol < 4) return {1 + symbol, 0};
  const int extra_bits = symbol / 2 - 1;
  return {1 + ((2 + symbol % 2) << extra_bits), extra_bits};
}

HEADRACE_HD inline Range run_range(int symbol) {
  if (symbol == many_zeros) return {11, 7};
  return {3, symbol == few_zeros ? 3 : 2};
}

/// A block's header gives the precode's lengths in the order 16, 17, 18, 0, 8, 7, 9, 6, 10, and so
/// on outwards.
HEADRACE_HD inline int precode_symbol_at(int place) {
  if (place < 4) return (repeat_previous + place) % precode_symbols;
  return place % 2 == 0 ? 6 + place / 2 : 9 - place / 2;
}

/// A prefix code that is given by its lengths alone. Shorter codes come first, and those of one
/// length are in the order of their symbols. Codes are padded to 15 bits, the first bit highest.
template <int Symbols>
struct CanonicalCode {
  static constexpr int space = 1 << max_code_bits;

  /// @return how much of the `space` the codes take. A complete code takes all of it.
  template <class Threads>
  HEADRACE_HD int build(Threads& team, const Byte* lengths, int symbols) {
    team.for_each((max_code_bits + 1) * words, [&](int i) { members[i / words][i % words] = 0; });
    team.for_each(symbols, [&](int symbol) {
      atomic_or(members[lengths[symbol]][symbol / 32], 1U << symbol % 32);
    });
    team.for_each(max_code_bits + 1,
                  [&](int length) { ranks[length] = count_below(length, 32 * words); });
    return team.on(0, [&] {
      int code = ends[0] = 0;
      int rank = 0;
      HEADRACE_UNROLL
      for (int length = 1; length <= max_code_bits; ++length) {
        const int count = ranks[length];
        ranks[length] = rank;
        rank += count;
        ends[length] = code += count << (max_code_bits - length);
      }
      return code;
    });
  }

  /// How many symbols below this one have a code of this length.
  [[nodiscard]] HEADRACE_HD int count_below(int length, int symbol) const {
    int count = 0;
    for (int word = 0; word < symbol / 32; ++word) count += count_ones(members[length][word]);
    if (symbol % 32 == 0) return count;
    return count + count_ones(low_bits(members[length][symbol / 32], symbol % 32));
  }

  /// Returns a symbol's code as it is written, with its first bit lowest.
  [[nodiscard]] HEADRACE_HD Word code_of(int symbol, int length) const {
    const int code = ends[length - 1] + (count_below(length, symbol) << (max_code_bits - length));
    return reverse_bits(code) >> (32 - max_code_bits);
  }

  static constexpr int words = (Symbols + 31) / 32;

  Word members[max_code_bits + 1][words];  ///< For each length, it has a bit for each symbol.
  int ends[max_code_bits + 1];             ///< Where the codes of each length end.
  int ranks[max_code_bits + 1];            ///< How many codes are shorter than each length.
};

}  // namespace headrace::device_codecs::deflate
