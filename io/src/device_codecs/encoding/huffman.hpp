#pragma once

#include "device_codecs/common/deflate_format.hpp"

namespace headrace::device_codecs::deflate {

/// Makes the codes that suit some counts of symbols. It lies in a team's shared memory.
class HuffmanBuilder {
 public:
  /// The code is complete, as decoders demand, so it has two symbols at least.
  /// @param counts are below 2²³. The first two are raised from 0 if there are too few symbols.
  template <class Threads>
  HEADRACE_HD void build(Threads& team, Word* counts, int symbols, int max_bits, Byte* lengths,
                         std::uint16_t* codes) {
    if (count_used(team, counts, symbols) < 2)
      team.for_each(2, [&](int symbol) { counts[symbol] = std::max(counts[symbol], 1U); });
    const int used = count_used(team, counts, symbols);
    sort(team, counts, symbols);
    team.for_each(1, [&](int /*thread*/) { join(used); });
    team.for_each(used, [&](int leaf) {
      int depth = 0;
      for (int node = leaf; node != 2 * used - 2; node = parents_[node]) ++depth;
      atomic_add(of_length_[std::min(depth, max_bits)], 1);
    });
    team.for_each(1, [&](int /*thread*/) { make_room(max_bits); });
    team.for_each(symbols, [&](int symbol) {
      lengths[symbol] = counts[symbol] > 0 ? length_at(ranks_[symbol], max_bits) : 0;
    });
    canonical_.build(team, lengths, symbols);
    team.for_each(symbols, [&](int symbol) {
      if (lengths[symbol] > 0) codes[symbol] = canonical_.code_of(symbol, lengths[symbol]);
    });
  }

 private:
  template <class Threads>
  HEADRACE_HD static int count_used(Threads& team, const Word* counts, int symbols) {
    return team.sum([&](int thread) {
      int used = 0;
      for (int symbol = thread; symbol < symbols; symbol += Threads::size)
        used += counts[symbol] > 0 ? 1 : 0;
      return used;
    });
  }

  /// Makes the used symbols the leaves, the rarest first. A key's low bits settle ties, and a count
  /// of 0 wraps around to come last.
  template <class Threads>
  HEADRACE_HD void sort(Threads& team, const Word* counts, int symbols) {
    const auto key_of = [&](int symbol) { return (counts[symbol] - 1) << 9 | symbol; };
    team.for_each(symbols, [&](int symbol) {
      const Word key = key_of(symbol);
      int rank = 0;
      for (int other = 0; other < symbols; ++other) rank += key_of(other) < key ? 1 : 0;
      ranks_[symbol] = rank;
      weights_[rank] = counts[symbol];
      if (symbol <= max_code_bits) of_length_[symbol] = 0;
    });
  }

  /// Inner nodes are made in the order of their weights, so the two lightest are always at the
  /// front of the leaves or of those.
  HEADRACE_HD void join(int leaves) {
    for (int next = leaves, leaf = 0, inner = leaves; next < 2 * leaves - 1; ++next) {
      Word weight = 0;
      for (int child = 0; child < 2; ++child) {
        const bool is_leaf = leaf < leaves && (inner == next || weights_[leaf] <= weights_[inner]);
        const int node = is_leaf ? leaf++ : inner++;
        weight += weights_[node];
        parents_[node] = next;
      }
      weights_[next] = weight;
    }
  }

  /// Codes that were cut to the longest length overfill the space. Each turn pairs one of them with
  /// the longest shorter code, which frees one unit.
  HEADRACE_HD void make_room(int max_bits) {
    Word taken = 0;
    for (int length = 1; length <= max_bits; ++length)
      taken += of_length_[length] << (max_bits - length);
    for (; taken > 1U << max_bits; --taken) {
      int length = max_bits - 1;
      while (of_length_[length] == 0) --length;
      --of_length_[max_bits];
      --of_length_[length];
      of_length_[length + 1] += 2;
    }
  }

  [[nodiscard]] HEADRACE_HD int length_at(Word rank, int max_bits) const {
    int length = max_bits;
    for (; rank >= of_length_[length]; --length) rank -= of_length_[length];
    return length;
  }

  Word weights_[2 * literal_symbols];
  std::uint16_t parents_[2 * literal_symbols];
  std::uint16_t ranks_[literal_symbols];
  Word of_length_[max_code_bits + 1];  ///< How many codes have each length.
  CanonicalCode<literal_symbols> canonical_;
};

}  // namespace headrace::device_codecs::deflate
