#pragma once

#include <vector>

#include <headrace/boundary.hpp>
#include <headrace/box.hpp>

namespace headrace::detail {

/// A part of a box that may reach past its array's edges, and the elements that fill it.
struct Patch {
  Box part;
  Box source;  ///< It lies within the array, and is empty if the part is all constant.
};

/// Tiles `box` with patches. There is one, except under `wrap`, which doubles them on each axis
/// where the box reaches around to the far end.
/// @throws UsageError if the array is empty and the mode needs an element.
std::vector<Patch> cover(const Box& box, const Shape& array, const Boundary& boundary);

}  // namespace headrace::detail
