#pragma once

#include <headrace/array.hpp>
#include <headrace/boundary.hpp>
#include <headrace/per_axis.hpp>

namespace headrace {

struct GaussianOptions {
  Boundary boundary{};
  /// The filter ends this many sigmas from its centre.
  double truncate{4};
  /// The order of the derivative along each axis, up to 8. Distances are counted in elements.
  PerAxis<std::int64_t> order{};
  /// Whether a window's other values stand in for its NaN, so that gaps close instead of growing.
  bool skip_nan{false};
  /// Where the filter ends along each axis, in elements. It overrides `truncate`, unless negative.
  PerAxis<std::int64_t> radius{-1};
};

/// `scipy.ndimage.gaussian_filter`, in float32 if that holds the input exactly and else in float64.
/// An axis whose sigma is 0 is left as it is.
/// @throws UsageError for a negative or non-finite parameter, a radius past 2^20 elements, or a
/// derivative along an axis whose sigma is 0 or together with `skip_nan`.
AnyArray gaussian(const AnyArray& array, const PerAxis<double>& sigma,
                  const GaussianOptions& options = {});

template <class T>
Array<RealFor<T>> gaussian(const Array<T>& array, const PerAxis<double>& sigma,
                           const GaussianOptions& options = {}) {
  return Array<RealFor<T>>(gaussian(static_cast<const AnyArray&>(array), sigma, options));
}

}  // namespace headrace
