// Each axis is a step that needs its lines whole, and the planner puts passes between the steps
// that a chunk cannot serve together. A line that is long becomes a matrix of short ones, and if
// its length has a large prime factor, first a convolution of a smooth one.

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include <headrace/cast.hpp>
#include <headrace/fft.hpp>
#include <headrace/join.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/passes.hpp>
#include <headrace/transpose.hpp>
#include <headrace/units.hpp>

#include "axes.hpp"
#include "frequencies.hpp"
#include "line_transforms.hpp"
#include "steps.hpp"

namespace headrace {
namespace {

using namespace kernels;

/// Vectors of longer lines would not stay in a core's cache.
constexpr std::int64_t longest_line = 1 << 14;
/// No budget is so small that splitting a shorter line would help.
constexpr std::int64_t short_line = 256;
/// A GPU's cache holds a batch of this size between its three kernels.
constexpr std::int64_t ample_batch_bytes = 8 * MiB;

class Transformer {
 public:
  explicit Transformer(Passes& passes) : passes_(passes), room_(passes.chunk_bytes()) {}

  AnyArray along(const AnyArray& array, int axis, bool inverse, Kept kept) {
    const std::int64_t length = array.shape()[axis];
    const bool is_long = length > longest_line || (length > short_line && !fits(array, axis));
    if (is_long && !is_smooth(length)) return by_convolution(array, axis, inverse, kept);
    if (is_long && array.rank() < max_rank)
      return kept_of(as_a_matrix(array, axis, inverse), axis, kept);
    return transform_whole_lines(array, axis, inverse, kept,
                                 std::min(room_ / 8, ample_batch_bytes));
  }

 private:
  [[nodiscard]] bool fits(const AnyArray& array, int axis) const {
    return 4 * array.shape()[axis] * size_of(complex_type(array.dtype())) <= room_;
  }

  /// Bluestein's algorithm.
  AnyArray by_convolution(const AnyArray& array, int axis, bool inverse, Kept kept) {
    const std::int64_t length = array.shape()[axis];
    const std::int64_t padded = fast_length(2 * length - 1);
    const double sign = inverse ? 1 : -1;
    const AnyArray chirp = factors_of({length, 2 * padded, padded, sign});
    const double scale = inverse ? 1 / static_cast<double>(length) : 1;
    const AnyArray filter =
        along(factors_of({length, padded, padded, -sign, scale}), 0, false, {padded});
    const AnyArray spectrum =
        along(times_factors(array, axis, chirp, {padded}), axis, false, {padded});
    const AnyArray convolved =
        along(times_factors(spectrum, axis, filter, {padded}), axis, true, {kept.length});
    return times_factors(convolved, axis, chirp, kept);
  }

  /// Transforms the columns and then the rows, with twiddle factors between them.
  AnyArray as_a_matrix(const AnyArray& array, int axis, bool inverse) {
    const std::int64_t length = array.shape()[axis];
    auto rows = static_cast<std::int64_t>(std::sqrt(static_cast<double>(length)));
    while (length % rows != 0) --rows;
    const std::int64_t columns = length / rows;

    // Wherever rows and columns change places, a chunk would need the whole line.
    std::shared_ptr<const Source> stored;
    const auto turned = [&, whole = fits(array, axis)](const AnyArray& matrix) {
      if (whole) return matrix;
      if (const auto earlier = std::exchange(stored, store(matrix))) passes_.release(earlier);
      return AnyArray(stored);
    };
    AnyArray matrix =
        turned(reshape(array, spliced(array.shape(), axis, axis + 1, {rows, columns})));
    matrix = along(matrix, axis, inverse, {rows});
    matrix = times_factors(matrix, axis, twiddle_factors(rows, columns, inverse ? 1 : -1), {rows});
    matrix = along(turned(matrix), axis + 1, inverse, {columns});
    std::vector<int> order(matrix.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[axis], order[axis + 1]);
    return reshape(turned(transpose(matrix, order)), array.shape());
  }

  std::shared_ptr<const Source> store(const AnyArray& array) {
    const auto held = passes_.store_on_devices(array);
    return held ? held : passes_.store({array})[0];
  }

  Passes& passes_;
  std::int64_t room_;
};

std::int64_t length_of_real_inverse(std::int64_t frequencies, std::optional<std::int64_t> asked) {
  const std::int64_t length = asked.value_or(2 * frequencies - 2);
  if (length > 0 && length / 2 + 1 == frequencies) return length;
  throw UsageError(
      fmt::format("fft: {} frequencies are those of {} or {} values; say which with --length",
                  frequencies, 2 * frequencies - 2, 2 * frequencies - 1));
}

/// @param shape is that of the result.
AnyArray transformed(Passes& passes, AnyArray array, const std::vector<int>& axes,
                     const Shape& shape, bool real, bool inverse) {
  const int last = axes.back();
  const std::vector<int> complex_axes = in_cheapest_order(
      {axes.begin(), axes.end() - (real ? 1 : 0)}, array.shape(), passes.grain_of(array));
  if (!is_complex(array.dtype())) array = cast(array, real_for(array.dtype()));
  Transformer transformer(passes);
  if (real && !inverse) array = transformer.along(array, last, false, {shape[last]});
  for (const int axis : complex_axes)
    array = transformer.along(array, axis, inverse, {shape[axis]});
  if (!real || !inverse) return array;
  return transformer.along(whole_spectrum(array, last, shape[last]), last, true,
                           {shape[last], true});
}

}  // namespace

AnyArray fft(const AnyArray& array, const FftOptions& options) {
  const bool real = options.real;
  const bool inverse = options.inverse;
  if (!is_complex(array.dtype()) || (real && !inverse))
    toolkit::require_numbers(real ? "fft --real" : "fft", array);
  const std::vector<int> axes = checked_axes("fft", options.axes, array.rank());
  if (axes.empty() || std::ranges::any_of(axes, [&](int axis) { return array.shape()[axis] == 0; }))
    throw UsageError(
        fmt::format("fft: an array of {} has nothing to transform", to_string(array.shape())));
  if (options.length && !(real && inverse))
    throw UsageError("fft: --length is for --real --inverse");

  const int last = axes.back();
  Shape shape = array.shape();
  if (real)
    shape[last] =
        inverse ? length_of_real_inverse(shape[last], options.length) : shape[last] / 2 + 1;
  const DType dtype = real && inverse ? part_type(array.dtype()) : complex_type(array.dtype());
  const auto build = [=](Passes& passes, const std::vector<AnyArray>& inputs) {
    if (shape.product() > 0) return transformed(passes, inputs[0], axes, shape, real, inverse);
    return map_blocks({}, dtype, {.runs_on = RunsOn::any, .shape = shape}, [](auto&&...) {});
  };
  return in_passes({array}, {"fft", shape, dtype, RunsOn::any, signature_of(axes, real, inverse)},
                   build)
      .with_metadata(transformed_metadata(array.metadata(), axes, shape, inverse, real));
}

}  // namespace headrace
