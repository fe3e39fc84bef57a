#pragma once

#include "zstd_fse.hpp"

namespace headrace::device_codecs::zstd {

/// Some literals and then a match. The counts are of all that the block has before the match.
struct Sequence {
  std::uint16_t literals;
  std::uint16_t matched;
  std::uint16_t distance;
};

/// The sequences of one block, which lie backwards from `end`.
struct SequenceList {
  HEADRACE_HD Sequence& operator[](int i) const { return end[-1 - i]; }

  /// Returns what a sequence gives one of the codes to encode.
  [[nodiscard]] HEADRACE_HD int value_of(Code code, int i) const {
    if (code == literal_lengths) return literals_of(i);
    if (code == offsets) return offset_of(i);
    return (i + 1 < count ? (*this)[i + 1].matched : matched) - (*this)[i].matched - min_match;
  }

  Sequence* end;
  int count;
  int matched;

 private:
  [[nodiscard]] HEADRACE_HD int literals_of(int i) const {
    return (*this)[i].literals - (i > 0 ? (*this)[i - 1].literals : 0);
  }

  [[nodiscard]] HEADRACE_HD bool repeats(int i, int back) const {
    return i >= back && (*this)[i].distance == (*this)[i - back].distance;
  }

  /// The values up to 3 name the latest distances, and skip the very latest if the sequence has no
  /// literals. Only those are named that the two sequences before give away, so that no thread
  /// waits for another. Neighbours with one distance always have literals between them.
  [[nodiscard]] HEADRACE_HD int offset_of(int i) const {
    if (repeats(i, 1)) return 1;
    if (repeats(i, 2)) return literals_of(i) > 0 ? 2 : 1;
    return (*this)[i].distance + 3;
  }
};

/// Encodes the sequences of one block. It lies in shared memory.
class SequenceEncoder {
 public:
  /// @return the most bytes that `write` takes.
  template <class Threads>
  HEADRACE_HD int prepare(Threads& team, const SequenceList& list) {
    if (list.count == 0) return 1;
    team.for_each(code_count * max_symbols,
                  [&](int i) { counts_[i / max_symbols][i % max_symbols] = 0; });
    team.for_each(list.count, [&](int i) {
      for_each_code([&](Code code) {
        atomic_add(counts_[code][symbol_of(code, list.value_of(code, i))], 1);
      });
    });
    // Few sequences get a small table, which still has a state for each of their symbols.
    const int log = std::clamp(highest_bit(list.count) + 1, 5, int{FseEncoder::max_log});
    FseEncoder::build(team, tables_, counts_, log);
    const int described = team.on(0, [&] { return describe(list.count); });
    const int bits = team.sum([&](int thread) {
      int sum = 0;
      for (int symbol = thread; symbol < max_symbols; symbol += Threads::size) {
        for_each_code([&](Code code) {
          sum += static_cast<int>(counts_[code][symbol] * (tables_[code].most_bits_of(symbol) +
                                                           extra_bits_of(code, symbol)));
        });
      }
      return sum;
    });
    return described + (bits + code_count * log) / 8 + 1;
  }

  /// The writer is at the start of a byte.
  template <class Threads>
  HEADRACE_HD void write(Threads& team, BitWriter<Threads>& writer, const SequenceList& list) {
    if (list.count == 0) return writer.append(1, [](int /*i*/) { return Field{0, 8}; });
    writer.append(description_.size(), [&](int i) { return Field{description_.bytes[i], 8}; });
    // The last sequence gives the states their start, and writes only its extra bits.
    const int last = list.count - 1;
    team.for_each(code_count, [&](int number) {
      const auto code = static_cast<Code>(number);
      states_[code] = tables_[code].start(symbol_of(code, list.value_of(code, last)));
      if (code == offsets) split(list, last, 0);
    });
    writer.append(fields - 1, [&](int i) { return extras_[0][i]; });
    for (int left = last; left > 0; left -= batch) {
      const int count = std::min(left, int{batch});
      team.for_each(count, [&](int i) { split(list, left - 1 - i, i); });
      team.for_each(code_count, [&](int code) { follow_states(code, count); });
      writer.append(fields * count, [&](int i) { return field_of(i / fields, i % fields); });
    }
    writer.append(code_count + 1, [&](int i) {
      if (i == code_count) return Field{1, 1};
      return tables_[match_lengths - i].finish(states_[match_lengths - i]);
    });
  }

