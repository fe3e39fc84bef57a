#pragma once

#include <cstdint>

#include <headrace/box.hpp>

namespace headrace::kernels {

/// The windows of a filter over one chunk, whose input holds them all.
struct WindowOffsets {
  WindowOffsets(const Box& input, const Box& output, const Shape& window_shape)
      : shape(output.shape), strides(row_major_strides(input.shape)), window(window_shape) {}

  /// Where the element that has a number among `extents` lies in the input.
  [[nodiscard]] HEADRACE_HD std::int64_t offset_of(std::int64_t number,
                                                   const Shape& extents) const {
    std::int64_t offset = 0;
    HEADRACE_UNROLL
    for (int axis = max_rank - 1; axis > 0; --axis) {
      if (axis >= extents.rank()) continue;
      offset += number % extents[axis] * strides[axis];
      number /= extents[axis];
    }
    return offset + number * strides[0];
  }

  Shape shape;
  Index strides;
  Shape window;
};

/// Works out each tap's offset from its window's corner.
struct SetOffset {
  HEADRACE_HD void operator()(std::int64_t tap) const {
    offsets[tap] = windows.offset_of(numbers ? numbers[tap] : tap, windows.window);
  }

  WindowOffsets windows;
  const std::int64_t* numbers;  ///< They are those of a footprint's taps, or null for a box.
  std::int64_t* offsets;
};

}  // namespace headrace::kernels
