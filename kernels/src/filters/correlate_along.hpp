#pragma once

#include <functional>
#include <string>

#include <headrace/map_chunks.hpp>

namespace headrace::kernels {

/// The weights of a correlation along one axis, which reach `radius` to either side.
struct LineWeights {
  std::string name;
  std::string signature;
  int radius;
  /// Fills a block of the array's type in the device's memory. Computing the weights where they are
  /// used costs less than a copy would.
  std::function<void(Chunk&, const Block&)> set;
};

/// The array holds float32 or float64.
AnyArray correlate_along(const AnyArray& array, int axis, const LineWeights& weights,
                         const Boundary& boundary);

}  // namespace headrace::kernels
