#pragma once

#include <utility>

#include <headrace/toolkit/runs.hpp>

#include "device_codecs/common/planes.hpp"

namespace headrace::device_codecs {

/// Where the wanted elements of a storage chunk lie in a buffer.
struct Placement {
  std::byte* to;
  toolkit::Runs runs;
  std::int64_t within;  ///< The bytes of the storage chunk before the first run.
};

struct Place {
  std::byte* address = nullptr;
  int room = 0;  ///< The bytes that are left of its run. None, if it is not wanted.
};

/// Finds where a byte of the storage chunk lies in the buffer. One between two runs along some axis
/// counts as past the end of the earlier. Offsets within a storage chunk fit 32 bits.
HEADRACE_HD inline Place place_of(const Placement& placement, int byte) {
  const toolkit::Runs& runs = placement.runs;
  if (byte < placement.within) return {};
  auto rest = static_cast<Word>(byte - placement.within);
  std::byte* run = placement.to;
  for (int axis = 0; axis < runs.counts.rank(); ++axis) {
    const auto stride = static_cast<Word>(runs.from_strides[axis]);
    const Word position = rest / stride;
    if (position >= runs.counts[axis]) return {};
    rest -= position * stride;
    run += position * runs.to_strides[axis];
  }
  return std::cmp_less(rest, runs.bytes) ? Place{run + rest, static_cast<int>(runs.bytes - rest)}
                                         : Place{};
}

/// Calls `all(elements)` if the group lies in the buffer as one aligned piece, and otherwise
/// `one(element, i)` for each of its elements that is there.
template <class Element, class All, class One>
HEADRACE_HD void visit_places(const Placement& placement, const Group& group, const All& all,
                              const One& one) {
  constexpr int size = sizeof(Element);
  Place place = place_of(placement, group.first * size);
  if (group.count == group_size && place.room >= group_size * size &&
      misalignment(place.address, alignof(Elements<Element>)) == 0)
    return all(*reinterpret_cast<Elements<Element>*>(place.address));
  HEADRACE_UNROLL
  for (int i = 0; i < group_size; ++i) {
    if (i >= group.count) continue;
    if (i > 0 && place.room == 0) place = place_of(placement, (group.first + i) * size);
    if (place.room == 0) continue;
    one(*reinterpret_cast<Element*>(place.address), i);
    place = {place.address + size, place.room - size};
  }
}

}  // namespace headrace::device_codecs
