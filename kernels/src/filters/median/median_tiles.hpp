#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "median_windows.hpp"

namespace headrace::kernels {

/// A shape of fewer than 2^15 elements, in which they are found with no division.
class SmallShape {
 public:
  explicit SmallShape(const Shape& shape)
      : size_(static_cast<int>(shape.product())), rank_(shape.rank()) {
    const Index strides = row_major_strides(shape);
    for (int axis = 0; axis < rank_; ++axis) {
      strides_[axis] = strides[axis];
      reciprocals_[axis] = ceil_div(std::int64_t{1} << 31, strides[axis]);
    }
  }

  [[nodiscard]] HEADRACE_HD int size() const { return size_; }

  /// Calls `body(axis, place)` for each axis.
  template <class Body>
  HEADRACE_HD void locate(unsigned number, const Body& body) const {
    HEADRACE_UNROLL
    for (int axis = 0; axis < max_rank; ++axis) {
      if (axis == rank_) break;
      const unsigned doubled = 2 * number;
      const auto place = static_cast<unsigned>(std::uint64_t{reciprocals_[axis]} * doubled >> 32);
      body(axis, place);
      number -= place * strides_[axis];
    }
  }

  [[nodiscard]] HEADRACE_HD unsigned stride(int axis) const { return strides_[axis]; }

 private:
  int size_ = 0;
  int rank_ = 0;
  unsigned strides_[max_rank] = {};
  unsigned reciprocals_[max_rank] = {};
};

/// The GPU's way for small windows. A block turns all that lies under its tile's windows, the
/// apron, into keys in shared memory. Each thread then sorts whole windows in its registers. One of
/// fewer taps than `Wires` is padded with keys that leave its median in the middle.
template <class Key, int Wires>
class MedianTiles {
 public:
  static constexpr int threads = 256;
  static constexpr int max_apron = 4096;

  /// Where a block's tile lies in the input and in the output.
  struct Tile {
    std::int64_t in;
    std::int64_t out;
    unsigned extents[max_rank];  ///< Less than the others' at the end of an axis.
    unsigned apron_extents[max_rank];
  };

  explicit MedianTiles(const MedianWindows<Key>& windows)
      : windows_(windows),
        shape_(best_tile()),
        counts_(shape_),
        outputs_(shape_),
        apron_(apron_of(shape_)),
        out_strides_(row_major_strides(windows.shape)) {
    for (int axis = 0; axis < shape_.rank(); ++axis)
      counts_[axis] = ceil_div(windows.shape[axis], shape_[axis]);
    const SmallShape window(windows.window);
    for (int tap = 0; tap < windows.taps; ++tap)
      window.locate(tap, [&](int axis, unsigned place) {
        tap_bytes_[tap] += place * apron_.stride(axis) * unsigned{sizeof(Key)};
      });
  }

  [[nodiscard]] unsigned blocks() const { return static_cast<unsigned>(counts_.product()); }

  HEADRACE_HD void find(unsigned block, Tile& tile) const {
    tile.in = tile.out = 0;
    for (int axis = shape_.rank() - 1; axis >= 0; --axis) {
      const auto count = static_cast<unsigned>(counts_[axis]);
      const std::int64_t first = block % count * shape_[axis];
      const std::int64_t left = windows_.shape[axis] - first;
      block /= count;
      tile.in += first * windows_.strides[axis];
      tile.out += first * out_strides_[axis];
      tile.extents[axis] = left < shape_[axis] ? left : shape_[axis];
      tile.apron_extents[axis] = tile.extents[axis] + windows_.window[axis] - 1;
    }
  }

  /// @return whether it met a NaN.
  HEADRACE_HD bool load(const Tile& tile, int thread, Key* apron) const {
    bool met = false;
    for (int i = thread; i < apron_.size(); i += threads) {
      std::int64_t from = tile.in;
      bool inside = true;
      apron_.locate(i, [&](int axis, unsigned place) {
        from += place * windows_.strides[axis];
        inside &= place < tile.apron_extents[axis];
      });
      if (!inside) continue;
      const Key key = windows_.keys.key_of(windows_.in[from]);
      apron[i] = key;
      met |= key == Keys<Key>::highest;
    }
    return met && windows_.keys.has_nan();
  }

  HEADRACE_HD void select(const Tile& tile, int thread, const Key* apron, bool has_nan) const {
    HEADRACE_NO_UNROLL
    for (int i = thread; i < outputs_.size(); i += threads) {
      const Key* corner = apron;
      std::int64_t to = tile.out;
      bool inside = true;
      outputs_.locate(i, [&](int axis, unsigned place) {
        corner += place * apron_.stride(axis);
        to += place * out_strides_[axis];
        inside &= place < tile.extents[axis];
      });
      if (!inside) continue;
      windows_.out[to] = windows_.keys.bits_of(median_at(corner, has_nan));
    }
  }

 private:
  [[nodiscard]] Shape apron_of(Shape tile) const {
    for (int axis = 0; axis < tile.rank(); ++axis) tile[axis] += windows_.window[axis] - 1;
    return tile;
  }

  /// A row as wide as a warp, and then doubled along whichever axis loads least for each output.
  [[nodiscard]] Shape best_tile() const {
    const auto cost = [&](const Shape& tile) {
      return static_cast<double>(apron_of(tile).product()) / static_cast<double>(tile.product());
    };
    const int last = windows_.shape.rank() - 1;
    Shape tile = Shape::filled(last + 1, 1);
    tile[last] = std::min<std::int64_t>(windows_.shape[last], 32);
    for (Shape before; tile != before;) {
      before = tile;
      for (int axis = last; axis >= 0; --axis) {
        Shape wider = before;
        wider[axis] = std::min(2 * before[axis], windows_.shape[axis]);
        if (apron_of(wider).product() <= max_apron &&
            (tile == before || (wider != before && cost(wider) < cost(tile))))
          tile = wider;
      }
    }
    return tile;
  }

  HEADRACE_HD Key key_at(const Key* corner, int tap) const {
    return *reinterpret_cast<const Key*>(reinterpret_cast<const std::byte*>(corner) +
                                         tap_bytes_[tap]);
  }

  HEADRACE_HD Key median_at(const Key* corner, bool has_nan) const {
    using Wire = std::conditional_t<sizeof(Key) == 8, std::uint64_t, std::uint32_t>;
    Wire wires[Wires];
    HEADRACE_UNROLL
    for (int i = 0; i < Wires; ++i) wires[i] = key_at(corner, i);
    if (has_nan) {
      Key for_nan = windows_.first_key_for_nan();
      HEADRACE_UNROLL
      for (int i = 0; i < Wires; ++i) {
        if (wires[i] != Keys<Key>::highest) continue;
        wires[i] = for_nan;
        for_nan = static_cast<Key>(~for_nan);
      }
    }
    if (const int taps = windows_.taps; taps < Wires) {
      HEADRACE_UNROLL
      for (int i = 0; i < Wires; ++i) {
        if (i >= taps) wires[i] = i < taps + Wires / 2 - taps / 2 ? 0 : ~Wire{0};
      }
    }
    return static_cast<Key>(
        middle_wire<Wires>(wires, std::make_integer_sequence<int, Network<Wires>::size>{}));
  }

  static_assert(32 * Wires <= max_apron, "a row of windows must fit");

  MedianWindows<Key> windows_;
  Shape shape_;
  Shape counts_;
  SmallShape outputs_;
  SmallShape apron_;
  Index out_strides_;
  unsigned tap_bytes_[Wires] = {};
};

}  // namespace headrace::kernels
