#pragma once

#include <headrace/metadata.hpp>

#include "axis_map.hpp"

namespace headrace::kernels {

/// An axis of the result that runs along one of the input's has that one's name, with coordinates
/// that are interpolated. One that runs across several keeps its own name, and has no coordinates.
/// A spacing is the distance that one step covers in the input, across the later axes. A shear
/// along those thus leaves it as it is.
Metadata resampled_metadata(const Metadata& input, const AxisMaps& maps, const Shape& shape);

}  // namespace headrace::kernels
