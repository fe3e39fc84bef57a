#pragma once

#include <cstdint>
#include <type_traits>

#include <headrace/block.hpp>
#include <headrace/words.hpp>

#include "sums.hpp"

namespace headrace::kernels {

enum class Order : std::uint8_t { ascending, descending };
enum class Nan : std::uint8_t { first, last };

/// Turns the bits of elements into unsigned keys that compare as the elements do, and back. Steps
/// that select thus have one kernel for each width, rather than for each type.
template <class Key>
struct Keys {
  static constexpr Key highest = static_cast<Key>(~Key{0});
  static constexpr Key sign = highest ^ highest >> 1;

  explicit Keys(DType dtype, Nan nan = Nan::last, Order order = Order::ascending)
      : flip(static_cast<Key>((sum_type(dtype) == DType::uint64 ? 0 : sign) ^
                              (order == Order::descending ? highest : 0))),
        flip_if_negative(is_real(dtype) ? highest >> 1 : 0),
        infinity(infinity_of(dtype)),
        nan_key(nan == Nan::last ? highest : 0) {}

  [[nodiscard]] HEADRACE_HD bool has_nan() const { return flip_if_negative != 0; }

  [[nodiscard]] HEADRACE_HD Key key_of(Key bits) const {
    const Key is_nan = mask(static_cast<Key>(bits & highest >> 1) > infinity);
    return static_cast<Key>((is_nan & nan_key) | (~is_nan & (ordered(bits) ^ flip)));
  }

  /// The lowest and the highest key of a float are both those of a NaN.
  [[nodiscard]] HEADRACE_HD Key bits_of(Key key) const {
    return ordered(static_cast<Key>(key ^ flip));
  }

  /// Returns the bits of what has the lowest key. Where NaN comes last, that is an infinity.
  [[nodiscard]] Key bits_of_lowest() const {
    return has_nan() && nan_key != 0 ? static_cast<Key>((bits_of(0) & sign) | infinity)
                                     : bits_of(0);
  }

  Key flip;
  Key flip_if_negative;
  Key infinity;
  Key nan_key;

 private:
  /// Loops over narrow keys vectorise only without branches.
  HEADRACE_HD static Key mask(bool condition) { return static_cast<Key>(Key{0} - Key{condition}); }

  /// A negative float falls as its magnitude grows.
  [[nodiscard]] HEADRACE_HD Key ordered(Key bits) const {
    return static_cast<Key>(bits ^ (mask(bits >= sign) & flip_if_negative));
  }

  static Key infinity_of(DType dtype) {
    switch (dtype) {
      case DType::float16: return static_cast<Key>(0x7c00);
      case DType::bfloat16: return static_cast<Key>(0x7f80);
      case DType::float32: return static_cast<Key>(0x7f80'0000);
      case DType::float64: return static_cast<Key>(0x7ff0'0000'0000'0000);
      default: return highest;
    }
  }
};

template <class Key, class Byte>
auto* bits_in(const BasicBlock<Byte>& block) {
  return reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const Key, Key>*>(block.data);
}

}  // namespace headrace::kernels
