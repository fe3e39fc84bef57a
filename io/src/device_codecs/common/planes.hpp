#pragma once

// Filters that shuffle store a storage chunk as planes of its elements' bytes or bits. A device
// shuffles, or undoes that, in the same kernel that moves the elements from or to their places in
// a chunk's buffer. A thread takes eight elements, since a byte of a bit plane has a bit of each.

#include <algorithm>

#include "bits.hpp"

namespace headrace::device_codecs {

inline constexpr int group_size = 8;

/// How the elements of a storage chunk are shuffled. All counts are of elements.
struct Shuffle {
  enum class Planes : std::uint8_t { none, bytes, bits };

  Planes planes = Planes::none;
  int block = 0;     ///< Each block has planes of its own. With bit planes it is a multiple of 8.
  int shuffled = 0;  ///< The elements past these are stored as they are.
};

/// Some neighbouring elements of one block.
struct Group {
  /// Returns how many groups a storage chunk of so many elements has.
  HEADRACE_HD static int count_in(const Shuffle& shuffle, int elements) {
    return shuffled_groups(shuffle) + groups_of(elements - shuffle.shuffled);
  }

  HEADRACE_HD Group(const Shuffle& shuffle, int elements, int number) {
    if (const int past = number - shuffled_groups(shuffle); past >= 0) {
      first = block_first = shuffle.shuffled + past * group_size;
      count = std::min(elements - first, int{group_size});
      return;
    }
    const unsigned in_block = groups_of(shuffle.block);
    planes = shuffle.planes;
    block_first = static_cast<int>(number / in_block) * shuffle.block;
    block_length = std::min(shuffle.block, shuffle.shuffled - block_first);
    first = block_first + static_cast<int>(number % in_block) * group_size;
    count = std::min(block_first + block_length - first, int{group_size});
  }

  /// Returns a group of a single block of so many elements.
  HEADRACE_HD static Group of_bit_planes(int elements, int number) {
    Group group;
    group.planes = Shuffle::Planes::bits;
    group.first = number * group_size;
    group.block_length = elements;
    return group;
  }

  /// The eight stored bytes that hold one byte of each element are evenly spaced.
  struct Slice {
    int offset;
    int pitch;
  };

  [[nodiscard]] HEADRACE_HD Slice slice(int byte, int element_bytes) const {
    const int plane = block_first * element_bytes + byte * block_length;
    if (planes == Shuffle::Planes::bytes) return {plane + first - block_first, 1};
    if (planes == Shuffle::Planes::none) return {first * element_bytes + byte, element_bytes};
    return {plane + (first - block_first) / group_size, block_length / group_size};
  }

  Shuffle::Planes planes = Shuffle::Planes::none;
  int first = 0;
  int count = group_size;
  int block_first = 0;
  int block_length = 0;

 private:
  Group() = default;

  HEADRACE_HD static int groups_of(int elements) {
    return (elements + group_size - 1) / group_size;
  }

  HEADRACE_HD static int shuffled_groups(const Shuffle& shuffle) {
    if (shuffle.shuffled == 0) return 0;
    return shuffle.shuffled / shuffle.block * groups_of(shuffle.block) +
           groups_of(shuffle.shuffled % shuffle.block);
  }
};

template <class Element>
struct alignas(sizeof(Element) == 1 ? group_size : Vector::bytes) Elements {
  /// One byte of each element.
  [[nodiscard]] HEADRACE_HD std::uint64_t plane(int byte) const {
    std::uint64_t bytes = 0;
    HEADRACE_UNROLL
    for (int i = 0; i < group_size; ++i)
      bytes |= static_cast<std::uint64_t>(values[i] >> 8 * byte & 0xff) << 8 * i;
    return bytes;
  }

  HEADRACE_HD void add_plane(int byte, std::uint64_t bytes) {
    HEADRACE_UNROLL
    for (int i = 0; i < group_size; ++i)
      values[i] |= static_cast<Element>((bytes >> 8 * i & 0xff) << 8 * byte);
  }

  Element values[group_size];
};

/// Bit k of byte i changes places with bit i of byte k.
HEADRACE_HD inline std::uint64_t transposed(std::uint64_t bits) {
  const auto swap = [&](int distance, std::uint64_t lower) {
    const std::uint64_t differing = (bits ^ bits >> distance) & lower;
    bits ^= differing | differing << distance;
  };
  swap(7, 0x00aa'00aa'00aa'00aa);
  swap(14, 0x0000'cccc'0000'cccc);
  swap(28, 0x0000'0000'f0f0'f0f0);
  return bits;
}

}  // namespace headrace::device_codecs
