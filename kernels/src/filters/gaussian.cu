#include <algorithm>
#include <cmath>
#include <string>

#include <headrace/cast.hpp>
#include <headrace/error.hpp>
#include <headrace/for_each.hpp>
#include <headrace/gaussian.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>

#include "correlate_along.hpp"
#include "elements.hpp"
#include "skipping_nan.hpp"

namespace headrace {
namespace {

using namespace kernels;

constexpr int max_radius = 1 << 20;
constexpr int max_order = 8;

struct Bell {
  double sigma;
  int radius;
  int order;

  [[nodiscard]] HEADRACE_HD int taps() const { return 2 * radius + 1; }

  [[nodiscard]] HEADRACE_HD double height(std::int64_t tap) const {
    const double distance = static_cast<double>(tap - radius) / sigma;
    return std::exp(-0.5 * distance * distance);
  }

  /// A derivative is the bell times a Hermite polynomial. A correlation mirrors it, which cancels
  /// the sign of the odd ones.
  [[nodiscard]] HEADRACE_HD double derivative(std::int64_t tap) const {
    const double distance = static_cast<double>(tap - radius) / sigma;
    double lower = 0;
    double value = height(tap);
    for (int n = 0; n < order; ++n) {
      const double higher = (distance * value - n * lower / sigma) / sigma;
      lower = value;
      value = higher;
    }
    return value;
  }
};

struct SetWeight {
  HEADRACE_HD void operator()(std::int64_t tap) const {
    set_real(weights, tap, bell.derivative(tap) / area);
  }

  Bell bell;
  double area;
  Block weights;
};

Bell bell_of(double sigma, double truncate, std::int64_t given_radius, std::int64_t order) {
  if (order < 0 || order > max_order)
    throw UsageError("gaussian: an order is 0 to " + std::to_string(max_order));
  if (order > 0 && sigma == 0)
    throw UsageError("gaussian: a derivative needs a sigma above 0 along its axis");
  if (!(sigma >= 0 && truncate >= 0 && std::isfinite(sigma) && std::isfinite(truncate))) {
    throw UsageError("gaussian: sigma and truncate must be finite, and not negative");
  }
  const double radius =
      given_radius < 0 || sigma == 0 ? truncate * sigma + 0.5 : static_cast<double>(given_radius);
  if (radius >= max_radius + 1) {
    throw UsageError("gaussian: the radius, or sigma times truncate, is past the limit of " +
                     std::to_string(max_radius));
  }
  return {sigma, static_cast<int>(radius), static_cast<int>(order)};
}

LineWeights weights_of(const Bell& bell) {
  double area = 0;
  for (int tap = 0; tap < bell.taps(); ++tap) area += bell.height(tap);
  return {bell.order > 0 ? "gaussian derivative " + std::to_string(bell.order) : "gaussian",
          signature_of(bell.sigma, bell.radius), bell.radius,
          [=](Chunk& chunk, const Block& weights) {
            for_each(chunk, bell.taps(), SetWeight{bell, area, weights});
          }};
}

}  // namespace

AnyArray gaussian(const AnyArray& array, const PerAxis<double>& sigma,
                  const GaussianOptions& options) {
  toolkit::require_numbers("gaussian", array);
  const std::vector<double> sigmas = sigma.expand(array, "sigma", 0);
  const std::vector<std::int64_t> orders = options.order.expand(array, "order", 0);
  const std::vector<std::int64_t> radii = options.radius.expand(array, "radius", -1);
  const bool differentiates = std::ranges::count(orders, 0) < array.rank();
  if (differentiates && options.skip_nan)
    throw UsageError("gaussian: a derivative cannot skip NaN; smooth with that first");

  const auto filter = [&](const AnyArray& input, const Boundary& boundary) {
    AnyArray result = cast(input, real_for(input.dtype()));
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Bell bell = bell_of(sigmas[axis], options.truncate, radii[axis], orders[axis]);
      if (bell.radius > 0 || bell.order > 0)
        result = correlate_along(result, axis, weights_of(bell), boundary);
    }
    return result.with_metadata(
        input.metadata().compute(differentiates ? Meaning::changed : Meaning::same_quantity));
  };
  return options.skip_nan ? average_skipping_nan(array, options.boundary, filter)
                          : filter(array, options.boundary);
}

}  // namespace headrace
