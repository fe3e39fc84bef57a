#pragma once

#include "device_codecs/common/bits.hpp"
#include "device_codecs/common/team.hpp"

namespace headrace::device_codecs {

/// Up to 32 bits, the first of which is the lowest.
struct Field {
  Word value;
  int bits;
};

/// Has a team append fields to a stream of bits. A scan gives each thread its place, and the
/// threads assemble whole words in shared memory.
template <class Threads>
class BitWriter {
 public:
  static constexpr int fields_per_thread = 8;
  static constexpr int fields_at_once = Threads::size * fields_per_thread;

  struct Memory {
    Word words[fields_at_once + 2];
  };

  /// @param out is aligned, and has room for a word past the last bit.
  HEADRACE_HD BitWriter(Threads& team, Memory& memory, Byte* out)
      : team_(team), memory_(memory), out_(reinterpret_cast<Word*>(out)) {
    team.for_each(fields_at_once + 2, [&](int i) { memory.words[i] = 0; });
  }

  [[nodiscard]] HEADRACE_HD int bits() const { return bits_; }

  /// Appends `field_at(i)` for each `i` below `count`.
  template <class FieldAt>
  HEADRACE_HD void append(int count, const FieldAt& field_at) {
    for (int first = 0; first < count; first += fields_at_once) {
      typename Threads::template Local<Field[fields_per_thread]> fields;
      typename Threads::template Local<int> before;
      const int total = team_.scan(before, [&](int thread) {
        int bits = 0;
        HEADRACE_UNROLL
        for (int i = 0; i < fields_per_thread; ++i) {
          const int number = first + thread * fields_per_thread + i;
          fields[thread][i] = number < count ? field_at(number) : Field{};
          bits += fields[thread][i].bits;
        }
        return bits;
      });
      team_.each([&](int thread) { assemble(fields[thread], bits_ % 32 + before[thread]); });
      flush(total);
    }
  }

  /// Fills the last byte with zeros.
  HEADRACE_HD void end_byte() { flush((8 - bits_ % 8) % 8); }

 private:
  HEADRACE_HD void assemble(const Field (&fields)[fields_per_thread], int position) {
    Word* word = memory_.words + position / 32;
    int filled = position % 32;
    std::uint64_t pending = 0;
    HEADRACE_UNROLL
    for (const Field& field : fields) {
      pending |= std::uint64_t{field.value} << filled;
      filled += field.bits;
      if (filled < 32) continue;
      atomic_or(*word++, static_cast<Word>(pending));
      pending >>= 32;
      filled -= 32;
    }
    if (pending != 0) atomic_or(*word, static_cast<Word>(pending));
  }

  /// The last word is written although it is not full, and stays to be written again.
  HEADRACE_HD void flush(int added_bits) {
    const int full = (bits_ % 32 + added_bits) / 32;
    team_.for_each(full + 1, [&](int i) {
      out_[bits_ / 32 + i] = memory_.words[i];
      if (i < full) memory_.words[i] = 0;
    });
    if (full > 0) {
      team_.for_each(1, [&](int /*thread*/) {
        memory_.words[0] = memory_.words[full];
        memory_.words[full] = 0;
      });
    }
    bits_ += added_bits;
  }

  Threads& team_;
  Memory& memory_;
  Word* out_;
  int bits_ = 0;
};

}  // namespace headrace::device_codecs
