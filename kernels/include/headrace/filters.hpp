#pragma once

#include <cstdint>
#include <optional>

#include <headrace/array.hpp>
#include <headrace/boundary.hpp>
#include <headrace/per_axis.hpp>

namespace headrace {

// These are `scipy.ndimage`'s filters, except that a NaN in a window makes the result NaN. With
// `skip_nan`, and always in the median, it is left out. They throw UsageError for a size below 1 or
// past 2^20, and for a constant boundary that they could select although their integer type cannot
// hold it.

using WindowSize = PerAxis<std::int64_t>;

AnyArray minimum_filter(const AnyArray& array, const WindowSize& size, Boundary boundary = {},
                        bool skip_nan = false);
AnyArray maximum_filter(const AnyArray& array, const WindowSize& size, Boundary boundary = {},
                        bool skip_nan = false);

/// In float32 if that holds the input exactly, and else in float64.
AnyArray uniform_filter(const AnyArray& array, const WindowSize& size, Boundary boundary = {},
                        bool skip_nan = false);

struct MedianOptions {
  Boundary boundary{};
  /// If it is given, only values that are further than this from the median are replaced, and
  /// every NaN.
  std::optional<long double> threshold{};
};

/// Of an even number of values it takes the upper of the middle two, as SciPy does. The result is
/// NaN only where the whole window is.
/// @throws UsageError for a window of more than 2^15 elements, or a negative threshold.
AnyArray median_filter(const AnyArray& array, const WindowSize& size,
                       const MedianOptions& options = {});

// These are the same for an array whose type is known.

template <class T>
Array<T> minimum_filter(const Array<T>& array, const WindowSize& size, Boundary boundary = {},
                        bool skip_nan = false) {
  return Array<T>(minimum_filter(static_cast<const AnyArray&>(array), size, boundary, skip_nan));
}

template <class T>
Array<T> maximum_filter(const Array<T>& array, const WindowSize& size, Boundary boundary = {},
                        bool skip_nan = false) {
  return Array<T>(maximum_filter(static_cast<const AnyArray&>(array), size, boundary, skip_nan));
}

template <class T>
Array<RealFor<T>> uniform_filter(const Array<T>& array, const WindowSize& size,
                                 Boundary boundary = {}, bool skip_nan = false) {
  return Array<RealFor<T>>(
      uniform_filter(static_cast<const AnyArray&>(array), size, boundary, skip_nan));
}

template <class T>
Array<T> median_filter(const Array<T>& array, const WindowSize& size,
                       const MedianOptions& options = {}) {
  return Array<T>(median_filter(static_cast<const AnyArray&>(array), size, options));
}

}  // namespace headrace
