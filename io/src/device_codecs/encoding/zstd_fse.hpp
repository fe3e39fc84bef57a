#pragma once

#include <algorithm>

#include "bit_writer.hpp"
#include "device_codecs/common/zstd_format.hpp"

namespace headrace::device_codecs::zstd {

/// The few bytes that describe a code, which one thread writes in shared memory.
struct Description {
  /// The value has at most 25 bits.
  HEADRACE_HD void put(const Field& field) {
    Word pending = low_bits(bytes[bits / 8], bits % 8) | field.value << bits % 8;
    const int end = bits + field.bits;
    for (int byte = bits / 8; 8 * byte < end; ++byte, pending >>= 8)
      bytes[byte] = static_cast<Byte>(pending);
    bits = end;
  }

  HEADRACE_HD void end_byte() { bits = 8 * size(); }
  [[nodiscard]] HEADRACE_HD int size() const { return static_cast<int>(ceil_div(bits, 8)); }

  int bits;
  Byte bytes[256];
};

/// A table of finite-state entropy coding, in a team's shared memory. Symbols are encoded from the
/// last to the first, and each takes the state from one that lies in [states, 2 * states) to
/// another.
class FseEncoder {
 public:
  static constexpr int max_log = 8;
  static constexpr int state_bits = max_log + 1;

  /// Builds some tables side by side, since each leaves most of a team idle. A single symbol gets a
  /// table of one state, and takes no bits.
  /// @param counts has a row for each table. At least one of a row is not 0, and no more such than
  /// the table has states.
  template <class Threads, int Tables, int Symbols>
  HEADRACE_HD static void build(Threads& team, FseEncoder (&tables)[Tables],
                                const Word (&counts)[Tables][Symbols], int log) {
    team.for_each(Tables, [&](int i) { tables[i].share_out(counts[i], Symbols, log); });
    team.for_each(Tables * Symbols, [&](int i) { tables[i / Symbols].spread(i % Symbols); });
    team.for_each(Tables * Symbols, [&](int i) { tables[i / Symbols].list_places(i % Symbols); });
  }

  [[nodiscard]] HEADRACE_HD Mode mode() const { return log_ == 0 ? one_symbol : described; }

  HEADRACE_HD void describe(Description& out) const {
    if (mode() == one_symbol) return out.put({symbols_[0], 8});
    out.put({static_cast<Word>(log_ - 5), 4});
    for (int symbol = 0, left = states(); left > 0;) {
      const int count = shares_[symbol++].count;
      out.put(field_of_count(count, left));
      left -= count;
      for (Word zeros = count == 0 ? 3 : 0; zeros == 3; out.put({zeros, 2})) {
        for (zeros = 0; zeros < 3 && shares_[symbol].count == 0; ++zeros) ++symbol;
      }
    }
    out.end_byte();
  }

  [[nodiscard]] HEADRACE_HD int most_bits_of(int symbol) const {
    return log_ - highest_bit(shares_[symbol].count);
  }

  /// Returns a state for the last symbol which a decoder needs bits to leave. That is how it finds
  /// the end of a Huffman code's weights, whose number it is not told.
  [[nodiscard]] HEADRACE_HD int start(int symbol) const {
    return states() + places_[shares_[symbol].first];
  }

  /// All that encoding a symbol needs besides the state, so that other threads can prepare it.
  struct Transition {
    std::int16_t to_bits;   ///< Added to the state, it gives the count of bits above `state_bits`.
    std::int16_t to_place;  ///< Added to what is left of the state, it gives an entry of `places_`.
  };

  [[nodiscard]] HEADRACE_HD Transition transition_of(int symbol) const {
    const auto [first, count] = shares_[symbol];
    const int most = most_bits_of(symbol);
    return {static_cast<std::int16_t>((most << state_bits) - (count << most)),
            static_cast<std::int16_t>(first - count)};
  }

  HEADRACE_HD Field encode(int& state, Transition transition) const {
    const int bits = (state + transition.to_bits) >> state_bits;
    const Field field{low_bits(state, bits), bits};
    state = states() + places_[(state >> bits) + transition.to_place];
    return field;
  }

  [[nodiscard]] HEADRACE_HD Field finish(int state) const { return {low_bits(state, log_), log_}; }

 private:
  /// A symbol's states, which are a range of `places_`.
  struct Share {
    std::int16_t first;
    std::int16_t count;
  };

  [[nodiscard]] HEADRACE_HD int states() const { return 1 << log_; }

  /// Each symbol gets one state and its share of the others. The commonest takes what is left.
  HEADRACE_HD void share_out(const Word* counts, int symbols, int log) {
    int used = 0;
    Word total = 0;
    int commonest = 0;
    for (int symbol = 0; symbol < symbols; ++symbol) {
      used += counts[symbol] > 0 ? 1 : 0;
      total += counts[symbol];
      if (counts[symbol] > counts[commonest]) commonest = symbol;
    }
    log_ = used == 1 ? 0 : log;
    const auto share_of = [&](Word count) {
      return count == 0 ? 0 : 1 + static_cast<int>(count * (states() - used) / total);
    };
    int left = states();
    for (int symbol = 0; symbol < symbols; ++symbol)
      left -= shares_[symbol].count = share_of(counts[symbol]);
    shares_[commonest].count += left;
    for (int symbol = 0, first = 0; symbol < symbols; first += shares_[symbol++].count)
      shares_[symbol].first = first;
  }

  HEADRACE_HD void spread(int symbol) {
    const auto [first, count] = shares_[symbol];
    for (int i = first; i < first + count; ++i)
      symbols_[i * spreading_step(states()) & (states() - 1)] = symbol;
  }

  HEADRACE_HD void list_places(int symbol) {
    const auto [first, count] = shares_[symbol];
    for (int place = 0, next = first; next < first + count; ++place) {
      if (const int owner = symbols_[place]; owner == symbol) places_[next++] = place;
    }
  }

  HEADRACE_HD static Field field_of_count(int count, int left) {
    const auto [bits, short_values] = count_code(left);
    const Word value = count + 1;
    if (value < short_values) return {value, bits - 1};
    return {value >> (bits - 1) != 0 ? value + short_values : value, bits};
  }

  int log_;
  Share shares_[max_symbols];
  Byte symbols_[1 << max_log];  ///< The symbol of each place in the table.
  Byte places_[1 << max_log];
};

}  // namespace headrace::device_codecs::zstd
