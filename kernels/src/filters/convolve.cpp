#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <headrace/calc.hpp>
#include <headrace/cast.hpp>
#include <headrace/convolve.hpp>
#include <headrace/join.hpp>
#include <headrace/metadata.hpp>
#include <headrace/project.hpp>
#include <headrace/transpose.hpp>

#include "convolution.hpp"

namespace headrace {
namespace {

using namespace kernels;

/// The choice is the same for all devices, so that their results agree.
constexpr std::int64_t most_direct_taps = 2048;
constexpr std::int64_t max_kernel_side = 1 << 16;

AnyArray apply_kernel(const AnyArray& array, const AnyArray& kernel, const ConvolutionStep& step) {
  const bool is_direct = kernel.shape().product() <= most_direct_taps;
  return (is_direct ? convolve_directly : convolve_by_fft)(array, kernel, step);
}

AnyArray apply_skipping_nan(const AnyArray& array, const AnyArray& kernel,
                            const ConvolutionStep& step) {
  const bool is_known_outside = !std::isnan(step.boundary.value);
  const auto applied = [&](const AnyArray& input, const AnyArray& weights, long double outside) {
    ConvolutionStep own = step;
    own.boundary.value = outside;
    return apply_kernel(input, weights, own);
  };
  const auto of_values = [&](const char* expression) {
    return calc(expression, {{"x", array}}, {array.dtype()});
  };
  const AnyArray values = of_values("where(isnan(x), 0, x)");
  const long double value_outside = is_known_outside ? step.boundary.value : 0;
  const AnyArray magnitudes = calc("abs(w)", {{"w", kernel}});
  std::map<std::string, AnyArray> arrays{
      {"sum", applied(values, kernel, value_outside)},
      {"lacking", applied(of_values("isnan(x)"), kernel, is_known_outside ? 0 : 1)},
      {"known", applied(values, magnitudes, value_outside)},
      {"weight", applied(of_values("x == x"), magnitudes, is_known_outside ? 1 : 0)}};
  // A transform leaves its rounding errors where the weight is 0.
  const bool is_direct = kernel.shape().product() <= most_direct_taps;
  if (!is_direct) arrays.emplace("total", project(magnitudes, Statistic::sum));
  return calc(
      fmt::format(
          "where(weight > {}, where(lacking == 0, sum, sum + lacking * (known / weight)), nan)",
          is_direct ? "0" : "1e-12 * total"),
      arrays);
}

AnyArray filtered(const std::string& name, const AnyArray& array, const AnyArray& given,
                  const ConvolveOptions& options, bool is_mirrored) {
  toolkit::require_numbers(name, array);
  const AnyArray kernel = window_for(array, given);
  toolkit::require_numbers(name + ": the kernel", kernel);
  const Shape window = with_leading_ones(name, kernel.shape(), array.rank());
  if (std::ranges::any_of(window, [](std::int64_t side) { return side > max_kernel_side; }))
    throw UsageError(
        fmt::format("{}: a kernel has at most {} elements along an axis", name, max_kernel_side));
  ConvolutionStep step{under_windows(name, window, options.origin, array), options.boundary,
                       is_mirrored};
  for (int axis = 0; axis < window.rank() && is_mirrored; ++axis)
    step.under.before[axis] = window[axis] - 1 - step.under.before[axis];

  const auto bare = [real = real_for(array.dtype())](const AnyArray& each) {
    return cast(each, real).with_metadata(Metadata(each.shape()));
  };
  const bool may_have_nan = is_real(array.dtype()) || std::isnan(options.boundary.value);
  return (options.skip_nan && may_have_nan ? apply_skipping_nan : apply_kernel)(bare(array),
                                                                                bare(kernel), step)
      .with_metadata(array.metadata().compute(Meaning::changed));
}

}  // namespace

AnyArray window_for(const AnyArray& array, const AnyArray& window) {
  const std::vector<std::string> own = window.metadata().axis_names();
  std::vector<int> order;
  Shape shape;
  for (const std::string& name : array.metadata().axis_names()) {
    const auto axis = static_cast<int>(std::ranges::find(own, name) - own.begin());
    const bool has_it = !name.empty() && axis < window.rank();
    if (has_it) order.push_back(axis);
    shape.push_back(has_it ? window.shape()[axis] : 1);
  }
  return order.size() == own.size() ? reshape(transpose(window, order), shape) : window;
}

AnyArray convolve(const AnyArray& array, const AnyArray& kernel, const ConvolveOptions& options) {
  return filtered("convolve", array, kernel, options, true);
}

AnyArray correlate(const AnyArray& array, const AnyArray& kernel, const ConvolveOptions& options) {
  return filtered("correlate", array, kernel, options, false);
}

}  // namespace headrace
