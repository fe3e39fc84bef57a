#pragma once

// Dataspaces, and the elements that are selected in them. The Lock is held for all calls.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <headrace/box.hpp>

#include "library.hpp"
#include "region.hpp"

namespace headrace::hdf5 {

/// Makes a dataspace in which everything is selected.
Handle space_of(const Shape& shape);

void select(hid_t space, const io::Region& region);

/// Gives a dataspace other extents, and keeps its hyperslab.
void resize(hid_t space, const Shape& shape);

std::int64_t selected_count(hid_t space);

/// Pairs the elements that are selected in `from` and in `to`, in their order.
/// @return a dataspace like `to`, with those selected whose partners are selected in `within` too.
Handle projected(hid_t from, hid_t to, hid_t within);

/// Blocks of one shape at even distances. The last along an axis may be cut short.
struct Lattice {
  static Lattice of(const Box& box) { return {box.origin, box.shape, box.shape, box.shape}; }

  [[nodiscard]] bool has_gaps(int axis) const {
    return count[axis] > block[axis] && stride[axis] > block[axis];
  }

  /// Returns where its element of some number lies along an axis.
  [[nodiscard]] std::int64_t place_of(int axis, std::int64_t number) const {
    return start[axis] + number / block[axis] * stride[axis] + number % block[axis];
  }

  /// Returns the number of its element at some place along an axis, if it has one there.
  [[nodiscard]] std::optional<std::int64_t> number_at(int axis, std::int64_t place) const;

  Index start;
  Index stride;
  Shape block;
  Shape count;  ///< It counts elements, and not blocks.
};

/// Some elements of an array, at least one. Most are a box, and then take no memory in libhdf5.
struct Elements {
  /// Takes what is selected in a dataspace, which must be limited.
  static Elements in(Handle space);
  static Elements of(const Box& box) { return {box, box.size(), nullptr}; }

  [[nodiscard]] bool is_box() const { return !hyperslab; }

  /// Returns nothing if they follow no such pattern.
  [[nodiscard]] std::optional<Lattice> lattice() const {
    if (is_box()) return Lattice::of(bounds);
    return pattern ? std::optional(*pattern) : std::nullopt;
  }

  /// Makes a dataspace in which they are selected.
  [[nodiscard]] Handle select_in(const Shape& shape) const;

  Box bounds;
  std::int64_t count;
  std::shared_ptr<const Handle> hyperslab;
  std::shared_ptr<const Lattice> pattern{};
};

/// A selection that repeats without end along one axis. A slice is its part at one position there.
class UnlimitedHyperslab {
 public:
  /// Returns nothing if the dataspace's selection is limited.
  static std::optional<UnlimitedHyperslab> in(hid_t space);

  [[nodiscard]] int axis() const { return axis_; }
  [[nodiscard]] int rank() const { return static_cast<int>(start_.size()); }
  [[nodiscard]] std::int64_t slices_in_block() const { return along(block_); }

  [[nodiscard]] std::int64_t slices_within(std::int64_t extent) const;

  /// The least extent that holds so many slices.
  [[nodiscard]] std::int64_t extent_for(std::int64_t slices) const;

  /// Returns the slices from the start of a block up to, but not including, the slice `end`.
  [[nodiscard]] Elements slices(std::int64_t first_block, std::int64_t end) const;

 private:
  using Numbers = std::vector<hsize_t>;

  explicit UnlimitedHyperslab(int rank) : start_(rank), stride_(rank), count_(rank), block_(rank) {}

  [[nodiscard]] std::int64_t along(const Numbers& numbers) const {
    return static_cast<std::int64_t>(numbers[axis_]);
  }

  int axis_ = 0;
  Numbers start_;
  Numbers stride_;
  Numbers count_;
  Numbers block_;
};

}  // namespace headrace::hdf5
