#pragma once

#include <vector>

#include <headrace/metadata.hpp>

namespace headrace::kernels {

/// A named axis `x` becomes `freq_x`, whose coordinates are those of `numpy.fft.fftfreq`, or of
/// `rfftfreq` along the last of the axes if it `is_half`. The inverse gives the name back.
Metadata transformed_metadata(Metadata metadata, const std::vector<int>& axes, const Shape& shape,
                              bool inverse, bool is_half);

}  // namespace headrace::kernels
