#pragma once

#include <string>

#include <headrace/array.hpp>

#include "axis_map.hpp"

namespace headrace::kernels {

/// What lies beyond the edges for the taps of a spline. SciPy mirrors unless the mode says how.
constexpr Boundary::Mode mode_of_taps(Boundary::Mode mode) {
  using enum Boundary::Mode;
  return mode == reflect || mode == nearest ? mode : mirror;
}

/// Evaluates a spline whose coefficients are the array. That holds float32 or float64, unless each
/// map has a single tap.
AnyArray sampled(const std::string& name, const AnyArray& array, const AxisMaps& maps,
                 const Shape& shape, long double constant);

/// Returns the coefficients of the cubic spline through an array of float32 or float64.
AnyArray spline_coefficients(const AnyArray& array, int axis, Boundary::Mode mode);

}  // namespace headrace::kernels
