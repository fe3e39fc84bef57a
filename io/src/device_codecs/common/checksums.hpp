#pragma once

#include "bits.hpp"
#include "team.hpp"

namespace headrace::device_codecs {

/// The sum of some terms, and the sum of their running sums. Adler's checksum and Fletcher's are
/// both made of these.
struct RunningSums {
  std::uint64_t terms;
  std::uint64_t sums;
};

/// Reduces a sum by a modulus, but to 0 only if it is 0.
HEADRACE_HD inline std::uint64_t folded(std::uint64_t sum, Word modulus) {
  return sum == 0 ? 0 : (sum - 1) % modulus + 1;
}

/// The terms are big-endian numbers of `Width` bytes, of which the last may be cut short. A term
/// counts once for each running sum that it is in, so neither the threads nor the parts of the data
/// need an order. The data is at most 512 MiB long.
template <int Width, Word Modulus>
struct RunningChecksum {
  static constexpr Word modulus = Modulus;

  /// Adds up `sums_of(thread)` for all threads.
  template <class Threads, class SumsOf>
  HEADRACE_HD static RunningSums total(Threads& team, const SumsOf& sums_of) {
    const std::uint64_t both = team.sum([&](int thread) {
      const RunningSums own = sums_of(thread);
      return folded(own.sums, Modulus) << 32 | folded(own.terms, Modulus);
    });
    return {folded(both & 0xffff'ffff, Modulus), folded(both >> 32, Modulus)};
  }

  /// Returns what the bytes from `begin` to `end` add to the sums of all `bytes`. Both are
  /// multiples of a Vector's size, unless they are past the last byte.
  template <class Threads>
  HEADRACE_HD static RunningSums of_part(Threads& team, const Byte* data, int bytes, int begin,
                                         int end) {
    const int terms = (bytes + Width - 1) / Width;
    const auto add = [&](RunningSums& own, const Vector& vector, int first) {
      Word sum = 0;
      Word weighted = 0;
      HEADRACE_UNROLL
      for (int i = 0; i < Vector::bytes; ++i) {
        const Word part = vector.byte(i) << 8 * (Width - 1 - i % Width);
        sum += part;
        weighted += i / Width * part;
      }
      own.terms += sum;
      own.sums += std::uint64_t{sum} * static_cast<Word>(terms - first / Width) - weighted;
    };
    end = std::min(end, bytes);
    return total(team, [&](int thread) {
      RunningSums own{};
      int first = begin + thread * Vector::bytes;
      HEADRACE_UNROLL_BY(4)
      for (; first + Vector::bytes <= end; first += Threads::size * Vector::bytes)
        add(own, load<Vector>(data + first), first);
      if (first < end) {
        Vector last{};
        HEADRACE_UNROLL
        for (int i = 0; i < Vector::bytes; ++i)
          last.words[i / 4] |= (first + i < end ? Word{data[first + i]} : 0) << 8 * (i % 4);
        add(own, last, first);
      }
      return own;
    });
  }
};

struct Adler32 : RunningChecksum<1, 65521> {
  HEADRACE_HD static Word finish(const RunningSums& all, int bytes) {
    return static_cast<Word>((all.sums + bytes) % modulus << 16 | (all.terms + 1) % modulus);
  }
};

/// This is HDF5's variant.
struct Fletcher32 : RunningChecksum<2, 65535> {
  HEADRACE_HD static Word finish(const RunningSums& all, int /*bytes*/) {
    return static_cast<Word>(all.sums << 16 | all.terms);
  }
};

/// Has one team take the checksum of all the data.
template <class Checksum, class Threads>
HEADRACE_HD Word checksum_of(Threads& team, const Byte* data, int bytes) {
  return Checksum::finish(Checksum::of_part(team, data, bytes, 0, bytes), bytes);
}

/// XXH64 with a seed of 0, as zstd uses it. Its four accumulators allow no more than four threads.
class Xxh64 {
 public:
  template <class Threads>
  HEADRACE_HD static std::uint64_t of(Threads& team, const Byte* data, int bytes) {
    const int striped = bytes - bytes % 32;
    typename Threads::template Local<std::uint64_t> accumulators;
    team.for_each(4, [&](int lane) {
      std::uint64_t value = lane == 3 ? 0 - prime1 : 0;
      if (lane < 2) value = lane == 0 ? prime1 + prime2 : prime2;
      HEADRACE_UNROLL_BY(8)
      for (int at = 8 * lane; at < striped; at += 32)
        value = round(value, load<std::uint64_t>(data + at));
      accumulators[lane] = value;
    });
    std::uint64_t lanes[4];
    for (int lane = 0; lane < 4; ++lane)
      lanes[lane] = team.on(lane, [&] { return accumulators[lane]; });
    return finish((striped > 0 ? merge(lanes) : prime5) + bytes, data + striped, bytes - striped);
  }

 private:
  static constexpr std::uint64_t prime1 = 0x9e37'79b1'85eb'ca87;
  static constexpr std::uint64_t prime2 = 0xc2b2'ae3d'27d4'eb4f;
  static constexpr std::uint64_t prime3 = 0x1656'67b1'9e37'79f9;
  static constexpr std::uint64_t prime4 = 0x85eb'ca77'c2b2'ae63;
  static constexpr std::uint64_t prime5 = 0x27d4'eb2f'1656'67c5;

  HEADRACE_HD static std::uint64_t rotated(std::uint64_t value, int bits) {
    return value << bits | value >> (64 - bits);
  }

  HEADRACE_HD static std::uint64_t round(std::uint64_t value, std::uint64_t input) {
    return rotated(value + input * prime2, 31) * prime1;
  }

  HEADRACE_HD static std::uint64_t merge(const std::uint64_t (&lanes)[4]) {
    std::uint64_t hash =
        rotated(lanes[0], 1) + rotated(lanes[1], 7) + rotated(lanes[2], 12) + rotated(lanes[3], 18);
    for (const std::uint64_t lane : lanes) hash = (hash ^ round(0, lane)) * prime1 + prime4;
    return hash;
  }

  HEADRACE_HD static std::uint64_t finish(std::uint64_t hash, const Byte* rest, int bytes) {
    int at = 0;
    for (; at + 8 <= bytes; at += 8)
      hash = rotated(hash ^ round(0, load<std::uint64_t>(rest + at)), 27) * prime1 + prime4;
    for (; at + 4 <= bytes; at += 4)
      hash = rotated(hash ^ load<Word>(rest + at) * prime1, 23) * prime2 + prime3;
    for (; at < bytes; ++at) hash = rotated(hash ^ rest[at] * prime5, 11) * prime1;
    hash = (hash ^ hash >> 33) * prime2;
    hash = (hash ^ hash >> 29) * prime3;
    return hash ^ hash >> 32;
  }
};

}  // namespace headrace::device_codecs
