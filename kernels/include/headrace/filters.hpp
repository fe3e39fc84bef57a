#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <headrace/array.hpp>
#include <headrace/boundary.hpp>
#include <headrace/host_array.hpp>
#include <headrace/per_axis.hpp>

namespace headrace {

// These are `scipy.ndimage`'s filters, except that a NaN in a window makes the result NaN. With
// `skip_nan`, and always in the median, it is left out. They throw UsageError for a size below 1 or
// past 2^20, for an origin outside the window, and for a constant boundary that they could select
// although their integer type cannot hold it.

using WindowSize = PerAxis<std::int64_t>;

/// The neighbours that a filter takes: a box of some size, as in `3` or `{1, 5, 5}`, or a
/// footprint.
struct FilterWindow {
  FilterWindow(WindowSize box) : size(std::move(box)) {}
  FilterWindow(std::int64_t side) : size(side) {}
  FilterWindow(std::initializer_list<std::int64_t> sides) : size(sides) {}
  FilterWindow(std::vector<std::int64_t> sides) : size(std::move(sides)) {}

  /// Takes the neighbours at which some numbers are not zero, up to 2^15 of them. With fewer axes
  /// than the array, it spans the last ones.
  static FilterWindow of_footprint(HostArray numbers) {
    FilterWindow window(1);
    window.footprint = std::move(numbers);
    return window;
  }

  /// Returns the window with SciPy's `origin`. A positive one moves it towards lower indices.
  [[nodiscard]] FilterWindow with_origin(const PerAxis<std::int64_t>& shift) const {
    FilterWindow window = *this;
    window.origin = shift;
    return window;
  }

  WindowSize size;
  std::optional<HostArray> footprint;
  PerAxis<std::int64_t> origin;
};

AnyArray minimum_filter(const AnyArray& array, const FilterWindow& window, Boundary boundary = {},
                        bool skip_nan = false);
AnyArray maximum_filter(const AnyArray& array, const FilterWindow& window, Boundary boundary = {},
                        bool skip_nan = false);

/// In float32 if that holds the input exactly, and else in float64.
AnyArray uniform_filter(const AnyArray& array, const FilterWindow& window, Boundary boundary = {},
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
AnyArray median_filter(const AnyArray& array, const FilterWindow& window,
                       const MedianOptions& options = {});

/// Selects the value that has `rank` lower ones in its window. A negative rank counts from the
/// highest. NaN is left out as in the median, and the rank then keeps its share of the way.
/// @throws UsageError for a rank outside the window, or a window of more than 2^15 elements.
AnyArray rank_filter(const AnyArray& array, std::int64_t rank, const FilterWindow& window,
                     Boundary boundary = {});

/// The same for the rank that SciPy takes for a percentile from -100 to 100.
AnyArray percentile_filter(const AnyArray& array, double percentile, const FilterWindow& window,
                           Boundary boundary = {});

// These are the same for an array whose type is known.

template <class T>
Array<T> rank_filter(const Array<T>& array, std::int64_t rank, const FilterWindow& window,
                     Boundary boundary = {}) {
  return Array<T>(rank_filter(static_cast<const AnyArray&>(array), rank, window, boundary));
}

template <class T>
Array<T> percentile_filter(const Array<T>& array, double percentile, const FilterWindow& window,
                           Boundary boundary = {}) {
  return Array<T>(
      percentile_filter(static_cast<const AnyArray&>(array), percentile, window, boundary));
}

template <class T>
Array<T> minimum_filter(const Array<T>& array, const FilterWindow& window, Boundary boundary = {},
                        bool skip_nan = false) {
  return Array<T>(minimum_filter(static_cast<const AnyArray&>(array), window, boundary, skip_nan));
}

template <class T>
Array<T> maximum_filter(const Array<T>& array, const FilterWindow& window, Boundary boundary = {},
                        bool skip_nan = false) {
  return Array<T>(maximum_filter(static_cast<const AnyArray&>(array), window, boundary, skip_nan));
}

template <class T>
Array<RealFor<T>> uniform_filter(const Array<T>& array, const FilterWindow& window,
                                 Boundary boundary = {}, bool skip_nan = false) {
  return Array<RealFor<T>>(
      uniform_filter(static_cast<const AnyArray&>(array), window, boundary, skip_nan));
}

template <class T>
Array<T> median_filter(const Array<T>& array, const FilterWindow& window,
                       const MedianOptions& options = {}) {
  return Array<T>(median_filter(static_cast<const AnyArray&>(array), window, options));
}

}  // namespace headrace
