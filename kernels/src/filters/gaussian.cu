#include <algorithm>
#include <cmath>
#include <string>

#include <headrace/cast.hpp>
#include <headrace/error.hpp>
#include <headrace/for_each.hpp>
#include <headrace/gaussian.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>

#include "correlation_on_cpu.hpp"
#include "correlation_tiles.hpp"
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

/// Computing the weights where they are used costs less than a copy would.
template <class Real>
struct SetWeight {
  Bell bell;
  double area;
  Real* weights;

  HEADRACE_HD void operator()(std::int64_t tap) const {
    weights[tap] = static_cast<Real>(bell.derivative(tap) / area);
  }
};

Bell bell_of(double sigma, double truncate, std::int64_t order) {
  if (order < 0 || order > max_order)
    throw UsageError("gaussian: an order is 0 to " + std::to_string(max_order));
  if (order > 0 && sigma == 0)
    throw UsageError("gaussian: a derivative needs a sigma above 0 along its axis");
  if (!(sigma >= 0 && truncate >= 0 && std::isfinite(sigma) && std::isfinite(truncate))) {
    throw UsageError("gaussian: sigma and truncate must be finite, and not negative");
  }
  const double radius = truncate * sigma + 0.5;
  if (radius >= max_radius + 1) {
    throw UsageError("gaussian: sigma times truncate is past the limit of " +
                     std::to_string(max_radius));
  }
  return {sigma, static_cast<int>(radius), static_cast<int>(order)};
}

#ifdef __CUDACC__
template <class Tiles>
__global__ void __launch_bounds__(Tiles::threads)
    correlation_kernel(const unsigned first_block, const __grid_constant__ Tiles tiles) {
  __shared__ typename Tiles::Tile tile;
  typename Tiles::Sums sums;
  tiles.find(first_block + blockIdx.x, threadIdx.x, tile);
  __syncthreads();
  for (int tap = 0; tap < tiles.taps(); tap += Tiles::batch) {
    tiles.load(threadIdx.x, tap, tile);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    tiles.add(threadIdx.x, tap, tile, sums);
    __syncthreads();
  }
  tiles.hand_in(threadIdx.x, sums, tile);
  __syncthreads();
  tiles.store(threadIdx.x, tile);
}
#endif

template <class Real>
void correlate(const Chunk& chunk, const Correlation<Real>& job) {
#ifdef __CUDACC__
  if (chunk.on_gpu()) {
    const auto launch = [&](const auto& tiles) {
      toolkit::launch_in_parts(chunk.stream(), tiles.blocks(), [&](unsigned first, unsigned count) {
        correlation_kernel<<<count, tiles.threads, 0, chunk.stream()>>>(first, tiles);
      });
    };
    return job.inner >= 8 ? launch(CorrelationTiles<Real, true>(job))
                          : launch(CorrelationTiles<Real, false>(job));
  }
#endif
  correlate_on_cpu(chunk, job);
}

template <class Real>
AnyArray blur_axis(const AnyArray& array, int axis, Bell bell, Boundary boundary) {
  double area = 0;
  for (int tap = 0; tap < bell.taps(); ++tap) area += bell.height(tap);

  const auto input_box = [=, extent = array.shape()[axis]](Box box, int /*input*/) {
    const std::int64_t begin = box.origin[axis] - bell.radius;
    const std::int64_t end = box.end(axis) + bell.radius;
    // The far end of the axis can be folded in only by a chunk that has it.
    const bool wraps = boundary.along(axis) == Boundary::Mode::wrap && box.shape[axis] < extent;
    box.set(axis, wraps ? begin : std::max<std::int64_t>(begin, 0),
            wraps ? end : std::min(end, extent));
    return box;
  };
  const std::string name =
      bell.order > 0 ? "gaussian derivative " + std::to_string(bell.order) : "gaussian";
  return map_chunks({array},
                    {.name = name + " along axis " + std::to_string(axis),
                     .runs_on = compiled_for,
                     .boundary = boundary,
                     .input_box = input_box,
                     .scratch = [bell](const Shape&) { return scratch_bytes<Real>(bell.taps()); },
                     .signature = signature_of(bell.sigma, bell.radius)},
                    [=](Chunk& chunk, View<const Real> in, View<Real> out) {
                      Real* weights = chunk.scratch<Real>(bell.taps());
                      for_each(chunk, bell.taps(), SetWeight<Real>{bell, area, weights});
                      correlate(chunk,
                                Correlation<Real>(in, out, axis, weights, bell.radius, boundary));
                    });
}

}  // namespace

AnyArray gaussian(const AnyArray& array, const PerAxis<double>& sigma,
                  const GaussianOptions& options) {
  toolkit::require_numbers("gaussian", array);
  const std::vector<double> sigmas = sigma.expand(array, "sigma", 0);
  const std::vector<std::int64_t> orders = options.order.expand(array, "order", 0);
  const bool differentiates = std::ranges::count(orders, 0) < array.rank();
  if (differentiates && options.skip_nan)
    throw UsageError("gaussian: a derivative cannot skip NaN; smooth with that first");

  const auto filter = [&](const AnyArray& input, const Boundary& boundary) {
    AnyArray result = cast(input, real_for(input.dtype()));
    const auto blur = result.dtype() == DType::float32 ? blur_axis<float> : blur_axis<double>;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Bell bell = bell_of(sigmas[axis], options.truncate, orders[axis]);
      if (bell.radius > 0 || bell.order > 0) result = blur(result, axis, bell, boundary);
    }
    return result.with_metadata(
        input.metadata().compute(differentiates ? Meaning::changed : Meaning::same_quantity));
  };
  return options.skip_nan ? average_skipping_nan(array, options.boundary, filter)
                          : filter(array, options.boundary);
}

}  // namespace headrace
