#pragma once

#include <cstdint>

#include <headrace/chunk.hpp>

namespace headrace::kernels {

/// Unsigned keys of 32 or 64 bits in a device's memory, and the numbers that move with them.
template <class Key>
struct KeyedNumbers {
  Key* keys;
  std::uint32_t* numbers;  ///< It is null if there are only keys.
};

/// Takes scratch for up to 2^31 - 1 keys, and sorts them there any number of times.
template <class Key>
class RadixSort {
 public:
  static std::int64_t scratch(std::int64_t capacity, bool has_numbers);

  RadixSort(Chunk& chunk, std::int64_t capacity, bool has_numbers);

  /// The caller fills this before each sort.
  [[nodiscard]] const KeyedNumbers<Key>& input() const { return input_; }

  /// Sorts the first `count` of the input, whose keys have no more than so many bits. Equal keys
  /// keep their order. The result is valid until the input is filled again.
  [[nodiscard]] KeyedNumbers<Key> sorted(std::int64_t count, int bits) const;

 private:
  Chunk& chunk_;
  KeyedNumbers<Key> input_;
  KeyedNumbers<Key> spare_;
};

template <class Key>
KeyedNumbers<Key> sort_on_cpu(const Chunk& chunk, KeyedNumbers<Key> input, KeyedNumbers<Key> spare,
                              std::int64_t count);

}  // namespace headrace::kernels
