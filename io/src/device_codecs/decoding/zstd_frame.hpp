#pragma once

#include "device_codecs/common/checksums.hpp"
#include "sequences.hpp"
#include "zstd_block.hpp"

namespace headrace::device_codecs::zstd {

/// Writes the output of a frame whose blocks' literals and sequences have been decoded.
class FrameWriter {
 public:
  using Threads = Team<256>;
  static constexpr int sequences_at_once = 2048;

  struct Memory {
    Sequence sequences[sequences_at_once];
    SequenceWriter<Threads> writer;
  };

  HEADRACE_HD FrameWriter(Threads& team, Memory& memory, const Buffers& buffers)
      : team_(team), memory_(memory), buffers_(buffers) {}

  /// @param block_bytes is the most that the frame allows a block to give.
  /// @return false if the block is corrupt, or the output has no room for it.
  HEADRACE_HD bool add(Byte* base, const Block& block, int block_bytes) {
    auto& decoded = *reinterpret_cast<DecodedSequences*>(base + block.sequences);
    const int count = block.sequence_count + 1;
    const int bytes = decoded.list()[count].end();
    if (bytes > block_bytes || bytes > buffers_.out_bytes - made_) return false;
    for (int first = 0; first < count; first += sequences_at_once) {
      const PackedSequence* list = decoded.list() + first;
      const int taken = std::min(count - first, int{sequences_at_once});
      if (team_.any([&](int thread) { return !unpack(list, taken, thread); })) return false;
      memory_.writer.write(team_, memory_.sequences, taken, base + block.literals, buffers_.out,
                           made_ + list[0].end(), made_ + list[taken].end());
    }
    const RecentOffsets after = decoded.recent_after;
    recent_ = {recent_.resolve(after.first), recent_.resolve(after.second),
               recent_.resolve(after.third)};
    made_ += bytes;
    return true;
  }

  /// @param has_checksum says that the input ends with one.
  HEADRACE_HD bool finish(bool has_checksum) {
    if (made_ != buffers_.out_bytes) return false;
    return !has_checksum || static_cast<Word>(Xxh64::of(team_, buffers_.out, made_)) ==
                                load<Word>(buffers_.in + buffers_.in_bytes - sizeof(Word));
  }

 private:
  /// @param list begins with the sequence before the first that is wanted.
  HEADRACE_HD bool unpack(const PackedSequence* list, int count, int thread) const {
    bool sound = true;
    HEADRACE_UNROLL_BY(4)
    for (int i = thread; i < count; i += Threads::size) {
      const PackedSequence before = list[i];
      const PackedSequence own = list[i + 1];
      const int shift = before.literal_end() - (made_ + before.end());
      const Sequence sequence{own.literal_end() - shift, made_ + own.end(), shift,
                              static_cast<int>(recent_.resolve(own.offset()))};
      memory_.sequences[i] = sequence;
      sound = sound && (sequence.match_begin == sequence.end ||
                        (sequence.distance > 0 && sequence.distance <= sequence.match_begin));
    }
    return sound;
  }

  Threads& team_;
  Memory& memory_;
  Buffers buffers_;
  RecentOffsets recent_{1, 4, 8};
  int made_ = 0;
};

}  // namespace headrace::device_codecs::zstd
