#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <headrace/box.hpp>
#include <headrace/dtype.hpp>
#include <headrace/view.hpp>

namespace headrace {
namespace detail {
/// The integers or the records in which files hold a struct pass for that struct.

void require_view(DType dtype, int rank, DType wanted_dtype, int wanted_rank);

}  // namespace detail

/// A View whose type and rank are run-time values. It does not own its memory.
template <class Byte>
struct BasicBlock {
  Byte* data = nullptr;
  DType dtype = DType::uint8;
  Box box{};

  [[nodiscard]] std::int64_t bytes() const { return box.size() * size_of(dtype); }

  [[nodiscard]] Byte* address_of(const Index& position) const {
    return data + box.offset_of(position) * size_of(dtype);
  }

  /// @throws UsageError if the block has another type or rank.
  template <Element T, int Rank = any_rank>
  [[nodiscard]] auto view() const {
    using Target = std::conditional_t<std::is_const_v<Byte>, const T, T>;
    detail::require_view(dtype, box.rank(), named_dtype<T>(), Rank);
    return View<Target, Rank>(reinterpret_cast<Target*>(data), box);
  }

  template <std::same_as<const std::byte> Const>
  operator BasicBlock<Const>() const {
    return {data, dtype, box};
  }
};

using Block = BasicBlock<std::byte>;
using ConstBlock = BasicBlock<const std::byte>;

/// Copies `part`, which both blocks contain, between two blocks of one type in host memory.
void copy_box(const Block& to, const ConstBlock& from, const Box& part);

}  // namespace headrace
