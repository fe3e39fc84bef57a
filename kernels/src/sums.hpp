#pragma once

#include <cstdint>
#include <type_traits>

#include <headrace/dtype.hpp>

namespace headrace::kernels {

/// The type in which elements are summed. It is NumPy's for integers and bool.
template <class T>
using SumFor =
    std::conditional_t<!std::is_integral_v<T>, double,
                       std::conditional_t<std::is_unsigned_v<T> && !std::is_same_v<T, bool>,
                                          std::uint64_t, std::int64_t>>;

constexpr DType sum_type(DType dtype) {
  return dispatch(dtype, [](auto value) { return dtype_of<SumFor<decltype(value)>>; });
}

constexpr bool is_real(DType dtype) { return sum_type(dtype) == DType::float64; }

/// Calls `visitor(T{})` for one of the types in which elements are summed.
template <class Visitor>
constexpr decltype(auto) dispatch_sum_type(DType dtype, const Visitor& visitor) {
  if (dtype == DType::int64) return visitor(std::int64_t{});
  if (dtype == DType::uint64) return visitor(std::uint64_t{});
  return visitor(double{});
}

/// Integers wrap around, where C++ leaves signed ones undefined, so that callers can test for it.
struct WrappingSum {
  template <class T>
  HEADRACE_HD T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
    } else {
      return a + b;
    }
  }
};

/// Whether `sum`, which `WrappingSum` made of two 64-bit integers, has wrapped around.
template <class T>
HEADRACE_HD bool has_wrapped(T a, T b, T sum) {
  if constexpr (std::is_signed_v<T>) {
    return ((a ^ sum) & (b ^ sum)) < 0;
  } else {
    return sum < a;
  }
}

}  // namespace headrace::kernels
