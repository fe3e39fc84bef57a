#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <ostream>

#include <cxxabi.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/dtype.hpp>
#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace {
namespace {

using Names = std::array<std::string_view, dtype_count>;

constexpr Names long_names{"bool",  "int8",   "uint8",   "int16",    "uint16",  "int32",  "uint32",
                           "int64", "uint64", "float16", "bfloat16", "float32", "float64"};
constexpr Names short_names{"b1", "i1", "u1", "i2",   "u2", "i4", "u4",
                            "i8", "u8", "f2", "bf16", "f4", "f8"};

struct StructNames {
  std::mutex mutex;
  std::map<DType, const std::type_info*> types;
};

StructNames& struct_names() {
  static StructNames names;
  return names;
}

std::string name_of_struct(DType dtype) {
  auto& [mutex, types] = struct_names();
  const std::scoped_lock lock(mutex);
  if (!types.contains(dtype)) return fmt::format("a struct of {} bytes", size_of(dtype));
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(types[dtype]->name(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : types[dtype]->name();
}

}  // namespace

std::int64_t size_of(const Shape& shape, DType dtype) {
  constexpr std::int64_t limit = std::int64_t{1} << 56;
  std::int64_t bytes = size_of(dtype);
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      throw UsageError(fmt::format("the shape {} has a negative extent", to_string(shape)));
    }
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes) || bytes > limit) {
      throw UsageError(fmt::format("an array of {} {} is past the limit of 64 PiB",
                                   to_string(shape), to_string(dtype)));
    }
  }
  return shape.product() == 0 ? 0 : bytes;
}

void detail::name_struct(DType dtype, const std::type_info& type) {
  auto& [mutex, types] = struct_names();
  const std::scoped_lock lock(mutex);
  types[dtype] = &type;
}

void detail::throw_not_a_number(DType dtype) {
  throw UsageError(fmt::format(
      "expected real numbers, but the array holds {}; map it to those first", to_string(dtype)));
}

std::string to_string(DType dtype) {
  if (is_struct(dtype)) return name_of_struct(dtype);
  if (is_complex(dtype)) return fmt::format("complex{}", 8 * size_of(dtype));
  return std::string(long_names.at(static_cast<std::size_t>(dtype)));
}

std::string_view detail::short_name(DType dtype) {
  if (is_complex(dtype)) return dtype == DType::complex64 ? "c8" : "c16";
  return short_names.at(static_cast<std::size_t>(dtype));
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

DType parse_dtype(std::string_view name) {
  const std::string wanted = toolkit::lower_case(toolkit::trim(name));
  for (std::size_t i = 0; i < long_names.size(); ++i) {
    if (wanted == long_names[i] || wanted == short_names[i]) return static_cast<DType>(i);
  }
  throw UsageError(
      fmt::format("'{}' is not a type; choose from {}", name, fmt::join(long_names, ", ")));
}

}  // namespace headrace
