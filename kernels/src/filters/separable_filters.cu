#include <headrace/cast.hpp>
#include <headrace/filters.hpp>
#include <headrace/metadata.hpp>
#include <headrace/toolkit/lines.hpp>

#include "keys.hpp"
#include "skipping_nan.hpp"
#include "window_size.hpp"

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
  walk_windows(
      chunk, lines,
      Mean<Real>{in.view<Real>().data(), out.view<Real>().data(), static_cast<double>(lines.taps)});
}

using LineKernel = std::function<void(Chunk&, const Lines&, const ConstBlock&, const Block&)>;

/// The highest key wins, so a NaN that comes first is selected only where there is nothing else.
LineKernel selecting(Order order, bool skip_nan) {
  return [=](Chunk& chunk, const Lines& lines, const ConstBlock& in, const Block& out) {
    dispatch_width(out.dtype, [&]<class Key>(Key) {
      walk_windows(chunk, lines,
                   HighestKey<Key>{Keys<Key>(out.dtype, skip_nan ? Nan::first : Nan::last, order),
                                   bits_in<Key>(in), bits_in<Key>(out)});
    });
  };
}

AnyArray along_each_axis(const std::string& name, AnyArray array, const WindowSize& size,
                         Boundary boundary, const LineKernel& kernel) {
  const Shape window = checked_window(name, size, array);
  const Metadata metadata = array.metadata().compute(Meaning::same_quantity);
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (window[axis] == 1) continue;
    Shape line = Shape::filled(window.rank(), 1);
    line[axis] = window[axis];
    array = map_blocks({array}, array.dtype(),
                       {.name = name + " along axis " + std::to_string(axis),
                        .runs_on = compiled_for,
                        .boundary = boundary,
                        .input_box = UnderWindows{line},
                        .signature = signature_of(line)},
                       [kernel, axis, taps = window[axis]](
                           Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
                         kernel(chunk, Lines(in[0].box, out.box, axis, 1, taps), in[0], out);
                       });
  }
  return array.with_metadata(metadata);
}

}  // namespace

AnyArray minimum_filter(const AnyArray& array, const WindowSize& size, Boundary boundary,
                        bool skip_nan) {
  toolkit::require_numbers("minimum", array);
  require_constant_fits("minimum", boundary, array.dtype(), {0, HUGE_VALL});
  return along_each_axis(skip_nan ? "minimum without NaN" : "minimum", array, size, boundary,
                         selecting(Order::descending, skip_nan));
}

AnyArray maximum_filter(const AnyArray& array, const WindowSize& size, Boundary boundary,
                        bool skip_nan) {
  toolkit::require_numbers("maximum", array);
  require_constant_fits("maximum", boundary, array.dtype(), {-HUGE_VALL, 0});
  return along_each_axis(skip_nan ? "maximum without NaN" : "maximum", array, size, boundary,
                         selecting(Order::ascending, skip_nan));
}

AnyArray uniform_filter(const AnyArray& array, const WindowSize& size, Boundary boundary,
                        bool skip_nan) {
  toolkit::require_numbers("uniform", array);
  const DType real = real_for(array.dtype());
  const auto filter = [&](const AnyArray& input, const Boundary& own) {
    return along_each_axis("uniform", cast(input, real), size, own,
                           real == DType::float32 ? average<float> : average<double>);
  };
  return skip_nan ? average_skipping_nan(array, boundary, filter) : filter(array, boundary);
}

}  // namespace headrace
