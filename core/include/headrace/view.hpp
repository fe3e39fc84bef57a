#pragma once

#include <concepts>
#include <cstdint>

#include <headrace/box.hpp>

namespace headrace {

inline constexpr int any_rank = -1;

/// A box of an array in a device's memory: dense, row-major, and cheap to pass to a kernel.
template <class T, int Rank = any_rank>
class View {
 public:
  using element_type = T;
  static constexpr int static_rank = Rank;

  HEADRACE_HD View(T* data, const Box& box) : data_(data), box_(box) {}

  /// Where the view lies in its array. With a halo it reaches past the array's edges.
  [[nodiscard]] HEADRACE_HD const Box& box() const { return box_; }
  [[nodiscard]] HEADRACE_HD std::int64_t extent(int axis) const { return box_.shape[axis]; }
  [[nodiscard]] HEADRACE_HD std::int64_t size() const { return box_.size(); }

  [[nodiscard]] HEADRACE_HD T* data() const { return data_; }
  [[nodiscard]] HEADRACE_HD T* begin() const { return data_; }
  [[nodiscard]] HEADRACE_HD T* end() const { return data_ + size(); }
  HEADRACE_HD T& operator[](std::int64_t offset) const { return data_[offset]; }

  /// The element at a position counted from the view's own first element.
  template <std::integral... Position>
    requires(sizeof...(Position) == Rank)
  HEADRACE_HD T& operator()(Position... position) const {
    [[maybe_unused]] int axis = 0;
    std::int64_t offset = 0;
    ((offset = offset * box_.shape[axis++] + position), ...);
    return data_[offset];
  }

  /// The element at a position in the whole array.
  template <std::integral... Position>
    requires(sizeof...(Position) == Rank)
  [[nodiscard]] HEADRACE_HD T& global(Position... position) const {
    [[maybe_unused]] int axis = 0;
    std::int64_t offset = 0;
    ((offset = offset * box_.shape[axis] + position - box_.origin[axis], ++axis), ...);
    return data_[offset];
  }

 private:
  T* data_;
  Box box_;
};

/// A box of an array within a larger block of a device's memory, as a slab has its halo around it.
/// Neighbours along an axis lie `stride(axis)` elements apart, which is 0 if the array is
/// broadcast.
template <class T, int Rank>
class PitchedView {
 public:
  using element_type = T;
  static constexpr int static_rank = Rank;

  /// @param first is the box's first element.
  PitchedView(T* first, const Box& box, const Index& strides)
      : first_(first), box_(box), strides_(strides) {}

  PitchedView(const View<T, Rank>& dense)
      : PitchedView(dense.data(), dense.box(), row_major_strides(dense.box().shape)) {}

  /// Where the view lies in its array. With a halo it reaches past the array's edges.
  [[nodiscard]] HEADRACE_HD const Box& box() const { return box_; }
  [[nodiscard]] HEADRACE_HD std::int64_t extent(int axis) const { return box_.shape[axis]; }
  [[nodiscard]] HEADRACE_HD std::int64_t stride(int axis) const { return strides_[axis]; }

  /// The element at a position counted from the view's own first element.
  template <std::integral... Position>
    requires(sizeof...(Position) == Rank)
  HEADRACE_HD T& operator()(Position... position) const {
    int axis = 0;
    std::int64_t offset = 0;
    ((offset += position * strides_[axis++]), ...);
    return first_[offset];
  }

  /// The element at a position in the whole array.
  template <std::integral... Position>
    requires(sizeof...(Position) == Rank)
  [[nodiscard]] HEADRACE_HD T& global(Position... position) const {
    int axis = 0;
    std::int64_t offset = 0;
    ((offset += (position - box_.origin[axis]) * strides_[axis], ++axis), ...);
    return first_[offset];
  }

 private:
  T* first_;
  Box box_;
  Index strides_;
};

}  // namespace headrace
