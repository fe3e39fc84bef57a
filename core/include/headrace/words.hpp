#pragma once

#include <bit>
#include <cstdint>
#include <string>

#include <headrace/dtype.hpp>
#include <headrace/error.hpp>

namespace headrace {

/// Calls `visitor(Word{})` with the unsigned integer of this many bytes. A kernel that only moves
/// or compares elements then needs one instance for each width, and not one for each type.
/// @throws UsageError if no integer has that width.
template <class Visitor>
decltype(auto) dispatch_width(std::int64_t bytes, const Visitor& visitor) {
  switch (bytes) {
    case 1: return visitor(std::uint8_t{});
    case 2: return visitor(std::uint16_t{});
    case 4: return visitor(std::uint32_t{});
    case 8: return visitor(std::uint64_t{});
    default: throw UsageError("no word is " + std::to_string(bytes) + " bytes wide");
  }
}

/// The same for the width of a type.
/// @throws UsageError unless the type `is_number`.
template <class Visitor>
decltype(auto) dispatch_width(DType dtype, const Visitor& visitor) {
  if (!is_number(dtype)) detail::throw_not_a_number(dtype);
  return dispatch_width(size_of(dtype), visitor);
}

/// Calls `visitor(Word{}, count)` for a kernel that moves elements of any type, each as `count`
/// words. The word is the widest to which the elements at both addresses are aligned.
template <class Visitor>
decltype(auto) dispatch_words(DType dtype, const void* to, const void* from,
                              const Visitor& visitor) {
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(to) |
                              reinterpret_cast<std::uintptr_t>(from) | size_of(dtype) | 8;
  const int width = 1 << std::countr_zero(bits);
  return dispatch_width(
      width, [&](auto word) { return visitor(word, static_cast<int>(size_of(dtype) / width)); });
}

}  // namespace headrace
