#pragma once

#include "lz4_tokens.hpp"

namespace headrace::device_codecs {

/// One warp's decoder of an LZ4 block that fits shared memory, as bitshuffle's do. Such a block has
/// too few sequences to gain from parsing them side by side. All lanes follow the same sequence, so
/// none diverges, and each copies its share of the bytes.
class ShortLz4Decoder {
 public:
  using Threads = Team<32>;

  HEADRACE_HD ShortLz4Decoder(Threads& team, const Buffers& buffers)
      : team_(team), block_{buffers} {}

  /// @return false if the block is corrupt, or does not fill the output exactly. Whatever it holds,
  /// the buffers' bounds are kept.
  HEADRACE_HD bool run() {
    for (int taken = 0, made = 0; taken < block_.in_bytes;) {
      const Lz4Tokens::Token token = block_.token_at(taken, block_.out_bytes);
      const Sequence sequence = block_.sequence_of(token, made);
      if (!block_.is_sound(token, sequence)) return false;
      team_.for_each(token.literals,
                     [&](int i) { block_.out[made + i] = block_.in[token.literals_at + i]; });
      if (token.match == 0) return true;
      copy_match(block_.out + sequence.match_begin, token.match, sequence.distance);
      taken = token.end;
      made = sequence.end;
    }
    return false;
  }

 private:
  /// A match that overlaps itself doubles what can be copied with each turn.
  HEADRACE_HD void copy_match(Byte* to, int length, int distance) {
    const Byte* from = to - distance;
    if (distance == 1) return team_.for_each(length, [&, byte = *from](int i) { to[i] = byte; });
    for (int done = 0; done < length; done += distance, distance *= 2)
      team_.for_each(std::min(length - done, distance), [&](int i) { to[done + i] = from[i]; });
  }

  Threads& team_;
  Lz4Tokens block_;
};

}  // namespace headrace::device_codecs
