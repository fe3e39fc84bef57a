#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>

#include <headrace/index.hpp>
#include <headrace/short_float.hpp>

namespace headrace {

/// The type of an array's elements. Each struct has a further value, which `dtype_of` gives.
enum class DType : std::uint32_t {  // NOLINT(performance-enum-size): those values need the bits.
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

/// Counts the types of real numbers, `bool` among them. They come first.
inline constexpr int dtype_count = static_cast<int>(DType::float64) + 1;

/// No element is larger than this.
inline constexpr std::int64_t max_element_bytes = 1024;

/// Says whether the elements are real numbers, or `bool`. Only those can be dispatched on.
constexpr bool is_number(DType dtype) { return dtype <= DType::float64; }

/// Says whether the elements are complex numbers.
constexpr bool is_complex(DType dtype) {
  return dtype == DType::complex64 || dtype == DType::complex128;
}

/// Says whether the elements are of a struct, of which Headrace knows only the name and the size.
constexpr bool is_struct(DType dtype) { return dtype > DType::complex128; }

namespace detail {
/// @throws UsageError that names the type.
[[noreturn]] void throw_not_a_number(DType dtype);
}  // namespace detail

/// Calls `visitor(T{})` with the C++ type of `dtype`. Being constexpr, it serves kernels too.
/// @throws UsageError, on the host, unless the type `is_number`.
template <class Visitor>
constexpr decltype(auto) dispatch(DType dtype, Visitor&& visitor) {
#ifndef __CUDA_ARCH__
  if (!is_number(dtype)) detail::throw_not_a_number(dtype);
#endif
  switch (dtype) {
    case DType::boolean: return visitor(bool{});
    case DType::int8: return visitor(std::int8_t{});
    case DType::uint8: return visitor(std::uint8_t{});
    case DType::int16: return visitor(std::int16_t{});
    case DType::uint16: return visitor(std::uint16_t{});
    case DType::int32: return visitor(std::int32_t{});
    case DType::uint32: return visitor(std::uint32_t{});
    case DType::int64: return visitor(std::int64_t{});
    case DType::uint64: return visitor(std::uint64_t{});
    case DType::float16: return visitor(Float16{});
    case DType::bfloat16: return visitor(BFloat16{});
    case DType::float32: return visitor(float{});
    default: return visitor(double{});
  }
}

/// Two numbers as one element, aligned so that a GPU loads them together.
template <class T>
struct alignas(2 * sizeof(T)) Pair {
  T first;
  T second;
};

namespace detail {

/// A struct's type has its size in the low bits, and above those a digest of its name that is odd.
inline constexpr std::uint32_t struct_sizes = 2 * max_element_bytes;

constexpr DType struct_dtype(std::string_view name, std::int64_t bytes) {
  std::uint32_t digest = 0x811c9dc5;
  for (const char letter : name) digest = (digest ^ static_cast<unsigned char>(letter)) * 0x1000193;
  return static_cast<DType>((digest >> 11 | 1) * struct_sizes + static_cast<std::uint32_t>(bytes));
}

/// It is `dtype_count` if `T` is no real number.
template <class T>
constexpr int number_of() {
  int number = 0;
  const auto is_t = [](auto value) { return std::is_same_v<decltype(value), T>; };
  while (number < dtype_count && !dispatch(static_cast<DType>(number), is_t)) ++number;
  return number;
}

/// Headrace's own `Complex` is one, and so are those of the standard library, libcu++ and Thrust.
template <class T, class Real>
concept ComplexOf = std::same_as<typename T::value_type, Real> && sizeof(T) == 2 * sizeof(Real) &&
                    requires(const T& value) { value.real() + value.imag(); };

template <class T>
constexpr DType find_dtype() {
  if constexpr (number_of<T>() < dtype_count) return static_cast<DType>(number_of<T>());
  if constexpr (ComplexOf<T, float>) return DType::complex64;
  if constexpr (ComplexOf<T, double>) return DType::complex128;
  return struct_dtype(__PRETTY_FUNCTION__, sizeof(T));
}

/// A kind and a size, such as `f4`. A struct has none.
std::string_view short_name(DType dtype);

/// Has `to_string` give a struct's name from now on.
void name_struct(DType dtype, const std::type_info& type);

}  // namespace detail

/// `bool`, an integer of `<cstdint>`, or a floating-point number of up to 64 bits.
template <class T>
concept Number = (detail::number_of<std::remove_const_t<T>>() < dtype_count);

/// A type that an array can hold: a real or complex number, or a trivially copyable struct.
template <class T>
concept Element = Number<T> || (std::is_class_v<T> && std::is_trivially_copyable_v<T> &&
                                std::is_default_constructible_v<std::remove_const_t<T>> &&
                                sizeof(T) <= max_element_bytes && alignof(T) <= 256);

/// The DType of a C++ type.
template <Element T>
inline constexpr DType dtype_of = detail::find_dtype<std::remove_const_t<T>>();

/// The same, for a type that an error may have to name.
template <Element T>
DType named_dtype() {
  if constexpr (is_struct(dtype_of<T>)) {
    [[maybe_unused]] static const bool named = (detail::name_struct(dtype_of<T>, typeid(T)), true);
  }
  return dtype_of<T>;
}

/// The type of a table's records, which pass for any struct of their size.
constexpr DType record_dtype(std::int64_t bytes) { return detail::struct_dtype("record", bytes); }

/// The type that arithmetic on `T` gives: `float` if it holds every `T` exactly, else `double`.
template <class T>
using RealFor = std::conditional_t<sizeof(T) <= 2 || std::is_same_v<T, float>, float, double>;

/// The type in which the built-in steps give sums of `T`. Those of integers have 64 bits.
template <class T>
using SumOf =
    std::conditional_t<!std::is_integral_v<T>, RealFor<T>,
                       std::conditional_t<std::is_unsigned_v<T> && !std::is_same_v<T, bool>,
                                          std::uint64_t, std::int64_t>>;

/// Is `RealFor` for a DType.
constexpr DType real_for(DType dtype) {
  return dispatch(dtype, [](auto value) { return dtype_of<RealFor<decltype(value)>>; });
}

/// The bytes that an element takes.
constexpr std::int64_t size_of(DType dtype) {
  if (is_struct(dtype)) return static_cast<std::uint32_t>(dtype) % detail::struct_sizes;
  if (is_complex(dtype)) return dtype == DType::complex64 ? 8 : 16;
  return dispatch(dtype, [](auto value) { return std::int64_t{sizeof value}; });
}

/// The bytes that an array takes.
/// @throws UsageError for a negative extent, or past 64 PiB, which keeps sums of sizes in range.
std::int64_t size_of(const Shape& shape, DType dtype);

/// The type in which files hold such elements. A struct of 1, 2, 4 or 8 bytes is stored as the
/// unsigned integer of that width, and any other type as itself.
constexpr DType stored_type(DType dtype) {
  for (const DType word : {DType::uint8, DType::uint16, DType::uint32, DType::uint64}) {
    if (is_struct(dtype) && size_of(dtype) == size_of(word)) return word;
  }
  return dtype;
}

/// NumPy's name for the type, or a struct's own.
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

/// Reads NumPy's names of real numbers, long (`float32`) or short (`f4`), in any case.
/// @throws UsageError
DType parse_dtype(std::string_view name);

}  // namespace headrace
