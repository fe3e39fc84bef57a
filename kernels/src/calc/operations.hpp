#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <headrace/portable.hpp>

namespace headrace::kernels {

// NAME, its spelling, and its value for `a` and `b`. Bool is 0 or 1 in any type.

#define HEADRACE_COMPARISONS(X)  \
  X(less, "<", a < b)            \
  X(less_equal, "<=", a <= b)    \
  X(greater, ">", a > b)         \
  X(greater_equal, ">=", a >= b) \
  X(equal, "==", a == b)         \
  X(not_equal, "!=", a != b)

#define HEADRACE_BITWISE(X)               \
  X(bitwise_and, "&", a& b)               \
  X(bitwise_or, "|", a | b)               \
  X(bitwise_xor, "^", a ^ b)              \
  X(left_shift, "<<", shifted_left(a, b)) \
  X(right_shift, ">>", shifted_right(a, b))

#define HEADRACE_REAL_BINARY(X)                         \
  X(add, "+", a + b)                                    \
  X(subtract, "-", a - b)                               \
  X(multiply, "*", a* b)                                \
  X(divide, "/", a / b)                                 \
  X(floor_divide, "//", floored_quotient(a, b))         \
  X(remainder, "%", floored_remainder(a, b))            \
  X(power, "**", std::pow(a, b))                        \
  X(minimum, "minimum", a < b || std::isnan(a) ? a : b) \
  X(maximum, "maximum", a > b || std::isnan(a) ? a : b) \
  X(arctan2, "arctan2", std::atan2(a, b))               \
  X(hypot, "hypot", std::hypot(a, b))

#define HEADRACE_TESTS(X)          \
  X(isnan, "isnan", std::isnan(a)) \
  X(isinf, "isinf", std::isinf(a)) \
  X(isfinite, "isfinite", std::isfinite(a))

#define HEADRACE_REAL_UNARY(X)                  \
  X(negative, "negative", -a)                   \
  X(square, "square", a* a)                     \
  X(abs, "abs", std::fabs(a))                   \
  X(sign, "sign", a > 0 ? 1 : (a < 0 ? -1 : a)) \
  X(sqrt, "sqrt", std::sqrt(a))                 \
  X(exp, "exp", std::exp(a))                    \
  X(expm1, "expm1", std::expm1(a))              \
  X(log, "log", std::log(a))                    \
  X(log1p, "log1p", std::log1p(a))              \
  X(log2, "log2", std::log2(a))                 \
  X(log10, "log10", std::log10(a))              \
  X(sin, "sin", std::sin(a))                    \
  X(cos, "cos", std::cos(a))                    \
  X(tan, "tan", std::tan(a))                    \
  X(arcsin, "arcsin", std::asin(a))             \
  X(arccos, "arccos", std::acos(a))             \
  X(arctan, "arctan", std::atan(a))             \
  X(sinh, "sinh", std::sinh(a))                 \
  X(cosh, "cosh", std::cosh(a))                 \
  X(tanh, "tanh", std::tanh(a))                 \
  X(floor, "floor", std::floor(a))              \
  X(ceil, "ceil", std::ceil(a))                 \
  X(trunc, "trunc", std::trunc(a))              \
  X(rint, "rint", std::rint(a))

#define HEADRACE_NAME(name, spelling, value) name,

enum class Operation : std::uint8_t {
  load,
  constant,
  where,
  // clang-format off
  HEADRACE_COMPARISONS(HEADRACE_NAME)
  HEADRACE_BITWISE(HEADRACE_NAME)
  HEADRACE_REAL_BINARY(HEADRACE_NAME)
  HEADRACE_TESTS(HEADRACE_NAME)
  HEADRACE_REAL_UNARY(HEADRACE_NAME)
  // clang-format on
  // No machine has these. An expression is rewritten without them.
  convert,
  real,
  imag,
  conj,
  angle,
};

#undef HEADRACE_NAME

/// As in NumPy, a count that is negative or past the width shifts all bits out.
template <class Integer>
HEADRACE_HD std::uint64_t shifted_left(Integer a, Integer b) {
  return static_cast<std::uint64_t>(b) < 64 ? static_cast<std::uint64_t>(a) << b : 0;
}

template <class Integer>
HEADRACE_HD Integer shifted_right(Integer a, Integer b) {
  return static_cast<std::uint64_t>(b) < 64 ? a >> b : a >> 63 >> 1;
}

/// It has the divisor's sign, as in Python.
template <class Real>
HEADRACE_HD Real floored_remainder(Real a, Real b) {
  const Real remainder = std::fmod(a, b);
  if (remainder == 0) return std::copysign(Real{0}, b);
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

/// It agrees with the remainder, which the floor of a rounded quotient may not.
template <class Real>
HEADRACE_HD Real floored_quotient(Real a, Real b) {
  if (b == 0) return a / b;
  const Real remainder = std::fmod(a, b);
  return std::rint((a - remainder) / b) - (remainder != 0 && (remainder < 0) != (b < 0) ? 1 : 0);
}

/// Applies an operation to rows of `count` values, and leaves the result in the first.
/// @return how many rows it took. `last` is the last of them, and the others lie `pitch` apart.
template <class T>
HEADRACE_HD int apply(Operation operation, T* last, int pitch, int count) {
#define HEADRACE_UNARY(name, spelling, value) \
  case Operation::name:                       \
    for (int i = 0; i < count; ++i) {         \
      const T a = last[i];                    \
      last[i] = static_cast<T>(value);        \
    }                                         \
    return 1;
#define HEADRACE_BINARY(name, spelling, value) \
  case Operation::name:                        \
    for (int i = 0; i < count; ++i) {          \
      const T a = last[i - pitch];             \
      const T b = last[i];                     \
      last[i - pitch] = static_cast<T>(value); \
    }                                          \
    return 2;

  switch (operation) {
    HEADRACE_COMPARISONS(HEADRACE_BINARY)
    case Operation::where:
      for (int i = 0; i < count; ++i) {
        const T yes = last[i - pitch];
        const T no = last[i];
        last[i - 2 * pitch] = last[i - 2 * pitch] != 0 ? yes : no;
      }
      return 3;
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (operation) {
      HEADRACE_BITWISE(HEADRACE_BINARY)
      HEADRACE_BINARY(minimum, "minimum", a < b ? a : b)
      HEADRACE_BINARY(maximum, "maximum", a > b ? a : b)
      default: break;
    }
  } else {
    switch (operation) {
      HEADRACE_REAL_BINARY(HEADRACE_BINARY)
      HEADRACE_TESTS(HEADRACE_UNARY)
      HEADRACE_REAL_UNARY(HEADRACE_UNARY)
      default: break;
    }
  }
  return 0;
#undef HEADRACE_UNARY
#undef HEADRACE_BINARY
}

}  // namespace headrace::kernels
