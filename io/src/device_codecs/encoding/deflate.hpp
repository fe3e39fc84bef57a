#pragma once

#include "bit_writer.hpp"
#include "huffman.hpp"
#include "match_finder.hpp"

namespace headrace::device_codecs::deflate {

/// One team's encoder of a segment of a storage chunk. The segment becomes one block with codes of
/// its own, and ends on a byte, so that segments which are encoded apart join into one stream.
class Deflater {
 public:
  using Threads = Team<256>;
  using Segment = MatchFinder<Threads>::Segment;

  /// The most that a segment grows by, with the room that a BitWriter needs.
  static constexpr int most_growth = 16;

 private:
  static constexpr int symbols = literal_symbols + distance_symbols;

  /// A symbol of the precode, which describes the other codes' lengths.
  struct Run {
    /// It stands for a length that an earlier run covers, or that the header leaves out.
    static constexpr Byte none = precode_symbols;

    Byte symbol;
    Byte extra;
  };

  struct Coding {
    HuffmanBuilder builder;
    /// Both codes, and then the precode.
    Byte lengths[symbols + precode_symbols];
    std::uint16_t codes[symbols + precode_symbols];
    /// A bit for each symbol whose length differs from the one before, or at which a code
    /// begins or ends.
    Word changes[symbols / 32 + 1];
    Run runs[symbols];
    BitWriter<Threads>::Memory writer;
  };

 public:
  struct Memory {
    Word counts[symbols + precode_symbols];
    union {
      MatchFinder<Threads> finder;
      Coding coding;
    };
  };

  HEADRACE_HD Deflater(Threads& team, Memory& memory) : team_(team), memory_(memory) {}

