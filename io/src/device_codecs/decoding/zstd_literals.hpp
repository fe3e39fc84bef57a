#pragma once

#include "zstd_block.hpp"
#include "zstd_fse.hpp"

namespace headrace::device_codecs::zstd {

/// Decodes the literals of one block, in three phases of a few lanes. It lies in shared memory. The
/// phases return false if the literals are corrupt.
class LiteralDecoder {
 public:
  HEADRACE_HD bool read_code(Byte* base, const Block& block, int lane) {
    if (lane > 0 || !block.has_huffman_literals()) return true;
    code_bytes_ = read_code(base + block.huffman_code, base + block.coded_literals_end);
    return code_bytes_ > 0;
  }

  HEADRACE_HD void fill_table(const Block& block, int lane) {
    for (int symbol = lane; block.has_huffman_literals() && symbol < symbols_;
         symbol += lanes_per_block) {
      const auto entry = static_cast<std::uint16_t>((bits_ + 1 - weights_[symbol]) << 8 | symbol);
      for (int i = 0; i < (1 << weights_[symbol]) / 2; ++i) table_[firsts_[symbol] + i] = entry;
    }
  }

  HEADRACE_HD bool decode(Byte* base, const Block& block, int lane) const {
    Byte* out = base + block.literals;
    const Byte* in = base + block.coded_literals;
    if (block.coding == Block::Literals::repeated) {
      const Word word = *in * 0x0101'0101U;
      for (int i = lane; i * Vector::bytes < block.literal_count; i += lanes_per_block)
        reinterpret_cast<Vector*>(out)[i] = {{word, word, word, word}};
    }
    if (!block.has_huffman_literals()) return true;
    const Byte* end = base + block.coded_literals_end;
    if (block.huffman_code == block.coded_literals) in += code_bytes_;
    int count = block.literal_count;
    if (lane >= (block.coding == Block::Literals::one_stream ? 1 : 4)) return true;
    return (block.coding == Block::Literals::one_stream ||
            narrow_to_quarter(in, end, out, count, lane)) &&
           decode_stream(in, end, out, count);
  }

 private:
  /// A symbol's code takes a share of the table that doubles with its weight.
  /// @return the bytes that describe the code, or 0 if they are corrupt.
  HEADRACE_HD int read_code(const Byte* in, const Byte* end) {
    if (in >= end) return 0;
    const int header = *in++;
    const int bytes = header < 128 ? header : (header - 126) / 2;
    if (bytes > end - in) return 0;
    if (header < 128) {
      symbols_ = decode_weights(in, in + bytes);
    } else {
      symbols_ = header - 127;
      for (int i = 0; i < symbols_; ++i) weights_[i] = i % 2 == 0 ? in[i / 2] >> 4 : in[i / 2] & 15;
    }
    return symbols_ > 0 && complete_code() ? 1 + bytes : 0;
  }

  /// Two states take turns, until one of them needs more bits than there are.
  HEADRACE_HD int decode_weights(const Byte* in, const Byte* end) {
    if (!distribution_.read(in, end, max_literal_bits + 1, max_weight_log) ||
        !BackwardReader::can_read(in, end))
      return 0;
    build_states(distribution_, states_, [](Word /*symbol*/) { return 0U; });
    BackwardReader input(in, end);
    State current = states_[input.take(distribution_.log)];
    State other = states_[input.take(distribution_.log)];
    if (input.remaining() < 0) return 0;
    for (int count = 0; count < 254;) {
      weights_[count++] = current.symbol();
      input.refill();
      const State next = states_[current.next(input)];
      current = other;
      other = next;
      if (input.remaining() >= 0) continue;
      weights_[count] = current.symbol();
      return count + 1;
    }
    return 0;
  }

  /// The last symbol's weight is whatever fills the table. Lighter symbols come first in that.
  HEADRACE_HD bool complete_code() {
    for (std::uint16_t& share : shares_) share = 0;
    Word total = 0;
    for (int symbol = 0; symbol < symbols_; ++symbol) {
      const int weight = weights_[symbol];
      if (weight > max_literal_bits) return false;
      shares_[weight] += (1 << weight) / 2;
      total += (1 << weight) / 2;
    }
    bits_ = highest_bit(total) + 1;
    const Word rest = (1U << bits_) - total;
    if (total == 0 || bits_ > max_literal_bits || count_ones(rest) != 1) return false;
    weights_[symbols_] = highest_bit(rest) + 1;
    shares_[weights_[symbols_++]] += rest;
    if (shares_[1] == 0) return false;
    for (int weight = 0, first = 0; weight <= max_literal_bits; ++weight) {
      first += shares_[weight];
      shares_[weight] = first - shares_[weight];
    }
    for (int symbol = 0; symbol < symbols_; ++symbol) {
      firsts_[symbol] = shares_[weights_[symbol]];
      shares_[weights_[symbol]] += (1 << weights_[symbol]) / 2;
    }
    return true;
  }

  /// The sizes of the first three streams come before all four.
  HEADRACE_HD static bool narrow_to_quarter(const Byte*& in, const Byte*& end, Byte*& out,
                                            int& count, int quarter) {
    const auto bytes = static_cast<int>(end - in);
    if (bytes < 10 || count < 6) return false;
    const auto size_of = [&](int stream) {
      return static_cast<int>(load<Word>(in + 2L * stream) & 0xffff);
    };
    int first = 6;
    for (int stream = 0; stream < quarter; ++stream) first += size_of(stream);
    const int last = quarter < 3 ? first + size_of(quarter) : bytes;
    const int each = (count + 3) / 4;
    const int before = quarter * each;
    if (first >= last || last > bytes) return false;
    end = in + last;
    in += first;
    out += before;
    count = quarter < 3 ? each : count - before;
    return true;
  }

  HEADRACE_HD bool decode_stream(const Byte* in, const Byte* end, Byte* out, int count) const {
    if (!BackwardReader::can_read(in, end)) return false;
    BackwardReader input(in, end);
    const int bits = bits_;
    const auto next = [&](bool refills) {
      if (refills) input.refill();
      const Word entry = table_[input.peek(bits)];
      input.skip(entry >> 8);
      return entry & 0xff;
    };
    int done = 0;
    for (; done < count && misalignment(out + done, sizeof(Word)) != 0; ++done)
      out[done] = next(true);
    for (; done + 4 <= count; done += 4) {
      Word word = 0;
      HEADRACE_UNROLL
      for (int i = 0; i < 4; ++i) word += next(i % 2 == 0) << 8 * i;
      *reinterpret_cast<Word*>(out + done) = word;
    }
    for (; done < count; ++done) out[done] = next(true);
    return input.remaining() == 0;
  }

  int code_bytes_;
  int bits_;
  int symbols_;
  Byte weights_[256];
  std::uint16_t firsts_[256];
  std::uint16_t shares_[max_literal_bits + 1];
  Distribution distribution_;
  State states_[1 << max_weight_log];
  std::uint16_t
      table_[1 << max_literal_bits];  ///< Each has the length of a code, and below that its symbol.
};

}  // namespace headrace::device_codecs::zstd
