#pragma once

#include "device_codecs/common/deflate_format.hpp"

namespace headrace::device_codecs::deflate {

/// A literal, a match's length, or that match's distance. Each is encoded without the others.
struct Token {
  HEADRACE_HD static Token of_length(int length) {
    return {static_cast<std::uint16_t>(256 + length)};
  }
  HEADRACE_HD static Token of_distance(int distance) {
    return {static_cast<std::uint16_t>(max_distance - 1 + distance)};
  }

  /// Symbols of distances are numbered after those of literals and lengths.
  struct Coded {
    int symbol;
    int extra_bits;
    int extra;
  };

  [[nodiscard]] HEADRACE_HD bool is_literal() const { return value < 256; }
  [[nodiscard]] HEADRACE_HD bool is_distance() const { return value >= max_distance; }

  /// The length or the distance.
  [[nodiscard]] HEADRACE_HD int number() const {
    return value - (is_distance() ? max_distance - 1 : 256);
  }

  /// A number's highest bits pick its symbol, and the rest follow the code. Lengths and distances
  /// take one path, since the threads of a warp have both.
  [[nodiscard]] HEADRACE_HD Coded coded() const {
    if (is_literal()) return {value, 0, 0};
    if (value == of_length(max_match).value) return {literal_symbols - 1, 0, 0};
    const int past_least = number() - (is_distance() ? 1 : min_match);
    const int picking_bits = is_distance() ? 1 : 2;
    const int first_symbol = is_distance() ? literal_symbols : end_of_block + 1;
    const int extra_bits = std::max(highest_bit(past_least) - picking_bits, 0);
    return {first_symbol + (extra_bits << picking_bits) + (past_least >> extra_bits), extra_bits,
            static_cast<int>(low_bits(past_least, extra_bits))};
  }

  std::uint16_t value;
};

}  // namespace headrace::device_codecs::deflate