  /// @param tokens has room for one for each byte. @param out is aligned.
  /// @return the bytes that it has written.
  HEADRACE_HD int run(const Segment& segment, bool is_last, Token* tokens, Byte* out) {
    const int count = parse(segment, tokens);
    Coding& coding = memory_.coding;
    build(0, literal_symbols, max_code_bits);
    build(literal_symbols, distance_symbols, max_code_bits);
    const Header header = describe_codes();
    build(symbols, precode_symbols, max_precode_bits);
    if (coded_bits() / 8 >= segment.bytes) return store(segment, is_last, out);

    BitWriter<Threads> writer(team_, coding.writer, out);
    write_header(writer, header, is_last);
    writer.append(count + 1, [&](int i) {
      return field_of(i < count ? tokens[i].coded() : Token::Coded{end_of_block, 0, 0});
    });
    // An empty stored block is the only way to reach the end of a byte.
    const int to_byte = 3 + (8 - (writer.bits() + 3) % 8) % 8;
    if (!is_last)
      writer.append(2, [&](int i) { return i == 0 ? Field{0, to_byte} : Field{0xffff'0000, 32}; });
    return (writer.bits() + 7) / 8;
  }

 private:
  struct Header {
    int literal_count;
    int distance_count;
  };

  HEADRACE_HD int parse(const Segment& segment, Token* tokens) {
    team_.for_each(symbols + precode_symbols,
                   [&](int symbol) { memory_.counts[symbol] = symbol == end_of_block ? 1 : 0; });
    int total = 0;
    memory_.finder.parse(team_, segment, [&](const Token* found, int count) {
      team_.for_each(count, [&](int i) {
        tokens[total + i] = found[i];
        atomic_add(memory_.counts[found[i].coded().symbol], 1);
      });
      total += count;
    });
    return total;
  }

  HEADRACE_HD void build(int first, int count, int max_bits) {
    Coding& coding = memory_.coding;
    coding.builder.build(team_, memory_.counts + first, count, max_bits, coding.lengths + first,
                         coding.codes + first);
  }

  /// Lists the lengths of both codes as runs, and counts those for the precode.
  HEADRACE_HD Header describe_codes() {
    Coding& coding = memory_.coding;
    const Header header{count_listed(0, literal_symbols),
                        count_listed(literal_symbols, distance_symbols)};
    const auto is_listed = [&](int symbol) {
      return symbol < literal_symbols ? symbol < header.literal_count
                                      : symbol - literal_symbols < header.distance_count;
    };
    team_.for_each(symbols / 32 + 1, [&](int i) { coding.changes[i] = 0; });
    team_.for_each(symbols + 1, [&](int symbol) {
      if (symbol == 0 || symbol == literal_symbols || symbol == symbols ||
          coding.lengths[symbol] != coding.lengths[symbol - 1])
        atomic_or(coding.changes[symbol / 32], 1U << symbol % 32);
    });
    team_.for_each(symbols, [&](int symbol) {
      const Run run = coding.runs[symbol] = is_listed(symbol) ? run_at(symbol) : Run{Run::none, 0};
      if (run.symbol != Run::none) atomic_add(memory_.counts[symbols + run.symbol], 1);
    });
    return header;
  }

  /// The unused symbols at the end of a code are left out.
  HEADRACE_HD int count_listed(int first, int count) {
    return count - team_.least([&](int thread) {
      int after = thread;
      while (after < count && memory_.coding.lengths[first + count - 1 - after] == 0)
        after += Threads::size;
      return after;
    });
  }

  /// Equal lengths are cut into the longest runs from their start. One that is not 0 is given once
  /// before it can be repeated.
  [[nodiscard]] HEADRACE_HD Run run_at(int symbol) const {
    const Byte length = memory_.coding.lengths[symbol];
    const int earlier = symbol - change_up_to(symbol) - (length > 0 ? 1 : 0);
    if (earlier < 0) return {length, 0};
    const int longest = length > 0 ? 6 : 138;
    const int start = symbol - earlier % longest;
    const int equal = std::min(change_after(symbol) - start, longest);
    if (equal < 3) return {length, 0};
    if (symbol != start) return {Run::none, 0};
    const int zeros = equal < 11 ? few_zeros : many_zeros;
    const int repeat = length > 0 ? repeat_previous : zeros;
    return {static_cast<Byte>(repeat), static_cast<Byte>(equal - run_range(repeat).base)};
  }

  [[nodiscard]] HEADRACE_HD int change_up_to(int symbol) const {
    int i = symbol / 32;
    Word bits = memory_.coding.changes[i] & ~(~1U << symbol % 32);
    while (bits == 0) bits = memory_.coding.changes[--i];
    return 32 * i + highest_bit(bits);
  }

  [[nodiscard]] HEADRACE_HD int change_after(int symbol) const {
    int i = symbol / 32;
    Word bits = memory_.coding.changes[i] & ~1U << symbol % 32;
    while (bits == 0) bits = memory_.coding.changes[++i];
    return 32 * i + lowest_bit(bits);
  }

  HEADRACE_HD static int extra_bits_of(int symbol) {
    if (symbol >= symbols + repeat_previous) return run_range(symbol - symbols).extra_bits;
    if (symbol <= end_of_block || symbol >= symbols) return 0;
    return (symbol < literal_symbols ? length_range(symbol)
                                     : distance_range(symbol - literal_symbols))
        .extra_bits;
  }

  /// It is never less than the block takes.
  HEADRACE_HD int coded_bits() {
    return 17 + 3 * precode_symbols + team_.sum([&](int thread) {
      int bits = 0;
      for (int symbol = thread; symbol < symbols + precode_symbols; symbol += Threads::size)
        bits += static_cast<int>(memory_.counts[symbol]) *
                (memory_.coding.lengths[symbol] + extra_bits_of(symbol));
      return bits;
    });
  }

  [[nodiscard]] HEADRACE_HD Field field_of(const Token::Coded& coded) const {
    const int length = memory_.coding.lengths[coded.symbol];
    return {memory_.coding.codes[coded.symbol] | static_cast<Word>(coded.extra) << length,
            length + coded.extra_bits};
  }

  HEADRACE_HD void write_header(BitWriter<Threads>& writer, const Header& header, bool is_last) {
    const auto precode_length = [&](int place) {
      return memory_.coding.lengths[symbols + precode_symbol_at(place)];
    };
    int listed = precode_symbols;
    while (listed > 4 && precode_length(listed - 1) == 0) --listed;
    constexpr int dynamic_codes = 2;
    const Word counts = (is_last ? 1 : 0) | dynamic_codes << 1 | (header.literal_count - 257) << 3 |
                        (header.distance_count - 1) << 8 | (listed - 4) << 13;
    writer.append(1 + listed + symbols, [&](int i) {
      if (i == 0) return Field{counts, 17};
      if (i <= listed) return Field{precode_length(i - 1), 3};
      const Run run = memory_.coding.runs[i - 1 - listed];
      if (run.symbol == Run::none) return Field{};
      return field_of({symbols + run.symbol, extra_bits_of(symbols + run.symbol), run.extra});
    });
  }

  /// A stored block holds one byte less than a whole segment, which therefore takes two.
  HEADRACE_HD int store(const Segment& segment, bool is_last, Byte* out) {
    int written = 0;
    for (int first = 0; first < segment.bytes;) {
      const int bytes = std::min(segment.bytes - first, 0xffff);
      copy_bytes(team_, out + written + 5, segment.data + first, bytes);
      first += bytes;
      team_.for_each(1, [&](int /*thread*/) {
        out[written] = is_last && first == segment.bytes ? 1 : 0;
        store_big_endian(out + written + 1, swap_bytes(bytes | ~static_cast<Word>(bytes) << 16), 4);
      });
      written += 5 + bytes;
    }
    return written;
  }

  Threads& team_;
  Memory& memory_;
};

}  // namespace headrace::device_codecs::deflate
