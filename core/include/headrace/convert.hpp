#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <headrace/dtype.hpp>

namespace headrace {
namespace detail {

template <class T>
inline constexpr T lowest = std::numeric_limits<T>::lowest();
template <class T>
inline constexpr T highest = std::numeric_limits<T>::max();

template <class To, class From>
HEADRACE_HD To saturate(From value) {
  if constexpr (std::is_signed_v<From>) {
    if (value < 0) return value < std::int64_t{lowest<To>} ? lowest<To> : static_cast<To>(value);
  }
  const auto magnitude = static_cast<std::uint64_t>(value);
  return magnitude > std::uint64_t{highest<To>} ? highest<To> : static_cast<To>(value);
}

template <class To, class Real>
HEADRACE_HD To round_to(Real value) {
  // The upper limit may round up in `Real`, to the first value that does not fit.
  if (value >= static_cast<Real>(highest<To>)) return highest<To>;
  if (value <= static_cast<Real>(lowest<To>)) return lowest<To>;
  return std::isnan(value) ? To{0} : static_cast<To>(std::rint(value));
}

}  // namespace detail

/// Converts one value. To an integer it rounds to nearest with ties to even, saturates, and makes
/// NaN 0. To `bool` it tests for non-zero.
template <Number To, Number From>
HEADRACE_HD To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<To> || std::is_same_v<From, bool>) {
    return static_cast<To>(value);
  } else if constexpr (std::is_floating_point_v<From>) {
    return detail::round_to<To>(value);
  } else {
    return detail::saturate<To>(value);
  }
}

namespace toolkit {

/// The same on the host, for a value that may be a 64-bit integer which a double would round.
template <class T>
T convert_exactly(long double value) {
  if (std::is_integral_v<T> && value == std::trunc(value)) {
    if (value >= 0 && value < 0x1p64L) return convert<T>(static_cast<std::uint64_t>(value));
    if (value < 0 && value >= -0x1p63L) return convert<T>(static_cast<std::int64_t>(value));
  }
  return convert<T>(static_cast<double>(value));
}

}  // namespace toolkit
}  // namespace headrace
