#pragma once

#include <cstdint>
#include <vector>

#include <headrace/passes.hpp>
#include <headrace/project.hpp>

#include "keys.hpp"

namespace headrace::kernels {

/// A statistic on its way: arrays whose elements each stand for a block of the input. Any but the
/// median can be had so.
class Tally {
 public:
  /// The array has an axis at least.
  Tally(const AnyArray& array, Statistic statistic, bool skip_nan = true);

  /// Each element is then a block whose count is its weight, and the result is float64. The weights
  /// broadcast to the array by position.
  Tally(const AnyArray& array, const AnyArray& weights, Statistic statistic);

  [[nodiscard]] const Shape& shape() const { return parts_[0].shape(); }

  /// Says where NaN stands in the order of which an extreme takes the last.
  [[nodiscard]] Nan nan() const { return skips_nan_ ? Nan::first : Nan::last; }

  /// They may be replaced by equal ones.
  [[nodiscard]] std::vector<AnyArray>& parts() { return parts_; }

  /// Joins `factor` neighbours along an axis, which then has `length`.
  void fold(int axis, std::int64_t factor, std::int64_t length);

  /// Adds a pass that leaves one layer of an axis for each run that the devices take.
  /// @return the stores that hold the parts.
  std::vector<std::shared_ptr<const Source>> carry(Passes& passes, int axis);

  /// @param terms how many of the input's elements each block holds.
  [[nodiscard]] AnyArray finish(std::int64_t terms) &&;

 private:
  Statistic statistic_;  ///< A count is a sum, and a variance is a `std` without its root.
  bool is_variance_;
  bool skips_nan_ = true;
  DType input_;
  DType result_;
  bool counts_;  ///< Whether the sums have counts beside them.
  bool folded_ = false;
  long double terms_ = 1;  ///< The most elements of the input that a sum has.
  /// Extremes; or sums, then counts, then squares; or the four parts of a `Spread`.
  std::vector<AnyArray> parts_;
};

DType type_of(Statistic statistic, DType input);

}  // namespace headrace::kernels
