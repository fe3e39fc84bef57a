#pragma once

#include "bits.hpp"
#include "team.hpp"

namespace headrace::device_codecs {

/// Finds where the tokens of a window begin, when each one begins where the one before it ends.
///
/// Each thread has a stretch of the window. It works out, for every position there, where a chain
/// of tokens from that position would leave the stretch. A chain then needs a single step for each
/// stretch. A few threads each follow it through a span of stretches from a guessed start, and
/// again until neighbours agree. That ends early where a wrong chain soon meets the true one.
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
      const int begin = thread * stretch;
      const int end = std::min(begin + stretch, count);
      if (begin >= end) return;
      int next[stretch];
      HEADRACE_UNROLL
      for (int i = 0; i < stretch; ++i) next[i] = begin + i < end ? next_of(begin + i) : end;
      HEADRACE_UNROLL
      for (int i = stretch - 1; i >= 0; --i)
        exits_[i][thread] = next[i] < end ? exits_[next[i] - begin][thread] : next[i];
    });
    typename Threads::template Local<int> starts;
    team.for_each(spans,
                  [&](int span) { starts[span] = span == 0 ? first : span * span_positions; });
    const auto takes_new_start = [&](int span) {
      if (span == 0 || span >= spans || starts[span] == ends_[span - 1]) return false;
      starts[span] = ends_[span - 1];
      return true;
    };
    do {
      team.for_each(spans, [&](int span) { ends_[span] = cross(span, starts[span], count); });
    } while (team.any(takes_new_start));
    return team.on(0, [&] { return int{ends_[spans - 1]}; });
  }

  std::uint16_t entries[Threads::size];

 private:
  static constexpr int span_stretches = 16;
  static constexpr int span_positions = span_stretches * stretch;
  static constexpr int spans = Threads::size / span_stretches;

  /// Sets a span's entries, and returns where the chain leaves it.
  HEADRACE_HD unsigned cross(int span, unsigned position, int count) {
    HEADRACE_UNROLL
    for (int i = 0; i < span_stretches; ++i) entries[span * span_stretches + i] = window;
    const unsigned end = std::min((span + 1) * span_positions, count);
    for (; position < end; position = exits_[position % stretch][position / stretch])
      entries[position / stretch] = position;
    return position;
  }

  std::uint16_t exits_[stretch][Threads::size];
  std::uint16_t ends_[spans];
};

}  // namespace headrace::device_codecs
