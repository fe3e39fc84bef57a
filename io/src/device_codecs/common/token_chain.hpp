#pragma once

#include "bits.hpp"
#include "team.hpp"

namespace headrace::device_codecs {

/// Finds where the tokens of a window begin, when each one begins where the one before it ends.
///
/// Each thread has a stretch of the window. It works out, for every position there, where a chain
/// of tokens from that position would leave the stretch. One thread then needs a single step for
/// each stretch, and not one for each token.
template <class Threads>
struct TokenChain {
  static constexpr int stretch = 16;
  static constexpr int window = Threads::size * stretch;

  /// Afterwards `entries` has the first token of each stretch, or `window` if none begins there.
  /// @param next_of gives the end of a token that would begin at a position below `count`.
  /// @return where the chain from `first` passes `count`. It is at most 65535.
  template <class NextOf>
  HEADRACE_HD int follow(Threads& team, int first, int count, const NextOf& next_of) {
    team.each([&](int thread) {
      entries[thread] = window;
      const int begin = thread * stretch;
      const int end = std::min(begin + stretch, count);
      if (begin >= end) return;
      int next[stretch];
      HEADRACE_UNROLL
      for (int i = 0; i < stretch; ++i) next[i] = begin + i < end ? next_of(begin + i) : end;
      HEADRACE_UNROLL
      for (int i = stretch - 1; i >= 0; --i)
        exits[i][thread] = next[i] < end ? exits[next[i] - begin][thread] : next[i];
    });
    return team.on(0, [&] {
      const unsigned end = count;
      unsigned position = first;
      for (; position < end; position = exits[position % stretch][position / stretch])
        entries[position / stretch] = position;
      return static_cast<int>(position);
    });
  }

  std::uint16_t entries[Threads::size];
  std::uint16_t exits[stretch][Threads::size];
};

}  // namespace headrace::device_codecs
