#pragma once

#include "zstd_block.hpp"
#include "zstd_fse.hpp"

namespace headrace::device_codecs::zstd {

/// Decodes the sequences of one block, in two phases of a few lanes. It lies in shared memory. The
/// phases return false if the sequences are corrupt.
class SequenceDecoder {
 public:
  HEADRACE_HD bool read_codes(const Byte* base, const Block& block, int lane) {
    return block.sequence_count == 0 || lane >= code_count ||
           prepare(static_cast<Code>(lane), base + block.modes_of[lane], base + block.end);
  }

  /// Every state depends on the one before, so this takes a single lane.
  HEADRACE_HD bool decode(Byte* base, const Block& block, int lane) {
    if (lane > 0) return true;
    auto& decoded = *reinterpret_cast<DecodedSequences*>(base + block.sequences);
    decoded.list()[0] = {};
    Progress progress;
    if (block.sequence_count > 0 && !decode(base + block.modes, base + block.end,
                                            block.sequence_count, decoded.list() + 1, progress))
      return false;
    const Word literals = block.literal_count;
    const Word bytes = progress.end + literals - progress.literal_end;
    decoded.list()[block.sequence_count + 1] = PackedSequence::of(literals, bytes, 1);
    decoded.recent_after = progress.recent;
    return progress.literal_end <= literals && bytes <= max_block_bytes;
  }

 private:
  struct Progress {
    Word literal_end = 0;
    Word end = 0;
    RecentOffsets recent = RecentOffsets::stand_ins();
  };

  /// Larger offsets than these symbols give would meet the stand-ins, and no stream is so long.
  static constexpr Word max_offset_bits = RecentOffsets::bits - 2;

  HEADRACE_HD static int max_log_of(Code code) { return code == offsets ? 8 : 9; }

  /// The format fixes these distributions. Each digit is a count, but 0 stands for -1.
  HEADRACE_HD static void predefine(Code code, Distribution& distribution) {
    const char* counts = "14322222211111111111111111111111111111111111110000000";
    if (code == literal_lengths) counts = "432222222222211122222222232111110000";
    if (code == offsets) counts = "11111122211111111111111100000";
    distribution.log = code == offsets ? 5 : 6;
    for (distribution.symbols = 0; *counts != '\0'; ++counts)
      distribution.counts[distribution.symbols++] = *counts == '0' ? -1 : *counts - '0';
  }

  /// Reads a block's descriptions up to that of one code, which `distribution` then has.
  /// @return where that one ends, or null if any is corrupt.
  HEADRACE_HD static const Byte* read_through(Code last, const Byte* modes, const Byte* end,
                                              Distribution& distribution) {
    const Byte* at = modes + 1;
    for (int number = 0; number <= last; ++number) {
      const auto code = static_cast<Code>(number);
      const int mode = *modes >> (6 - 2 * number) & 3;
      if (mode == predefined) predefine(code, distribution);
      if (mode == described && !distribution.read(at, end, symbols_of(code), max_log_of(code)))
        return nullptr;
      if (mode != one_symbol) continue;
      if (at >= end || *at >= symbols_of(code)) return nullptr;
      distribution = {0, *at + 1, {}};
      distribution.counts[*at++] = 1;
    }
    return at;
  }

  HEADRACE_HD State* states_of(Code code) {
    return states_ + (code == offsets ? 1024 : 256 * static_cast<int>(code));
  }

  HEADRACE_HD bool prepare(Code code, const Byte* modes, const Byte* end) {
    if (!read_through(code, modes, end, distributions_[code])) return false;
    logs_[code] = distributions_[code].log;
    build_states(distributions_[code], states_of(code),
                 [&](Word symbol) { return extra_bits_of(code, symbol); });
    Word value = code == match_lengths ? min_match : 0;
    for (int symbol = 0; code != offsets && symbol < symbols_of(code); ++symbol) {
      bases_[code / 2][symbol] = value;
      value += 1U << extra_bits_of(code, symbol);
    }
    return true;
  }

  HEADRACE_HD bool decode(const Byte* modes, const Byte* end, int count, PackedSequence* out,
                          Progress& progress) {
    const Byte* begin = read_through(match_lengths, modes, end, distributions_[0]);
    if (!begin || !BackwardReader::can_read(begin, end)) return false;
    BackwardReader input(begin, end);
    State literals = states_of(literal_lengths)[input.take(logs_[literal_lengths])];
    State offset = states_of(offsets)[input.take(logs_[offsets])];
    State match = states_of(match_lengths)[input.take(logs_[match_lengths])];
    for (int i = 0;;) {
      input.refill();
      const Word offset_bits = offset.extra_bits();
      const Word offset_value = (1U << offset_bits) + input.take(offset_bits);
      input.refill();
      const Word match_length = bases_[1][match.symbol()] + input.take(match.extra_bits());
      const Word literal_count = bases_[0][literals.symbol()] + input.take(literals.extra_bits());
      progress.literal_end += literal_count;
      progress.end += literal_count + match_length;
      if (offset_bits > max_offset_bits || progress.end > max_block_bytes) return false;
      out[i] = PackedSequence::of(progress.literal_end, progress.end,
                                  progress.recent.use(offset_value, literal_count > 0));
      if (++i == count) return input.remaining() == 0;
      input.refill();
      literals = states_of(literal_lengths)[literals.next(input)];
      match = states_of(match_lengths)[match.next(input)];
      offset = states_of(offsets)[offset.next(input)];
    }
  }

  State states_[512 + 512 + 256];
  Word bases_[2][max_symbols];  ///< The least value of each symbol of both lengths.
  Distribution distributions_[code_count];
  int logs_[code_count];
};

}  // namespace headrace::device_codecs::zstd
