#pragma once

// What RFC 8878 fixes, for the decoder and the encoder.

#include "bits.hpp"

namespace headrace::device_codecs::zstd {

inline constexpr Word magic_number = 0xfd2f'b528;
inline constexpr int max_block_bytes = 128 << 10;
inline constexpr int min_match = 3;

/// The longest Huffman code of a literal.
inline constexpr int max_literal_bits = 11;
/// The table for the weights of those codes has at most 2 to this power states.
inline constexpr int max_weight_log = 6;

/// These are the kinds of literals. Blocks have the first three.
enum class Kind : std::uint8_t { raw, repeated, compressed, reused };

/// The three codes of sequences, in the order in which a block describes them.
enum Code : std::uint8_t { literal_lengths, offsets, match_lengths, code_count };

/// How a block describes one of them.
enum Mode : std::uint8_t { predefined, one_symbol, described, repeated };

inline constexpr int max_symbols = 53;

HEADRACE_HD inline int symbols_of(Code code) {
  if (code == offsets) return 32;
  return code == literal_lengths ? 36 : max_symbols;
}

/// How many bits follow a symbol, to choose among its values.
HEADRACE_HD inline Word extra_bits_of(Code code, Word symbol) {
  if (code == offsets) return symbol;
  const Word exact = code == literal_lengths ? 16 : 32;
  if (symbol < exact) return 0;
  if (symbol < exact + 4) return 1;
  if (symbol < exact + (code == literal_lengths ? 9 : 11)) return (symbol - exact) / 2;
  return symbol - (code == literal_lengths ? 19 : 36);
}

/// @param value counts from `min_match` for the length of a match. Its lowest bits are the extra
/// ones.
HEADRACE_HD inline int symbol_of(Code code, int value) {
  const int top = highest_bit(value);
  if (code == offsets) return top;
  const int exact = code == literal_lengths ? 16 : 32;
  if (value < exact) return value;
  if (value >= 4 * exact) return top + (code == literal_lengths ? 19 : 36);
  if (value < exact + 8) return exact + (value - exact) / 2;
  // From here on, two symbols share each power of two of the distance from `exact`.
  const int extra_bits = highest_bit(value - exact) - 1;
  return exact + 2 * extra_bits + ((value - exact) >> extra_bits) % 2;
}

/// How a table's description gives a symbol's count of states. The values that it may have do not
/// fill a power of two, so the smallest take one bit less.
struct CountCode {
  int bits;
  Word short_values;
};

/// @param left counts the states that no symbol has yet.
HEADRACE_HD inline CountCode count_code(int left) {
  const int bits = highest_bit(left + 1) + 1;
  return {bits, (1U << bits) - 1 - (left + 1)};
}

/// A table's states go to the symbols in turn, this far apart.
HEADRACE_HD inline int spreading_step(int states) { return states / 2 + states / 8 + 3; }

}  // namespace headrace::device_codecs::zstd
