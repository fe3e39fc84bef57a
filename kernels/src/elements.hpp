#pragma once

#include <cstdint>

#include <headrace/block.hpp>
#include <headrace/convert.hpp>
#include <headrace/toolkit/processors.hpp>

namespace headrace::kernels {

template <class To>
struct LoadAs {
  template <class Stored>
  HEADRACE_HD To operator()(Stored /*type*/) const {
    return convert<To>(reinterpret_cast<const Stored*>(data)[offset]);
  }

  const std::byte* data;
  std::int64_t offset;
};

template <class To, class OffsetOf>
struct CopyAs {
  template <class Stored>
  HEADRACE_HD void operator()(Stored type) const {
    for (int i = 0; i < count; ++i) to[i] = LoadAs<To>{data, offset_of(i)}(type);
  }

  const std::byte* data;
  OffsetOf offset_of;
  int count;
  To* to;
};

/// Numbers whose type is a run-time value. All threads take the same branch, so a kernel that is
/// bound by its scattered loads needs no instance for each type, and no converted copy.
struct Elements {
  Elements() = default;
  explicit Elements(const ConstBlock& block) : data(block.data), dtype(block.dtype) {}

  template <class To>
  [[nodiscard]] HEADRACE_HD To at(std::int64_t offset) const {
    // The commonest type is spared the jump through a table.
    if (dtype == DType::float32) return LoadAs<To>{data, offset}(float{});
    return dispatch(dtype, LoadAs<To>{data, offset});
  }

  /// Converts the elements at `offset_of(i)`, for each `i` below `count`.
  template <class To, class OffsetOf>
  HEADRACE_HD void copy(const OffsetOf& offset_of, int count, To* to) const {
    dispatch(dtype, CopyAs<To, OffsetOf>{data, offset_of, count, to});
  }

  /// Has the CPU fetch some elements into its cache.
  void prefetch(std::int64_t offset, int count) const {
    const std::int64_t item = size_of(dtype);
    for (std::int64_t byte = 0; byte < count * item; byte += toolkit::cache_line_bytes)
      __builtin_prefetch(data + offset * item + byte, 0, 2);
  }

  const std::byte* data = nullptr;
  DType dtype{};
};

/// Stores to a block of float32 or of float64.
HEADRACE_HD inline void set_real(const Block& block, std::int64_t offset, double value) {
  if (block.dtype == DType::float32) {
    reinterpret_cast<float*>(block.data)[offset] = static_cast<float>(value);
  } else {
    reinterpret_cast<double*>(block.data)[offset] = value;
  }
}

}  // namespace headrace::kernels
