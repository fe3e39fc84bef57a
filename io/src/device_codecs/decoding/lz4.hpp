#pragma once

#include "device_codecs/common/token_chain.hpp"
#include "lz4_tokens.hpp"

namespace headrace::device_codecs {

/// One team's decoder of a bare LZ4 block. It finds the sequences in a window of the input through
/// a TokenChain, and writes their output before it takes the next window.
class Lz4Decoder {
 public:
  using Threads = Team<256>;
  using Chain = TokenChain<Threads>;

  struct Memory {
    /// A sequence takes three bytes at least, apart from the last.
    Sequence sequences[Chain::window / 3 + 2];
    union {
      Chain chain;
      SequenceWriter<Threads> writer;
    };
  };

  HEADRACE_HD Lz4Decoder(Threads& team, Memory& memory, const Buffers& buffers)
      : team_(team), memory_(memory), block_{buffers} {}

  /// @return false if the block is corrupt, or does not fill the output exactly. Whatever it holds,
  /// the buffers' bounds are kept.
  HEADRACE_HD bool run() {
    if (block_.in_bytes == 0) return false;
    while (taken_ < block_.in_bytes) {
      if (!decode_window()) return false;
    }
    return made_ == block_.out_bytes;
  }

 private:
  using Token = Lz4Tokens::Token;

  /// A length that passes this is taken to leave the window, without being read to its end.
  static constexpr int longest_guess = 4096;

  /// Where a token at a position of the window would end, as the chain knows it.
  [[nodiscard]] HEADRACE_HD int end_in_window(const Token& token) const {
    const bool leaves =
        std::max(token.literals, token.match - Lz4Tokens::min_match) > longest_guess;
    return leaves ? Chain::window : std::min(token.end - taken_, int{Chain::window});
  }

  /// Calls `body(token)` for the tokens that begin in a thread's stretch.
  template <class Body>
  HEADRACE_HD void for_each_token(int thread, int count, const Body& body) const {
    const int end = std::min((thread + 1) * Chain::stretch, count);
    for (int position = memory_.chain.entries[thread]; position < end;) {
      const Token token = block_.token_at(taken_ + position, block_.out_bytes);
      position = end_in_window(token);
      body(token, position >= count);
    }
  }

  HEADRACE_HD bool decode_window() {
    const int count = std::min(block_.in_bytes - taken_, int{Chain::window});
    memory_.chain.follow(team_, 0, count, [&](int position) {
      return end_in_window(block_.token_at(taken_ + position, longest_guess));
    });

    // One word sums the tokens and, above them, their bytes.
    constexpr int token_bits = 12;
    Threads::Local<std::uint64_t> before;
    Threads::Local<int> ends;
    const std::uint64_t total = team_.scan(before, [&](int thread) {
      std::uint64_t sum = 0;
      ends[thread] = INT_MAX;
      for_each_token(thread, count, [&](const Token& token, bool is_last) {
        sum += static_cast<std::uint64_t>(token.literals + token.match) << token_bits | 1;
        if (is_last) ends[thread] = token.end;
      });
      return sum;
    });
    if (total >> token_bits > static_cast<std::uint64_t>(block_.out_bytes - made_)) return false;

    const int end = team_.least([&](int thread) {
      auto index = static_cast<int>(low_bits(before[thread], token_bits));
      int begin = made_ + static_cast<int>(before[thread] >> token_bits);
      for_each_token(thread, count, [&](const Token& token, bool /*is_last*/) {
        const Sequence sequence = memory_.sequences[index++] = block_.sequence_of(token, begin);
        if (!block_.is_sound(token, sequence)) ends[thread] = -1;
        begin = sequence.end;
      });
      return ends[thread];
    });
    if (end < 0) return false;
    const auto bytes = static_cast<int>(total >> token_bits);
    memory_.writer.write(team_, memory_.sequences, static_cast<int>(low_bits(total, token_bits)),
                         block_.in, block_.out, made_, made_ + bytes);
    made_ += bytes;
    taken_ = end;
    return true;
  }

  Threads& team_;
  Memory& memory_;
  Lz4Tokens block_;
  int taken_ = 0;
  int made_ = 0;
};

}  // namespace headrace::device_codecs
