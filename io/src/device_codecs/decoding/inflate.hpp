#pragma once

#include "device_codecs/common/checksums.hpp"
#include "inflate_tables.hpp"
#include "sequences.hpp"

namespace headrace::device_codecs::deflate {

/// One team's decoder of a zlib stream, as any encoder wrote it.
///
/// Nothing in a block says where its symbols begin, but a prefix code that is decoded from a wrong
/// place soon falls into step. So in each round every thread takes a stretch of the bits, and
/// decodes it from its first. One that did not begin where its neighbour ended starts again from
/// there, until all agree. They then know where their output goes, and decode once more to write
/// it.
class Inflater {
 public:
  using Threads = Team<256>;

 private:
  /// Stretches are odd numbers of words, which puts the threads in different banks.
  static constexpr int min_stretch_words = 3;
  static constexpr int max_stretch_words = 17;
  /// A round begins anywhere in a word, its last symbol may take 48 bits more, and a BitReader
  /// loads ahead.
  static constexpr int spare_words = 6;
  static constexpr int pool_bytes = 28 << 10;

  /// A sequence in half the room. Its positions count from the start of the round.
  struct PackedSequence {
    Word end_and_length;
    std::uint16_t literal_end;
    std::uint16_t distance;
  };

 public:
  struct Memory {
    Word input[Threads::size * max_stretch_words + spare_words];
    /// A round's literals fill it from the front, and its sequences from the back.
    PackedSequence pool[pool_bytes / sizeof(PackedSequence)];
    Word ends[Threads::size];
    BlockCodes codes;
    SequenceWriter<Threads> writer;
  };

  HEADRACE_HD Inflater(Threads& team, Memory& memory, const Buffers& buffers)
      : team_(team),
        memory_(memory),
        buffers_(buffers),
        lead_(misalignment(buffers.in, sizeof(Word))),
        position_(8 * (lead_ + header_bytes)),
        limit_(8 * (lead_ + buffers.in_bytes - trailer_bytes)),
        block_bits_(limit_),
        patience_(4096 + buffers.in_bytes / 32 + buffers.out_bytes / 256) {}

  /// @return false if the stream is corrupt, does not fill the output exactly, or would take a team
  /// far longer than it takes a core. Whatever it holds, the buffers' bounds are kept.
  HEADRACE_HD bool run() {
    if (buffers_.in_bytes < header_bytes + trailer_bytes || !has_zlib_header()) return false;
    for (bool last = false; !last;) {
      if (!decode_block(last)) return false;
    }
    const Byte* trailer = buffers_.in + buffers_.in_bytes - trailer_bytes;
    return position_ > limit_ - 8 && made_ == buffers_.out_bytes &&
           checksum_of<Adler32>(team_, buffers_.out, made_) == swap_bytes(load<Word>(trailer));
  }

 private:
  static constexpr int header_bytes = 2;
  static constexpr int trailer_bytes = 4;

  /// These are added to the position where a thread stopped.
  static constexpr Word block_ended = 1U << 30;
  static constexpr Word invalid_code = 1U << 31;

  /// What some symbols add to the output.
  struct Counts {
    /// Threads sum all three in one word.
    HEADRACE_HD static Counts unpack(std::uint64_t word) {
      return {static_cast<int>(word & 0x3'ffff), static_cast<int>(word >> 18 & 0x3'ffff),
              static_cast<int>(word >> 36)};
    }
    [[nodiscard]] HEADRACE_HD std::uint64_t packed() const {
      return literals | static_cast<std::uint64_t>(matches) << 18 |
             static_cast<std::uint64_t>(match_bytes) << 36;
    }

    [[nodiscard]] HEADRACE_HD int bytes() const { return literals + match_bytes; }

    /// One more sequence holds the literals after the last match.
    [[nodiscard]] HEADRACE_HD int in_pool() const {
      return literals + (matches + 1) * static_cast<int>(sizeof(PackedSequence));
    }

    int literals;
    int matches;
    int match_bytes;
  };

  /// One thread's part of a round. Positions count from the start of `Memory::input`.
  struct Stretch {
    int begin;
    int limit;  ///< Its symbols are those that begin before this.
    Counts counts;
    bool stale;  ///< Whether it must be decoded again, from a new `begin`.
  };
  using Stretches = Threads::Local<Stretch>;

  /// The sequences in the pool, as a SequenceWriter takes them.
  struct List {
    HEADRACE_HD Sequence operator[](int index) const {
      const PackedSequence packed = last[-index];
      const int end = origin + static_cast<int>(packed.end_and_length >> 9);
      const int match_begin = end - static_cast<int>(packed.end_and_length & 511);
      return {match_begin, end, packed.literal_end - match_begin, packed.distance};
    }

