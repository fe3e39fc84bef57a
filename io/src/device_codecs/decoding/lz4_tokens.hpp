#pragma once

#include "sequences.hpp"

namespace headrace::device_codecs {

/// Reads the sequences of a bare LZ4 block.
struct Lz4Tokens : Buffers {
  static constexpr int min_match = 4;

  struct Token {
    int literals_at;
    int literals;
    int match;  ///< It is 0 if the literals reach the end of the input, or pass it.
    int end;
  };

  /// A length is not read to its end once it has passed `longest`.
  [[nodiscard]] HEADRACE_HD Token token_at(int at, int longest) const {
    const int nibbles = in[at++];
    const int literals = length_from(nibbles >> 4, at, longest);
    Token token{at, literals, 0, at + literals};
    if (token.end >= in_bytes) return token;
    token.end += 2;
    token.match = min_match + length_from(nibbles & 15, token.end, longest);
    return token;
  }

  /// @param begin is where its output does.
  [[nodiscard]] HEADRACE_HD Sequence sequence_of(const Token& token, int begin) const {
    const int match_begin = begin + token.literals;
    const Byte* distance = in + (token.match > 0 ? token.literals_at + token.literals : 0);
    return {match_begin, match_begin + token.match, token.literals_at - begin,
            token.match > 0 ? distance[0] | distance[1] << 8 : 1};
  }

  /// These are the rules of liblz4, whose copies need a block to end with five literals.
  [[nodiscard]] HEADRACE_HD bool is_sound(const Token& token, const Sequence& sequence) const {
    if (token.match == 0) return token.end == in_bytes && sequence.end == out_bytes;
    return token.end <= in_bytes - 6 && sequence.distance > 0 &&
           sequence.distance <= sequence.match_begin && sequence.match_begin <= out_bytes - 12 &&
           sequence.end <= out_bytes - 5;
  }

 private:
  /// It may pass the input's end, which makes the token unsound.
  HEADRACE_HD int length_from(int nibble, int& at, int longest) const {
    if (nibble < 15) return nibble;
    int length = nibble;
    Word bytes = ~0U;
    for (; at < in_bytes && length <= longest; at += 4, length += 4 * 255) {
      bytes = load<Word>(in + at);
      if (bytes != ~0U) break;
    }
    if (bytes == ~0U) return length;
    const int full = lowest_bit(~bytes) / 8;
    at += full + 1;
    return length + 255 * full + static_cast<int>(bytes >> 8 * full & 0xff);
  }
};

}  // namespace headrace::device_codecs
