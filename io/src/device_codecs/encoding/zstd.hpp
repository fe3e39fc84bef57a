#pragma once

#include "match_finder.hpp"
#include "zstd_literals.hpp"
#include "zstd_sequences.hpp"

namespace headrace::device_codecs::zstd {

inline constexpr int frame_header_bytes = 10;

/// The header gives the content's size, without which HDF5's plugin fails.
HEADRACE_HD inline void store_frame_header(Byte* out, int content_bytes) {
  constexpr int size_in_four_bytes = 0x80;
  constexpr int window_of_a_block = 0x38;
  store_little_endian(out, magic_number, 4);
  out[4] = size_in_four_bytes;
  out[5] = window_of_a_block;
  store_little_endian(out + 6, content_bytes, 4);
}

/// One team's encoder of a segment of a storage chunk. The segment becomes one block, which uses no
/// code and repeats no offset of an earlier one, so that blocks which are encoded apart join into
/// one frame. It takes the matches that deflate would, and joins those that were cut at deflate's
/// 258 bytes.
class BlockEncoder {
 public:
  using Threads = Team<256>;
  using Finder = deflate::MatchFinder<Threads>;
  using Token = deflate::Token;

 private:
  struct Coding {
    LiteralEncoder literals;
    SequenceEncoder sequences;
    BitWriter<Threads>::Memory writer;
  };

 public:
  struct Memory {
    Word counts[LiteralEncoder::symbols];
    union {
      Finder finder;
      Coding coding;
    };
  };

  HEADRACE_HD BlockEncoder(Threads& team, Memory& memory) : team_(team), memory_(memory) {}

  /// @param room has a token for each byte. @param out is aligned.
  /// @return the bytes that it has written.
  HEADRACE_HD int run(const Finder::Segment& segment, bool is_last, Token* room, Byte* out) {
    // Literals fill the room from its front, and sequences from its end. They cannot meet, since a
    // sequence stands for three bytes at least.
    static_assert(sizeof(Sequence) <= min_match * sizeof(Token));
    literals_ = reinterpret_cast<Byte*>(room);
    sequences_ = {reinterpret_cast<Sequence*>(room + segment.bytes), 0, 0};
    team_.for_each(LiteralEncoder::symbols, [&](int symbol) { memory_.counts[symbol] = 0; });
    memory_.finder.parse(team_, segment,
                         [&](const Token* tokens, int count) { take(tokens, count); });

    Coding& coding = memory_.coding;
    const auto [kind, bytes] = coding.literals.prepare(team_, memory_.counts, literal_count_);
    if (bytes + coding.sequences.prepare(team_, sequences_) >= segment.bytes) {
      copy_bytes(team_, out + header_bytes, segment.data, segment.bytes);
      return finish(out, Kind::raw, segment.bytes, is_last);
    }
    BitWriter<Threads> writer(team_, coding.writer, out);
    writer.append(1, [](int /*i*/) { return Field{0, 8 * header_bytes}; });
    const auto header = coding.literals.write(writer, kind, literals_, literal_count_);
    coding.sequences.write(team_, writer, sequences_);
    team_.for_each(1, [&](int /*thread*/) { header.store(out + header_bytes); });
    return finish(out, Kind::compressed,
                  static_cast<int>(ceil_div(writer.bits(), 8)) - header_bytes, is_last);
  }

 private:
  static constexpr int header_bytes = 3;

  /// What some tokens hold, in one word, so that one scan adds all of it up.
  struct Tally {
    static constexpr std::uint64_t literal = 1;
    static constexpr std::uint64_t sequence = literal << 16;
    static constexpr std::uint64_t matched_byte = literal << 32;

    [[nodiscard]] HEADRACE_HD int literals() const { return static_cast<std::uint16_t>(word); }
    [[nodiscard]] HEADRACE_HD int sequences() const {
      return static_cast<std::uint16_t>(word / sequence);
    }
    [[nodiscard]] HEADRACE_HD int matched() const { return static_cast<int>(word / matched_byte); }

    std::uint64_t word;
  };

  /// Adds a window's tokens to the literals and the sequences. Each thread has a run of them.
  HEADRACE_HD void take(const Token* tokens, int count) {
    if (count == 0) return;
    const Token earlier = latest_;
    latest_ = tokens[count - 1];
    // An odd length keeps the threads on different banks.
    const int each = static_cast<int>(ceil_div(count, Threads::size)) | 1;
    const auto walk = [&](int thread, Tally tally, const auto& on_literal,
                          const auto& on_sequence) {
      for (int i = thread * each; i < std::min((thread + 1) * each, count); ++i) {
        const Token token = tokens[i];
        if (token.is_literal()) {
          on_literal(tally, token.value);
          tally.word += Tally::literal;
        } else if (!token.is_distance()) {
          // A match that directly follows one of the same distance only makes that longer.
          if ((i > 0 ? tokens[i - 1] : earlier).value != tokens[i + 1].value) {
            on_sequence(tally, tokens[i + 1].number());
            tally.word += Tally::sequence;
          }
          tally.word += token.number() * Tally::matched_byte;
        }
      }
      return tally.word;
    };

    Threads::Local<std::uint64_t> before;
    const auto skip = [](Tally /*tally*/, int /*value*/) {};
    const Tally total{team_.scan(before, [&](int thread) { return walk(thread, {}, skip, skip); })};
    const auto add_literal = [&](Tally tally, int byte) {
      literals_[literal_count_ + tally.literals()] = byte;
      atomic_add(memory_.counts[LiteralEncoder::symbol_of(byte)], 1);
    };
    const auto add_sequence = [&](Tally tally, int distance) {
      sequences_[sequences_.count + tally.sequences()] = {
          static_cast<std::uint16_t>(literal_count_ + tally.literals()),
          static_cast<std::uint16_t>(sequences_.matched + tally.matched()),
          static_cast<std::uint16_t>(distance)};
    };
    team_.each([&](int thread) { walk(thread, {before[thread]}, add_literal, add_sequence); });
    literal_count_ += total.literals();
    sequences_.count += total.sequences();
    sequences_.matched += total.matched();
  }

  HEADRACE_HD int finish(Byte* out, Kind kind, int bytes, bool is_last) {
    team_.for_each(1, [&](int /*thread*/) {
      store_little_endian(out, (is_last ? 1 : 0) | static_cast<int>(kind) << 1 | bytes << 3,
                          header_bytes);
    });
    return header_bytes + bytes;
  }

  Threads& team_;
  Memory& memory_;
  Byte* literals_ = nullptr;
  int literal_count_ = 0;
  SequenceList sequences_{};
  Token latest_{};
};

}  // namespace headrace::device_codecs::zstd
