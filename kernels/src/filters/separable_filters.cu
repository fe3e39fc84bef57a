#include <cmath>

#include <headrace/cast.hpp>
#include <headrace/convolve.hpp>
#include <headrace/filters.hpp>
#include <headrace/metadata.hpp>
#include <headrace/toolkit/lines.hpp>

#include "constant.hpp"
#include "median/median_filter.hpp"
#include "selecting.hpp"
#include "skipping_nan.hpp"
#include "window_means.hpp"

namespace headrace {
namespace {

using toolkit::Lines;
using namespace kernels;

/// Summed in float64, so that a long window of equal values gives that value.
template <class Real>
struct Mean {
  [[nodiscard]] HEADRACE_HD double start(std::int64_t /*window*/) const { return 0; }
  [[nodiscard]] HEADRACE_HD double add(double sum, std::int64_t element) const {
    return sum + in[element];
  }
  HEADRACE_HD void finish(std::int64_t window, double sum) const {
    out[window] = static_cast<Real>(sum / taps);
  }

  const Real* in;
  Real* out;
  double taps;
};

template <class Real>
void average(Chunk& chunk, const Lines& lines, const ConstBlock& in, const Block& out) {
  const Real* from = in.view<Real>().data();
  Real* to = out.view<Real>().data();
  if (!chunk.on_gpu() && lines.length * lines.inner >= toolkit::short_row &&
      lines.taps <= most_taps_in_tiles)
    return window_means_on_cpu(chunk, lines, from, to);
  walk_windows(chunk, lines, Mean<Real>{from, to, static_cast<double>(lines.taps)});
}

using LineKernel = std::function<void(Chunk&, const Lines&, const ConstBlock&, const Block&)>;

AnyArray along_each_axis(const std::string& name, AnyArray array, const CheckedWindow& window,
                         Boundary boundary, const LineKernel& kernel) {
  const Metadata metadata = array.metadata().compute(Meaning::same_quantity);
  for (int axis = 0; axis < array.rank(); ++axis) {
    const std::int64_t taps = window.under.window[axis];
    if (taps == 1) continue;
    UnderWindows line{Shape::filled(array.rank(), 1), Index::filled(array.rank(), 0)};
    line.window[axis] = taps;
    line.before[axis] = window.under.before[axis];
    array = map_blocks({array}, array.dtype(),
                       {.name = name + " along axis " + std::to_string(axis),
                        .runs_on = compiled_for,
                        .boundary = boundary,
                        .input_box = line,
                        .signature = signature_of(line.window) + window.signature()},
                       [=](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
                         kernel(chunk, Lines(in[0].box, out.box, axis, 1, taps), in[0], out);
                       });
  }
  return array.with_metadata(metadata);
}

AnyArray extreme_filter(const std::string& name, const AnyArray& array, const FilterWindow& window,
                        const Boundary& boundary, Order order, bool skip_nan) {
  toolkit::require_numbers(name, array);
  const bool is_lowest = order == Order::descending;
  require_constant_fits(name, boundary, array.dtype(),
                        is_lowest ? Interval{0, HUGE_VALL} : Interval{-HUGE_VALL, 0});
  const CheckedWindow checked(name, window, array);
  if (!checked.taps.empty())
    return select_rank(name, array, checked, is_lowest ? 0 : checked.count() - 1, skip_nan,
                       boundary);
  return along_each_axis(
      skip_nan ? name + " without NaN" : name, array, checked, boundary,
      [=](Chunk& chunk, const Lines& lines, const ConstBlock& in, const Block& out) {
        select_highest(chunk, lines, in, out, order, skip_nan ? Nan::first : Nan::last);
      });
}

AnyArray equal_weights(const CheckedWindow& window) {
  HostArray weights(window.under.window, DType::float64);
  for (const std::int64_t tap : window.taps) weights.set(tap, 1.0L / window.count());
  return array_of("the footprint", std::move(weights));
}

}  // namespace

AnyArray minimum_filter(const AnyArray& array, const FilterWindow& window, Boundary boundary,
                        bool skip_nan) {
  return extreme_filter("minimum", array, window, boundary, Order::descending, skip_nan);
}

AnyArray maximum_filter(const AnyArray& array, const FilterWindow& window, Boundary boundary,
                        bool skip_nan) {
  return extreme_filter("maximum", array, window, boundary, Order::ascending, skip_nan);
}

AnyArray uniform_filter(const AnyArray& array, const FilterWindow& window, Boundary boundary,
                        bool skip_nan) {
  toolkit::require_numbers("uniform", array);
  const CheckedWindow checked("uniform", window, array);
  if (!checked.taps.empty()) {
    return correlate(array, equal_weights(checked), {boundary, window.origin, skip_nan})
        .with_metadata(array.metadata().compute(Meaning::same_quantity));
  }
  const DType real = real_for(array.dtype());
  const auto filter = [&](const AnyArray& input, const Boundary& own) {
    return along_each_axis("uniform", cast(input, real), checked, own,
                           real == DType::float32 ? average<float> : average<double>);
  };
  return skip_nan ? average_skipping_nan(array, boundary, filter) : filter(array, boundary);
}

}  // namespace headrace
