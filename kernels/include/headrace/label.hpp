#pragma once

#include <headrace/array.hpp>

namespace headrace {

/// `scipy.ndimage.label`: numbers the connected components of the elements that are not zero, from
/// 1 up, in the order of their first elements. The numbers are the same for any chunks and devices.
/// They are int32 if half of the elements could be numbered so, and else uint32 or int64.
///
/// An array that one chunk cannot hold is read twice. In between, the host keeps 8 bytes for each
/// part of a component that touches a seam, in its budget or else in a scratch file.
/// @param connectivity is along how many axes at once two neighbours may differ, from 1 for faces
/// up to the rank.
/// @throws UsageError for another connectivity, or unless the array has 1 to 7 axes.
AnyArray label(const AnyArray& array, int connectivity = 1);

}  // namespace headrace
