#pragma once

#include <optional>
#include <vector>

#include <headrace/array.hpp>
#include <headrace/boundary.hpp>
#include <headrace/per_axis.hpp>

namespace headrace {

// The order is that of the spline: 0 takes the nearest element and keeps the type, 1 is linear and
// 3 is cubic. Those two give float32 if that holds the input exactly, and else float64. A chunk
// reads only the box of the input that it needs. Along an axis whose positions all fall on
// elements, nothing is interpolated, so no NaN spreads there.

struct AffineOptions {
  PerAxis<double> offset{};
  /// By default it is the array's. It has as many axes.
  std::optional<Shape> shape{};
  int order{1};
  /// The modes are those of SciPy's interpolation, in which `wrap` joins the two ends in one point.
  Boundary boundary{Boundary::constant()};
};

/// `scipy.ndimage.affine_transform`: the result at `p` is the array at `matrix * p + offset`.
/// @param matrix is given by rows. For n axes it has n * n numbers, or n of a diagonal. With n + 1
/// columns the last is added to the offset, and the row 0, ..., 0, 1 may follow.
/// @throws UsageError if the numbers do not suit the array, or give positions past 2^52.
AnyArray affine(const AnyArray& array, const std::vector<double>& matrix,
                const AffineOptions& options = {});

struct ZoomOptions {
  int order{1};
  /// It matters only to the cubic spline, since no position lies outside the array.
  Boundary boundary{Boundary::constant()};
};

/// `scipy.ndimage.zoom`. Each extent is multiplied by its factor and rounded, and the first and the
/// last element stay where they are. Coordinates and spacings follow.
/// @throws UsageError for a factor that is not positive, or that leaves nothing of an axis.
AnyArray zoom(const AnyArray& array, const PerAxis<double>& factor,
              const ZoomOptions& options = {});

}  // namespace headrace
