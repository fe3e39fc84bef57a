#pragma once

#include <algorithm>
#include <cstdint>

#include "median_windows.hpp"

namespace headrace::kernels {

/// The GPU's way for windows of a few dozen taps up to about a thousand. A warp takes a tile of 32
/// neighbouring outputs, whose windows overlap in one apron. It turns the apron's keys into bit
/// planes by voting, once for all 32 windows. Each lane then finds its median from the highest bit
/// down, and counts 32 taps with each `popc`.
///
/// This class is the geometry. Element `32 * word + lane` of the apron is loaded by that lane, and
/// is bit `lane` of that word of every plane.
class BitPlaneTiles {
 public:
  static constexpr int lanes = 32;
  /// A lane has three registers for each word.
  static constexpr int max_words = 64;

  /// What a lane needs to know of one word, which is the same for all tiles.
  struct Word {
    std::int64_t offset;  ///< Where the element that it loads lies, from the tile's corner.
    unsigned taps;        ///< It has a bit for each of the word's elements that its window holds.
  };

  /// Where a lane's tile begins in the input, and where its result goes.
  struct Place {
    std::int64_t in;
    std::int64_t out;
    bool inside;  ///< It is false for a lane past the end of an axis.
  };

  /// @param strides are those of the input, which holds the windows of all of `shape`.
  BitPlaneTiles(const Shape& shape, const Index& strides, const Shape& window)
      : shape_(shape),
        in_strides_(strides),
        out_strides_(row_major_strides(shape)),
        window_(window),
        tile_(best_tile()),
        apron_(apron_of(tile_)),
        counts_(shape) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      counts_[axis] = ceil_div(shape[axis], tile_[axis]);
      last_offset_ += (shape[axis] + window[axis] - 2) * strides[axis];
    }
  }

  [[nodiscard]] std::int64_t words() const { return ceil_div(apron_.product(), lanes); }
  [[nodiscard]] HEADRACE_HD std::int64_t tiles() const { return counts_.product(); }

  [[nodiscard]] HEADRACE_HD Word word_of(int word, int lane) const {
    Word found{0, 0};
    for (int bit = 0; bit < lanes; ++bit) {
      std::int64_t element = word * lanes + bit;
      std::int64_t output = lane;
      std::int64_t offset = 0;
      bool is_tap = element < apron_.product();
      for (int axis = shape_.rank() - 1; axis >= 0; --axis) {
        const std::int64_t tap = element % apron_[axis] - output % tile_[axis];
        is_tap = is_tap && tap >= 0 && tap < window_[axis];
        offset += element % apron_[axis] * in_strides_[axis];
        element /= apron_[axis];
        output /= tile_[axis];
      }
      found.taps |= (is_tap ? 1U : 0U) << bit;
      if (bit == lane) found.offset = offset;
    }
    return found;
  }

  [[nodiscard]] HEADRACE_HD Place place_of(unsigned tile, unsigned lane) const {
    Place place{0, 0, true};
    HEADRACE_UNROLL
    for (int axis = max_rank - 1; axis >= 0; --axis) {
      if (axis >= shape_.rank()) continue;
      const auto count = static_cast<unsigned>(counts_[axis]);
      const auto width = static_cast<unsigned>(tile_[axis]);
      const std::int64_t first = std::int64_t{tile % count} * width;
      const std::int64_t own = first + lane % width;
      place.in += first * in_strides_[axis];
      place.out += own * out_strides_[axis];
      place.inside = place.inside && own < shape_[axis];
      tile /= count;
      lane /= width;
    }
    place.inside = place.inside && lane == 0;
    return place;
  }

  /// The apron of a tile at the end of an axis reaches past the input, where no window needs it.
  [[nodiscard]] HEADRACE_HD std::int64_t element_for(const Place& place, const Word& word) const {
    const std::int64_t offset = place.in + word.offset;
    return offset < last_offset_ ? offset : last_offset_;
  }

 private:
  [[nodiscard]] Shape apron_of(Shape tile) const {
    for (int axis = 0; axis < tile.rank(); ++axis) tile[axis] += window_[axis] - 1;
    return tile;
  }

  /// It is doubled along whichever axis makes the apron grow least.
  [[nodiscard]] Shape best_tile() const {
    Shape tile = Shape::filled(shape_.rank(), 1);
    for (int size = 1; size < lanes; size *= 2) {
      const Shape before = tile;
      for (int axis = shape_.rank() - 1; axis >= 0; --axis) {
        Shape wider = before;
        wider[axis] *= 2;
        if (before[axis] < shape_[axis] &&
            (tile == before || apron_of(wider).product() < apron_of(tile).product())) {
          tile = wider;
        }
      }
    }
    return tile;
  }

  Shape shape_;
  Index in_strides_;
  Index out_strides_;
  Shape window_;
  Shape tile_;
  Shape apron_;
  Shape counts_;
  std::int64_t last_offset_ = 0;
};

inline constexpr std::int64_t bit_plane_table_size =
    std::int64_t{BitPlaneTiles::max_words} * BitPlaneTiles::lanes;

/// Filters on a GPU, with a table of `bit_plane_table_size` words from the chunk's scratch.
/// @return false, having done nothing, if a tile's apron has too many words.
template <class Key>
bool filter_by_bit_planes(Chunk& chunk, const MedianWindows<Key>& windows);

}  // namespace headrace::kernels
