#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include <headrace/cast.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/resample.hpp>

#include "axes.hpp"
#include "copy_bits.hpp"
#include "filters/windows.hpp"
#include "resampled_metadata.hpp"
#include "sampling.hpp"

namespace headrace {
namespace {

using namespace kernels;
using Mode = Boundary::Mode;

/// SciPy repeats the edge so often before it fits a cubic spline in the mode `nearest`.
constexpr std::int64_t nearest_margin = 12;

AxisMaps identity_for(const Shape& shape, const Boundary& boundary) {
  AxisMaps maps(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    maps[axis].row[axis] = 1;
    maps[axis].length = shape[axis];
    maps[axis].mode = boundary.along(axis);
  }
  return maps;
}

void set_matrix(AxisMaps& maps, std::span<const double> numbers) {
  const std::size_t rank = maps.size();
  if (numbers.size() == rank) {
    for (std::size_t axis = 0; axis < rank; ++axis) maps[axis].row[axis] = numbers[axis];
    return;
  }
  const bool is_homogeneous = numbers.size() == (rank + 1) * (rank + 1) && numbers.back() == 1 &&
                              std::cmp_equal(std::ranges::count(numbers.last(rank + 1), 0.0), rank);
  if (is_homogeneous) numbers = numbers.first(rank * (rank + 1));
  const std::size_t columns = numbers.size() / rank;
  if (numbers.size() != rank * rank && numbers.size() != rank * (rank + 1)) {
    throw UsageError(fmt::format(
        "affine: the matrix has {0} numbers, but for {1} axes it has {2}, or {1} of a diagonal; a "
        "further column is an offset, and a further row is 0,...,0,1",
        numbers.size(), rank, rank * rank));
  }
  for (std::size_t axis = 0; axis < rank; ++axis) {
    std::copy_n(&numbers[axis * columns], rank, maps[axis].row);
    if (columns > rank) maps[axis].offset += numbers[axis * columns + rank];
  }
}

void require_exact_positions(const AxisMaps& maps, const Shape& shape) {
  for (const AxisMap& map : maps) {
    double reach = std::abs(map.offset);
    for (int axis = 0; axis < shape.rank(); ++axis)
      reach += std::abs(map.row[axis]) * static_cast<double>(shape[axis] + 1);
    if (!(reach < 0x1p52)) throw UsageError("affine: the positions must be finite, and below 2^52");
  }
}

AnyArray padded_with_edges(const AnyArray& array, int axis) {
  const auto input_box = [axis](Box box, int /*input*/) {
    box.origin[axis] -= nearest_margin;
    return box;
  };
  return map_blocks(
      {array}, array.dtype(),
      {.name = "pad along axis " + std::to_string(axis),
       .runs_on = RunsOn::any,
       .boundary = Boundary::nearest,
       .shape = spliced(array.shape(), axis, axis + 1, {array.shape()[axis] + 2 * nearest_margin}),
       .input_box = input_box,
       .fingerprint = toolkit::by_signature()},
      copy_bits);
}

AnyArray interpolate(const std::string& name, AnyArray array, AxisMaps maps, const Shape& shape,
                     int order, long double constant) {
  for (int axis = 0; axis < array.rank(); ++axis) {
    AxisMap& map = maps[axis];
    if (map.is_whole()) continue;
    map.taps = order + 1;
    if (order < 3) continue;
    if (map.mode == Mode::nearest) {
      array = padded_with_edges(array, axis);
      map.offset += nearest_margin;
      map.length = array.shape()[axis];
    }
    array = spline_coefficients(array, axis,
                                map.mode == Mode::nearest ? Mode::reflect : mode_of_taps(map.mode));
  }
  return sampled(name, array, maps, shape, constant);
}

AnyArray prepared(const std::string& name, const AnyArray& array, int order) {
  toolkit::require_numbers(name, array);
  if (order != 0 && order != 1 && order != 3)
    throw UsageError(fmt::format("{}: the order is 0, 1 or 3, and not {}", name, order));
  if (array.rank() == 0 || array.shape().product() == 0)
    throw UsageError(
        fmt::format("{}: an array of {} has nothing to resample", name, to_string(array.shape())));
  return order == 0 ? array : cast(array, real_for(array.dtype()));
}

AnyArray labelled(const AnyArray& result, const AnyArray& input, const AxisMaps& maps, int order) {
  return result.with_metadata(
      resampled_metadata(input.metadata(), maps, result.shape())
          .compute(order == 0 ? Meaning::converted : Meaning::same_quantity));
}

}  // namespace

AnyArray affine(const AnyArray& array, const std::vector<double>& matrix,
                const AffineOptions& options) {
  const AnyArray input = prepared("affine", array, options.order);
  require_constant_fits("affine", options.boundary, input.dtype());
  const Shape shape = options.shape.value_or(array.shape());
  if (shape.rank() != array.rank()) {
    throw UsageError(fmt::format("affine: the shape {} needs an extent for each of {} axes",
                                 to_string(shape), array.rank()));
  }
  AxisMaps maps = identity_for(array.shape(), options.boundary);
  for (int axis = 0; const double offset : options.offset.expand(array, "affine: the offset", 0))
    maps[axis++].offset = offset;
  set_matrix(maps, matrix);
  require_exact_positions(maps, shape);
  return labelled(interpolate("affine", input, maps, shape, options.order, options.boundary.value),
                  array, maps, options.order);
}

AnyArray zoom(const AnyArray& array, const PerAxis<double>& factor, const ZoomOptions& options) {
  AnyArray result = prepared("zoom", array, options.order);
  const std::vector<double> factors = factor.expand(array, "zoom: the factor", 1);
  std::vector<int> axes = checked_axes("zoom", std::nullopt, array.rank());
  // The axes that shrink come first, so that the later steps have fewer elements.
  std::ranges::sort(axes, {},
                    [&](int axis) { return std::pair(std::fmax(factors[axis], 0), -axis); });

  AxisMaps all = identity_for(array.shape(), options.boundary);
  for (const int axis : axes) {
    const auto before = static_cast<double>(array.shape()[axis]);
    const double after = std::rint(before * factors[axis]);
    if (!(after >= 1 && after < 0x1p52)) {
      throw UsageError(fmt::format("zoom: a factor of {} does not suit axis {} of {}",
                                   factors[axis], axis, to_string(array.shape())));
    }
    if (after == before) continue;
    // The last position may round to beyond the edge, where it must not become the constant.
    all[axis].mode = mode_of_taps(all[axis].mode);
    all[axis].row[axis] = after > 1 ? (before - 1) / (after - 1) : 1;
    AxisMaps maps = identity_for(result.shape(), Boundary::mirror);
    maps[axis] = all[axis];
    result = interpolate("zoom along axis " + std::to_string(axis), result, maps,
                         spliced(result.shape(), axis, axis + 1, {std::llrint(after)}),
                         options.order, 0);
  }
  return labelled(result, array, all, options.order);
}

}  // namespace headrace
