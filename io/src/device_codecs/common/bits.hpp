#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include <headrace/index.hpp>

namespace headrace::device_codecs {

using Byte = std::uint8_t;
using Word = std::uint32_t;

/// A GPU loads only aligned words, so the codecs may read this far past either end of a buffer.
/// What they find there has no effect.
inline constexpr int padding_bytes = 32;

/// The bytes that a thread moves with one instruction.
struct alignas(16) Vector {
  static constexpr int bytes = 16;

  [[nodiscard]] HEADRACE_HD Word byte(int i) const { return words[i / 4] >> 8 * (i % 4) & 0xff; }

  Word words[4];
};

HEADRACE_HD inline std::int64_t aligned(std::int64_t bytes) {
  return round_up(bytes, Vector::bytes);
}

/// How far an address lies past a multiple of `alignment`.
HEADRACE_HD inline int misalignment(const void* address, unsigned alignment) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % alignment);
}

/// The 32 bits that begin at bit `shift % 32` of `low`, and go on in `high`.
HEADRACE_HD inline Word funnel(Word low, Word high, int shift) {
#ifdef __CUDA_ARCH__
  return __funnelshift_r(low, high, shift);
#else
  return static_cast<Word>((std::uint64_t{high} << 32 | low) >> (shift & 31));
#endif
}

/// The lowest `count` bits, of which there are at most 31.
HEADRACE_HD inline Word low_bits(Word word, Word count) { return word & ((1U << count) - 1); }

HEADRACE_HD inline int count_ones(Word word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return std::popcount(word);
#endif
}

/// The place of the highest bit that is set, or -1 if none is.
HEADRACE_HD inline int highest_bit(Word word) {
#ifdef __CUDA_ARCH__
  return 31 - __clz(word);
#else
  return 31 - std::countl_zero(word);
#endif
}

HEADRACE_HD inline int lowest_bit(Word word) { return highest_bit(word & (0 - word)); }

HEADRACE_HD inline Word swap_bytes(Word word) {
  return word << 24 | (word & 0xff00) << 8 | (word >> 8 & 0xff00) | word >> 24;
}

HEADRACE_HD inline Word reverse_bits(Word word) {
#ifdef __CUDA_ARCH__
  return __brev(word);
#else
  word = (word & 0x5555'5555) << 1 | (word >> 1 & 0x5555'5555);
  word = (word & 0x3333'3333) << 2 | (word >> 2 & 0x3333'3333);
  return swap_bytes((word & 0x0f0f'0f0f) << 4 | (word >> 4 & 0x0f0f'0f0f));
#endif
}

/// Each of the selector's four lowest hexadecimal digits picks a byte of `low`, or from 4 on one of
/// `high`.
HEADRACE_HD inline Word permuted(Word low, Word high, Word selector) {
#ifdef __CUDA_ARCH__
  return __byte_perm(low, high, selector);
#else
  const std::uint64_t both = std::uint64_t{high} << 32 | low;
  Word picked = 0;
  for (int i = 0; i < 4; ++i)
    picked |= Word{static_cast<Byte>(both >> 8 * (selector >> 4 * i & 7))} << 8 * i;
  return picked;
#endif
}

/// Loads a value of whole little-endian words from any number of bytes past an aligned address.
/// Where many loads share that address, a GPU finds each with 32-bit arithmetic.
template <class T>
HEADRACE_HD T load(const Byte* base, int offset) {
  T value;
#ifdef __CUDA_ARCH__
  constexpr int count = sizeof(T) / sizeof(Word);
  const Word* aligned = reinterpret_cast<const Word*>(base) + (offset >> 2);
  Word words[count + 1];
  HEADRACE_UNROLL
  for (int i = 0; i <= count; ++i) words[i] = aligned[i];
  HEADRACE_UNROLL
  for (int i = 0; i < count; ++i) words[i] = funnel(words[i], words[i + 1], 8 * offset);
  std::memcpy(&value, words, sizeof value);
#else
  std::memcpy(&value, base + offset, sizeof value);
#endif
  return value;
}

/// Loads it from any address.
template <class T>
HEADRACE_HD T load(const Byte* address) {
  const int lead = misalignment(address, sizeof(Word));
  return load<T>(address - lead, lead);
}

/// Stores eight little-endian bytes at any address, in at most four aligned pieces.
HEADRACE_HD inline void store_unaligned(Byte* address, std::uint64_t value) {
  const int lead = misalignment(address, sizeof value);
  const auto store_if = [&](bool wanted, auto piece) {
    if (!wanted) return;
    *reinterpret_cast<decltype(piece)*>(address) = static_cast<decltype(piece)>(value);
    address += sizeof piece;
    value >>= 8 * sizeof piece;
  };
  if (lead == 0) {
    *reinterpret_cast<std::uint64_t*>(address) = value;
    return;
  }
  // The pieces grow up to the next aligned address, and shrink after it.
  store_if((-lead & 1) != 0, Byte{});
  store_if((-lead & 2) != 0, std::uint16_t{});
  store_if((-lead & 4) != 0, Word{});
  store_if((lead & 4) != 0, Word{});
  store_if((lead & 2) != 0, std::uint16_t{});
  store_if((lead & 1) != 0, Byte{});
}

/// Stores the lowest `count` bytes of a value at any address, the most significant first.
HEADRACE_HD inline void store_big_endian(Byte* address, std::uint64_t value, int count) {
  for (int i = 0; i < count; ++i) address[i] = static_cast<Byte>(value >> 8 * (count - 1 - i));
}

HEADRACE_HD inline void store_little_endian(Byte* address, std::uint64_t value, int count) {
  for (int i = 0; i < count; ++i) address[i] = static_cast<Byte>(value >> 8 * i);
}

/// Has a team copy bytes between buffers of any alignment, in whole vectors where it can.
template <class Threads>
HEADRACE_HD void copy_bytes(Threads& team, Byte* to, const Byte* from, int count) {
  const int lead = misalignment(to, Vector::bytes);
  team.for_each((lead + count + Vector::bytes - 1) / Vector::bytes, [&](int vector) {
    const int first = vector * Vector::bytes - lead;
    if (first >= 0 && first + Vector::bytes <= count) {
      *reinterpret_cast<Vector*>(to + first) = load<Vector>(from + first);
      return;
    }
    for (int i = first < 0 ? 0 : first; i < first + Vector::bytes && i < count; ++i)
      to[i] = from[i];
  });
}

}  // namespace headrace::device_codecs