    HEADRACE_HD void add(const Counts& through, int length, int distance) const {
      last[-through.matches] = {static_cast<Word>((through.bytes() + length) << 9 | length),
                                static_cast<std::uint16_t>(through.literals),
                                static_cast<std::uint16_t>(distance)};
    }

    PackedSequence* last;
    int origin;
  };

  [[nodiscard]] HEADRACE_HD bool has_zlib_header() const {
    const int header = buffers_.in[0] << 8 | buffers_.in[1];
    constexpr int method_window_and_dictionary = 0x8f20;
    return (header & method_window_and_dictionary) == 0x0800 && header % 31 == 0;
  }

  /// Copies the next words to the shared memory, with zeros past the stream's end.
  /// @return the position of the first of their bits.
  HEADRACE_HD int fetch(int words) {
    const int first = position_ / 32;
    const auto* aligned = reinterpret_cast<const Word*>(buffers_.in - lead_);
    team_.each([&](int thread) {
      HEADRACE_UNROLL_BY(4)
      for (int i = thread; i < words; i += Threads::size)
        memory_.input[i] = first + i <= limit_ / 32 ? aligned[first + i] : 0;
    });
    return 32 * first;
  }

  HEADRACE_HD bool decode_block(bool& last) {
    patience_ -= 4;
    const int origin = fetch(BlockCodes::header_words);
    const Word header =
        team_.on(0, [&] { return BitReader(memory_.input, position_ - origin).peek(); });
    position_ += 3;
    last = (header & 1) != 0;
    switch (header >> 1 & 3) {
      case 0: return copy_stored_block();
      case 1: memory_.codes.use_fixed(team_); break;
      case 2: {
        const int end = memory_.codes.read(team_, memory_.input, position_ - origin);
        if (end == 0) return false;
        position_ = origin + end;
        break;
      }
      default: return false;
    }
    const int begin = position_;
    for (bool ended = false; !ended;) {
      if (position_ >= limit_ || !decode_round(position_ - begin, ended)) return false;
    }
    // An empty block marks a flush, and says nothing of the next one's size.
    if (position_ - begin > max_code_bits) block_bits_ = position_ - begin;
    return position_ <= limit_;
  }

  HEADRACE_HD bool copy_stored_block() {
    const int first = (position_ + 7) / 8 + 4;
    if (8 * first > limit_ || patience_ < 0) return false;
    const Byte* data = buffers_.in + (first - lead_);
    const Word lengths = load<Word>(data - 4);
    const auto bytes = static_cast<int>(lengths & 0xffff);
    position_ = 8 * (first + bytes);
    if ((lengths ^ lengths >> 16) % 0x10000 != 0xffff || position_ > limit_ ||
        bytes > buffers_.out_bytes - made_)
      return false;
    copy_bytes(team_, buffers_.out + made_, data, bytes);
    made_ += bytes;
    return true;
  }

  /// A round had best end with its block, and fill no more than the pool. The blocks of a stream
  /// tend to be alike, so the one before is the guide.
  [[nodiscard]] HEADRACE_HD int stretch_words(int done_in_block) const {
    const int expected = block_bits_ + block_bits_ / 16 - done_in_block;
    const int bits = std::min(expected > 0 ? expected : done_in_block, limit_ - position_);
    const int wanted = (bits / (32 * Threads::size) + 1) | 1;
    return std::clamp(wanted, int{min_stretch_words}, fitting_words_);
  }

  /// Decodes the symbols that begin before `limit`, and shows each to one of the callbacks.
  /// @return where it stopped, with the reason if that was early.
  template <class OnLiteral, class OnMatch>
  [[nodiscard]] HEADRACE_HD Word decode(int begin, int limit, const OnLiteral& on_literal,
                                        const OnMatch& on_match) const {
    BitReader input(memory_.input, begin);
    while (input.position() < limit) {
      const Word length_bits = input.peek();
      const Entry entry = memory_.codes.literals.decode(length_bits);
      input.skip(entry.bits());
      if (entry.kind() == Entry::literal) {
        on_literal(entry.base());
        continue;
      }
      if (entry.kind() != Entry::match)
        return input.position() | (entry.kind() == Entry::end ? block_ended : invalid_code);
      const Word distance_bits = input.peek();
      const Entry distance = memory_.codes.distances.decode(distance_bits);
      input.skip(distance.bits());
      if (distance.kind() != Entry::match) return input.position() | invalid_code;
      on_match(entry.value(length_bits), distance.value(distance_bits));
    }
    return input.position();
  }

