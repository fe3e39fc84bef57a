#pragma once

// Deflate, LZ4 and zstd all describe their output as sequences: some literal bytes, and then a copy
// of earlier output. Each decoder parses many sequences side by side, and hands them to this code.

#include "device_codecs/common/bits.hpp"
#include "device_codecs/common/team.hpp"

namespace headrace::device_codecs {

/// Its literals begin where the sequence before it ends. Positions count from the output's start.
struct alignas(16) Sequence {
  int match_begin;
  int end;
  int literal_shift;  ///< Added to a literal's position, it gives its place among the literals.
  int distance;       ///< It lies between 1 and `match_begin`, which the parser has checked.
};

/// Writes the output of a list of sequences in waves, in which each thread makes 16 bytes.
///
/// The work is divided by bytes and not by sequences, so it is even whatever their lengths are. A
/// byte that is a literal, or a copy from before the wave, is simply loaded. Any other is a link to
/// an earlier byte of the wave, and the links are followed in rounds that each shorten them
/// threefold.
template <class Threads>
class SequenceWriter {
 public:
  /// Writes `out` from `begin` up to `end`, where the list's last sequence ends. No other sequence
  /// is empty.
  template <class List>
  HEADRACE_HD void write(Threads& team, const List& list, int count, const Byte* literals,
                         Byte* out, int begin, int end) {
    for (int origin = begin - misalignment(out + begin, width); origin < end;
         origin += wave_bytes) {
      const Wave wave{out, origin, std::max(origin, begin), end};
      typename Threads::template Local<Entries> entries;
      const bool has_links = team.any([&](int thread) {
        entries[thread] = entries_of(wave, thread, list, count, literals);
        return entries[thread].has_links();
      });
      if (has_links) resolve(team, entries);
      team.each([&](int thread) { store(wave, thread, entries[thread]); });
    }
  }

 private:
  static constexpr int width = Vector::bytes;
  static constexpr int wave_bytes = Threads::size * width;
  static constexpr Word link = 0x8000;
  static_assert(std::cmp_less_equal(wave_bytes, link));

  struct Wave {
    Byte* out;
    int origin;  ///< Where the first thread's bytes begin. It is aligned, so it may be below
                 ///< `begin`.
    int begin;   ///< All output before this is written.
    int end;
  };

  /// Each is a byte, or else `link` plus an index into `shared_`.
  struct Entries {
    HEADRACE_HD static Entries of(const Vector& vector) {
      Entries entries;
      HEADRACE_UNROLL
      for (int i = 0; i < width; ++i) entries.values[i] = vector.byte(i);
      return entries;
    }

    [[nodiscard]] HEADRACE_HD bool has_links() const {
      Word all = 0;
      HEADRACE_UNROLL
      for (const Word value : values) all |= value;
      return all >= link;
    }

    Word values[width];
  };

  /// Threads that follow links of one distance then use different banks of the shared memory.
  HEADRACE_HD static Word index_of(Word offset) {
    return offset % width * Threads::size + offset / width;
  }

  template <class List>
  HEADRACE_HD static int sequence_at(const List& list, int count, int position) {
    int index = 0;
    for (; count > 1; count -= count / 2) {
      if (list[index + count / 2 - 1].end <= position) index += count / 2;
    }
    return index;
  }

  /// A match that overlaps itself repeats the bytes before it, so every source lies before it too.
  HEADRACE_HD static int source_of(const Sequence& sequence, int position) {
    const Word offset = std::max(position - sequence.match_begin, 0);
    const Word distance = sequence.distance;
    return sequence.match_begin - distance + (offset < distance ? offset : offset % distance);
  }

  template <class List>
  HEADRACE_HD static Entries entries_of(const Wave& wave, int thread, const List& list, int count,
                                        const Byte* literals) {
    const int first = wave.origin + thread * width;
    const int from = std::max(first, wave.begin);
    if (from >= wave.end) return {};
    int index = sequence_at(list, count, from);
    Sequence sequence = list[index];
    int source = source_of(sequence, from);

    if (from == first && first + width <= sequence.match_begin)
      return Entries::of(load<Vector>(literals + (first + sequence.literal_shift)));
    if (from == first && first >= sequence.match_begin && first + width <= sequence.end &&
        source + width <= std::min(wave.begin, sequence.match_begin))
      return Entries::of(load<Vector>(wave.out + source));

    Entries entries{};
    HEADRACE_UNROLL
    for (int i = 0; i < width; ++i) {
      const int position = first + i;
      if (position < from || position >= wave.end) continue;
      if (position == sequence.end) {
        sequence = list[++index];
        source = sequence.match_begin - sequence.distance;
      }
      if (position < sequence.match_begin) {
        entries.values[i] = literals[position + sequence.literal_shift];
        continue;
      }
      entries.values[i] =
          source < wave.begin ? wave.out[source] : link + index_of(source - wave.origin);
      if (++source == sequence.match_begin) source -= sequence.distance;
    }
    return entries;
  }

  template <class Local>
  HEADRACE_HD void resolve(Threads& team, Local& entries) {
    typename Threads::template Local<bool> changed;
    const auto publish = [&](int thread) {
      HEADRACE_UNROLL
      for (int i = 0; i < width; ++i)
        shared_[i * Threads::size + thread] = entries[thread].values[i];
    };
    const auto follow = [&](int thread) {
      changed[thread] = entries[thread].has_links();
      if (!changed[thread]) return false;
      HEADRACE_UNROLL
      for (int hop = 0; hop < 2 * width; ++hop) {
        Word& value = entries[thread].values[hop % width];
        if (value >= link) value = shared_[value - link];
      }
      return entries[thread].has_links();
    };
    team.each(publish);
    while (team.any(follow)) {
      team.each([&](int thread) {
        if (changed[thread]) publish(thread);
      });
    }
  }

  HEADRACE_HD static void store(const Wave& wave, int thread, const Entries& entries) {
    const int first = wave.origin + thread * width;
    if (first >= wave.end) return;
    if (first >= wave.begin && first + width <= wave.end) {
      Vector vector{};
      HEADRACE_UNROLL
      for (int i = 0; i < width; ++i) vector.words[i / 4] += entries.values[i] << 8 * (i % 4);
      *reinterpret_cast<Vector*>(wave.out + first) = vector;
      return;
    }
    HEADRACE_UNROLL
    for (int i = 0; i < width; ++i) {
      if (first + i >= wave.begin && first + i < wave.end) wave.out[first + i] = entries.values[i];
    }
  }

  std::uint16_t shared_[wave_bytes];
};

/// What one team decodes. Both buffers have `padding_bytes`.
struct Buffers {
  const Byte* in;
  int in_bytes;
  Byte* out;
  int out_bytes;
};

}  // namespace headrace::device_codecs
