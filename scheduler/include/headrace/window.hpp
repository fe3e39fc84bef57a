#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include <headrace/index.hpp>
#include <headrace/per_axis.hpp>

namespace headrace {
/// How many neighbours a stencil reads on each side of an element. Out of core, a solver whose
/// substeps each look one way takes twice as many steps on a chunk if it says so.
struct Reach {
  Halo before;  ///< Towards lower indices.
  Halo after;
};

/// Where and when a stencil is applied. Its function may take one before its windows.
template <int Rank>
struct Point {
  /// The element's index along an axis of the whole array.
  HEADRACE_HD std::int64_t operator[](int axis) const { return indices[axis]; }

  /// Says whether the element has these indices.
  template <std::integral... Position>
    requires(sizeof...(Position) == Rank)
  [[nodiscard]] HEADRACE_HD bool is(Position... position) const {
    int axis = 0;
    return ((indices[axis++] == position) && ...);
  }

  std::int64_t step;  ///< The number of an iteration's step, counted from 0.
  std::int64_t indices[Rank];
};

namespace detail {

/// A Reach that has been checked, with a value for each axis.
struct Margins {
  Index before;
  Index after;
};

/// The distances that the windows of one stencil may be asked for.
struct WindowLimits {
  std::uint32_t before[max_rank];
  std::uint32_t span[max_rank];  ///< It is `before` and `after` together.
};

}  // namespace detail

/// An element and its neighbours. A read past the halo fails the job with a KernelError.
template <class T, int Rank>
class Window {
 public:
  /// @param step is the last of the strides, apart so that it can be a constant.
  /// @param overreach is set by a read past the halo, which then gives another element.
  HEADRACE_HD Window(const T* centre, const Index& strides, std::int64_t step,
                     const detail::WindowLimits& limits, bool& overreach)
      : centre_(centre),
        strides_(&strides),
        step_(step),
        limits_(&limits),
        overreach_(&overreach) {}

  /// The element at these distances from the centre.
  template <std::integral... Distance>
    requires(sizeof...(Distance) == Rank)
  HEADRACE_HD T operator()(Distance... distance) const {
    int axis = 0;
    std::int64_t offset = 0;
    ((offset += offset_of(axis++, distance)), ...);
    return centre_[offset];
  }

  [[nodiscard]] HEADRACE_HD T centre() const { return *centre_; }

  /// The element at a distance along one axis, for kernels that serve any rank.
  template <class Distance = std::int64_t>
  [[nodiscard]] HEADRACE_HD T along(int axis, Distance distance) const {
    if (axis < 0 || axis >= Rank) [[unlikely]] {
      *overreach_ = true;
      return *centre_;
    }
    return centre_[offset_of(axis, distance)];
  }

 private:
  /// A distance of type `int` is checked in 32 bits, which takes a GPU half the instructions.
  template <class Distance>
  [[nodiscard]] HEADRACE_HD std::int64_t offset_of(int axis, Distance distance) const {
    using Signed = std::conditional_t<std::is_same_v<Distance, int>, int, std::int64_t>;
    using Unsigned = std::make_unsigned_t<Signed>;
    const auto steps = static_cast<Signed>(distance);
    const bool outside = static_cast<Unsigned>(steps) + limits_->before[axis] > limits_->span[axis];
#ifdef __CUDA_ARCH__
    // Set within the branch, the flag would keep each comparison in a predicate register until the
    // stencil returns, and a thread has only seven. A CPU is a quarter slower this way.
    *overreach_ |= outside;
#endif
    if (outside) [[unlikely]] {
#ifndef __CUDA_ARCH__
      *overreach_ = true;
#endif
      return 0;
    }
    return std::int64_t{steps} * (axis == Rank - 1 ? step_ : (*strides_)[axis]);
  }

  const T* centre_;
  const Index* strides_;
  std::int64_t step_;
  const detail::WindowLimits* limits_;
  bool* overreach_;
};

}  // namespace headrace