  HEADRACE_HD void count(int thread, Stretch& stretch) const {
    Counts counts{};
    memory_.ends[thread] = decode(
        stretch.begin, stretch.limit, [&](int /*byte*/) { ++counts.literals; },
        [&](int length, int /*distance*/) {
          ++counts.matches;
          counts.match_bytes += length;
        });
    stretch.counts = counts;
  }

  /// Makes the stretches join up.
  /// @return the last thread whose stretch belongs to the block, or -1 if that takes too long.
  HEADRACE_HD int synchronise(Stretches& stretches, int begin, int stretch_bits) {
    team_.each([&](int thread) {
      const int first = begin + thread * stretch_bits;
      stretches[thread] = {first, first + stretch_bits, {}, true};
    });
    while (--patience_ >= 0) {
      team_.each([&](int thread) {
        if (stretches[thread].stale) count(thread, stretches[thread]);
      });
      // All is certain up to the first stale stretch, so a stop before that one is a true stop.
      const int first_event = team_.least([&](int thread) {
        Stretch& stretch = stretches[thread];
        const Word before = thread > 0 ? memory_.ends[thread - 1] : begin;
        const Word own = stretch.begin;
        stretch.stale = before < block_ended && before != own;
        if (stretch.stale) {
          stretch.begin = static_cast<int>(before);
          return 2 * thread;
        }
        const bool stops = memory_.ends[thread] >= block_ended || thread == Threads::size - 1;
        return stops ? 2 * thread + 1 : INT_MAX;
      });
      if (first_event % 2 == 1) return first_event / 2;
    }
    return -1;
  }

  /// Adds a stretch's symbols to the pool, after those that `through` counts.
  /// @return false if a match begins before the output does.
  [[nodiscard]] HEADRACE_HD bool write(const Stretch& stretch, Counts through, const List& list,
                                       bool is_last) const {
    auto* literals = reinterpret_cast<Byte*>(memory_.pool);
    bool sound = true;
    static_cast<void>(decode(
        stretch.begin, stretch.limit, [&](int byte) { literals[through.literals++] = byte; },
        [&](int length, int distance) {
          sound = sound && distance <= made_ + through.bytes();
          list.add(through, length, distance);
          ++through.matches;
          through.match_bytes += length;
        }));
    if (is_last) list.add(through, 0, 1);
    return sound;
  }

  HEADRACE_HD bool decode_round(int done_in_block, bool& ended) {
    const int words = stretch_words(done_in_block);
    const int origin = fetch(Threads::size * words + spare_words);
    Stretches stretches;
    const int last_in_block = synchronise(stretches, position_ - origin, 32 * words);
    if (last_in_block < 0) return false;

    Threads::Local<std::uint64_t> before;
    const auto through = [&](int thread) {
      return Counts::unpack(before[thread] + stretches[thread].counts.packed());
    };
    const Counts all = Counts::unpack(team_.scan(before, [&](int thread) {
      return thread <= last_in_block ? stretches[thread].counts.packed() : 0;
    }));
    // The stretches that the pool has no room for are left to the next round.
    const int last = all.in_pool() <= pool_bytes ? last_in_block : team_.least([&](int thread) {
      return through(thread).in_pool() > pool_bytes ? thread - 1 : INT_MAX;
    });
    const int fitting = words * (last_in_block + 1) * (pool_bytes / Threads::size) / all.in_pool();
    fitting_words_ = std::clamp((fitting - 1) | 1, int{min_stretch_words}, int{max_stretch_words});

    struct Outcome {
      Counts counts;
      Word end;
    };
    const auto [counts, end] =
        team_.on(last, [&] { return Outcome{through(last), memory_.ends[last]}; });
    if (end >= invalid_code || counts.bytes() > buffers_.out_bytes - made_) return false;
    const List list{std::end(memory_.pool) - 1, made_};
    if (team_.any([&](int thread) {
          return thread <= last &&
                 !write(stretches[thread], Counts::unpack(before[thread]), list, thread == last);
        }))
      return false;
    memory_.writer.write(team_, list, counts.matches + 1,
                         reinterpret_cast<const Byte*>(memory_.pool), buffers_.out, made_,
                         made_ + counts.bytes());
    made_ += counts.bytes();
    position_ = origin + static_cast<int>(end % block_ended);
    ended = end >= block_ended;
    return true;
  }

  Threads& team_;
  Memory& memory_;
  Buffers buffers_;
  int lead_;  ///< Positions in bits count from the aligned word that is this many bytes earlier.
  int position_;  ///< Where the next symbol or header begins.
  int limit_;     ///< Where the trailer begins.
  int block_bits_;
  /// How many more times the threads may meet. A stream of tiny blocks, or one whose codes never
  /// fall into step, is left to the host.
  int patience_;
  int fitting_words_ = max_stretch_words;
  int made_ = 0;
};

}  // namespace headrace::device_codecs::deflate
