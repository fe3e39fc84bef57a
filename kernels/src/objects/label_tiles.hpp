#pragma once

#include <cstdint>
#include <vector>

#include <headrace/box.hpp>

namespace headrace::kernels {

/// How an array is cut into tiles that are labelled one by one. A tile also covers the first layer
/// of the next one along each axis, so that any two neighbours lie in some tile together, and
/// tiles that share a face see the same elements there.
///
/// What a tile tells of itself is a row of slots. First comes one for each of its segments, which
/// are its runs that are contiguous in the whole array. Then come the elements of its low and its
/// high face, for each axis that is cut.
class LabelTiles {
 public:
  /// A tile has about `most_elements` or fewer. It keeps the grain whole if it can.
  LabelTiles(const Shape& shape, const Shape& grain, std::int64_t most_elements);

  [[nodiscard]] const Shape& counts() const { return counts_; }

  /// The part of a tile that no other one numbers.
  [[nodiscard]] const Shape& owned_shape() const { return owned_; }
  [[nodiscard]] const Shape& largest() const { return largest_; }
  [[nodiscard]] const std::vector<int>& cut_axes() const { return cut_axes_; }

  /// These take a box of tiles, and return one of elements.
  [[nodiscard]] Box owned_by(Box tiles) const;
  [[nodiscard]] Box covered_by(const Box& tiles) const;

  /// Returns the tiles that own a box of elements.
  [[nodiscard]] Box owners_of(Box box) const;

  /// Returns the box of the one tile that has this number within a box of tiles.
  static Box tile_in(const Box& tiles, std::int64_t number);

  /// A segment spans this axis and those after it.
  [[nodiscard]] int segment_axis() const { return cut_axes_.empty() ? 0 : cut_axes_.back(); }
  [[nodiscard]] std::int64_t segments_in(const Shape& tile) const;

  /// Face 2i is the low one across the i-th axis that is cut, and 2i + 1 the high one.
  [[nodiscard]] int faces() const { return 2 * static_cast<int>(cut_axes_.size()); }
  [[nodiscard]] std::int64_t first_slot_of(int face) const { return first_slots_[face]; }
  [[nodiscard]] std::int64_t slots() const { return first_slots_.back(); }

 private:
  Shape shape_;
  Shape owned_;
  Shape largest_;
  Shape counts_;
  std::vector<int> cut_axes_;
  std::vector<std::int64_t> first_slots_;
};

/// What a slot of a face holds. It is 0 unless the element is the first of its component's on that
/// face, as far as its neighbours there can tell. The slot of a segment holds one more than the
/// number of components that begin in it or before it.
struct FaceMark {
  HEADRACE_HD static std::uint32_t of(std::uint32_t component, bool is_foreign) {
    return 2 * (component + 1) + (is_foreign ? 1 : 0);
  }

  [[nodiscard]] std::int64_t component() const { return bits / 2 - 1; }

  /// Whether the component's first element in this tile belongs to another.
  [[nodiscard]] bool is_foreign() const { return bits % 2 == 1; }

  std::int64_t bits;
};

}  // namespace headrace::kernels
