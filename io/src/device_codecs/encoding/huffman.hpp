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
    int used = list_used(team, counts, symbols);
    if (used < 2) {
      team.for_each(2, [&](int symbol) { counts[symbol] = std::max(counts[symbol], 1U); });
      used = list_used(team, counts, symbols);
    }
    team.for_each(max_code_bits + 1, [&](int length) { of_length_[length] = 0; });
    sort(team, used);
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
  static constexpr int symbol_bits = 9;

  /// Gives each symbol that is used a key, whose low bits settle ties. Where data packs well they
  /// are few.
  /// @return how many there are.
  template <class Threads>
  HEADRACE_HD int list_used(Threads& team, const Word* counts, int symbols) {
    const auto visit = [&](int thread, const auto& body) {
      int used = 0;
      for (int symbol = thread; symbol < symbols; symbol += Threads::size) {
        if (counts[symbol] > 0) body(used++, symbol);
      }
      return used;
    };
    typename Threads::template Local<int> before;
    const int total = team.scan(before, [&](int thread) { return visit(thread, [](int, int) {}); });
    team.each([&](int thread) {
      visit(thread, [&](int earlier, int symbol) {
        keys_[before[thread] + earlier] = counts[symbol] << symbol_bits | symbol;
      });
    });
    return total;
  }

  /// Makes those symbols the leaves, the rarest first.
  template <class Threads>
  HEADRACE_HD void sort(Threads& team, int used) {
    team.for_each(used, [&](int i) {
      const Word key = keys_[i];
      int rank = 0;
      for (int other = 0; other < used; ++other) rank += keys_[other] < key ? 1 : 0;
      ranks_[low_bits(key, symbol_bits)] = rank;
      weights_[rank] = key >> symbol_bits;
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

  // ptxas widens the loads of the last keys, and racecheck reports the word that is read in vain if
  // `sort` writes it. So the keys are followed by a member that `sort` leaves alone.
  Word keys_[literal_symbols];
  std::uint16_t parents_[2 * literal_symbols];
  Word weights_[2 * literal_symbols];
  std::uint16_t ranks_[literal_symbols];
  Word of_length_[max_code_bits + 1];  ///< How many codes have each length.
  CanonicalCode<literal_symbols> canonical_;
};

}  // namespace headrace::device_codecs::deflate
