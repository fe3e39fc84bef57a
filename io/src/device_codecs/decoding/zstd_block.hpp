#pragma once

// A zstd frame (RFC 8878) is decoded in three steps. The host reads the headers of its blocks. The
// device then undoes the entropy coding of all blocks side by side, and lastly a team writes each
// frame's output. The types here pass between those steps.

#include <cstdint>

#include "device_codecs/common/zstd_format.hpp"

namespace headrace::device_codecs::zstd {

/// A block has few streams, and each is serial. A warp therefore takes several blocks, and it is
/// thousands of blocks that fill a card.
inline constexpr int lanes_per_block = 8;

/// What the host has found in a block's headers. Places count from the batch's base.
struct Block {
  enum class Literals : std::uint8_t { in_place, repeated, one_stream, four_streams };

  [[nodiscard]] HEADRACE_HD bool has_huffman_literals() const {
    return coding >= Literals::one_stream;
  }

  Literals coding{};
  int literals{};  ///< Where they lie once they are decoded.
  int literal_count{};
  int coded_literals{};  ///< They begin with their Huffman code, unless that is an earlier block's.
  int coded_literals_end{};
  int huffman_code{};

  int sequence_count{};
  int sequences{};  ///< Where the `DecodedSequences` go.
  int modes{};      ///< The byte that says how the codes are described, which they follow.
  int modes_of[code_count]{};  ///< The same byte of the latest block that describes each code.
  int end{};
};

/// A block may repeat one of the three latest offsets, which it cannot know while the blocks before
/// it are still being decoded. It uses stand-ins for them, and may subtract from those as usual.
struct RecentOffsets {
  static constexpr int bits = 28;
  static constexpr Word first_stand_in = 1U << (bits - 1);
  static constexpr Word spacing = 1U << 20;

  HEADRACE_HD static RecentOffsets stand_ins() {
    return {first_stand_in + spacing, first_stand_in + 2 * spacing, first_stand_in + 3 * spacing};
  }

  /// Returns the offset that a sequence's value means, and makes it the latest.
  HEADRACE_HD Word use(Word value, bool has_literals) {
    const Word repeat = value - (has_literals ? 1 : 0);
    if (repeat == 0) return first;
    Word offset = repeat == 1 ? second : third;
    if (repeat == 3) offset = first - 1;
    if (value > 3) offset = value - 3;
    if (repeat > 1) third = second;
    second = first;
    return first = offset;
  }

  /// Replaces a stand-in by what it stands for, if these were the offsets before its block.
  [[nodiscard]] HEADRACE_HD Word resolve(Word offset) const {
    if (offset < first_stand_in) return offset;
    const Word place = (offset - first_stand_in + spacing - 1) / spacing;
    const Word later = place == 2 ? second : third;
    return (place == 1 ? first : later) - (first_stand_in + place * spacing - offset);
  }

  Word first;
  Word second;
  Word third;
};

/// A sequence in one word. Its ends count from the start of its block's literals and output.
struct PackedSequence {
  static constexpr int end_bits = 18;

  HEADRACE_HD static PackedSequence of(Word literal_end, Word end, Word offset) {
    return {literal_end | std::uint64_t{end} << end_bits | std::uint64_t{offset} << 2 * end_bits};
  }

  [[nodiscard]] HEADRACE_HD int literal_end() const { return low_bits(word, end_bits); }
  [[nodiscard]] HEADRACE_HD int end() const { return low_bits(word >> end_bits, end_bits); }
  [[nodiscard]] HEADRACE_HD Word offset() const { return word >> 2 * end_bits; }

  std::uint64_t word;
};

/// It is followed by an empty sequence, the block's own, and one for the literals that are left.
struct alignas(PackedSequence) DecodedSequences {
  static int bytes_for(int count) {
    return static_cast<int>(sizeof(DecodedSequences) + (count + 2) * sizeof(PackedSequence));
  }

  HEADRACE_HD PackedSequence* list() { return reinterpret_cast<PackedSequence*>(this + 1); }

  RecentOffsets recent_after;
};

}  // namespace headrace::device_codecs::zstd
