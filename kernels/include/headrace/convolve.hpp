#pragma once

#include <cstdint>

#include <headrace/array.hpp>
#include <headrace/boundary.hpp>
#include <headrace/per_axis.hpp>

namespace headrace {

struct ConvolveOptions {
  Boundary boundary{};
  /// Shifts the kernel, as in SciPy.
  PerAxis<std::int64_t> origin{};
  /// Whether a NaN is replaced by the mean of its window's other values, weighted by the kernel's
  /// magnitudes. The result is then NaN only where all of a window is.
  bool skip_nan{false};
};

/// Lines a kernel or a footprint up with an array by name, if the array has all of its axes' names.
/// `convolve` and `correlate` do this themselves.
AnyArray window_for(const AnyArray& array, const AnyArray& window);

/// `scipy.ndimage.convolve`, in float32 if that holds the array exactly and else in float64. A
/// kernel with fewer axes than the array spans the last ones. One of more than 2,048 elements is
/// applied by FFT, in float64. A NaN reaches only the results in which its weight is not 0.
/// @throws UsageError for a kernel that is empty, has too many axes or more than 2^16 elements
/// along one, or an origin outside it.
AnyArray convolve(const AnyArray& array, const AnyArray& kernel,
                  const ConvolveOptions& options = {});

/// `scipy.ndimage.correlate`, which is the same without mirroring the kernel.
AnyArray correlate(const AnyArray& array, const AnyArray& kernel,
                   const ConvolveOptions& options = {});

template <class T>
Array<RealFor<T>> convolve(const Array<T>& array, const AnyArray& kernel,
                           const ConvolveOptions& options = {}) {
  return Array<RealFor<T>>(convolve(static_cast<const AnyArray&>(array), kernel, options));
}

template <class T>
Array<RealFor<T>> correlate(const Array<T>& array, const AnyArray& kernel,
                            const ConvolveOptions& options = {}) {
  return Array<RealFor<T>>(correlate(static_cast<const AnyArray&>(array), kernel, options));
}

}  // namespace headrace