 private:
  static constexpr int batch = 680;
  /// A sequence has the bits of its states, the extra bits of its lengths, and those of its offset.
  static constexpr int fields = 3;
  static constexpr int group = 8;

  /// The bits that a state gives up for one symbol.
  struct alignas(2) Step {
    Byte value;
    Byte bits;
  };

  template <class T>
  struct alignas(Vector) Grouped {
    T values[group];
  };

  template <class Body>
  HEADRACE_HD static void for_each_code(const Body& body) {
    HEADRACE_UNROLL
    for (int code = 0; code < code_count; ++code) body(static_cast<Code>(code));
  }

  HEADRACE_HD static Field joined(const Field& first, const Field& second) {
    return {first.value | second.value << first.bits, first.bits + second.bits};
  }

  HEADRACE_HD int describe(int count) {
    description_.bits = 0;
    if (count >= 128) description_.put({static_cast<Word>(128 + count / 256), 8});
    description_.put({static_cast<Word>(count % 256), 8});
    Word modes = 0;
    for_each_code([&](Code code) { modes |= tables_[code].mode() << (6 - 2 * code); });
    description_.put({modes, 8});
    HEADRACE_NO_UNROLL
    for (const FseEncoder& table : tables_) table.describe(description_);
    return description_.size();
  }

  /// Splits a sequence's values into symbols and extra bits, at a place in the batch.
  HEADRACE_HD void split(const SequenceList& list, int number, int place) {
    Field extras[code_count];
    for_each_code([&](Code code) {
      const int value = list.value_of(code, number);
      const int symbol = symbol_of(code, value);
      const Word bits = extra_bits_of(code, symbol);
      transitions_[code][place / group].values[place % group] = tables_[code].transition_of(symbol);
      extras[code] = {low_bits(value, bits), static_cast<int>(bits)};
    });
    extras_[place][0] = joined(extras[literal_lengths], extras[match_lengths]);
    extras_[place][1] = extras[offsets];
  }

  /// Each state depends on the one before, so a code takes a single thread. That loads and stores
  /// whole groups, and so waits only for one look-up in the table at each step.
  HEADRACE_HD void follow_states(int code, int count) {
    const FseEncoder& table = tables_[code];
    int state = states_[code];
    const auto take = [&](FseEncoder::Transition transition) {
      const Field field = table.encode(state, transition);
      return Step{static_cast<Byte>(field.value), static_cast<Byte>(field.bits)};
    };
    const int whole = count / group;
    for (int number = 0; number < whole; ++number) {
      const auto transitions = transitions_[code][number];
      Grouped<Step> steps;
      HEADRACE_UNROLL
      for (int i = 0; i < group; ++i) steps.values[i] = take(transitions.values[i]);
      steps_[code][number] = steps;
    }
    for (int i = 0; i < count % group; ++i)
      steps_[code][whole].values[i] = take(transitions_[code][whole].values[i]);
    states_[code] = state;
  }

  [[nodiscard]] HEADRACE_HD Field field_of(int place, int field) const {
    if (field > 0) return extras_[place][field - 1];
    const auto step = [&](Code code) {
      const auto [value, bits] = steps_[code][place / group].values[place % group];
      return Field{value, bits};
    };
    return joined(joined(step(offsets), step(match_lengths)), step(literal_lengths));
  }

  Word counts_[code_count][max_symbols];
  FseEncoder tables_[code_count];
  int states_[code_count];
  Description description_;
  Grouped<FseEncoder::Transition> transitions_[code_count][batch / group];
  Grouped<Step> steps_[code_count][batch / group];
  Field extras_[batch][fields - 1];
};

}  // namespace headrace::device_codecs::zstd
