#pragma once

#include <cstdint>
#include <span>

#include <headrace/array.hpp>

namespace headrace {

/// `(frames - dark) / (flat - dark)`, and NaN where the flat is not above the dark. If it is below
/// at most pixels, the run fails with a ValueError. A reference with as many axes as the frames is
/// averaged over the first, leaving NaN out. One with an axis less is used as it is. `frames` may
/// also be one image or line, if each reference has its shape or is a stack of such.
/// @throws UsageError if a reference does not have the frames' shape, or is empty.
AnyArray flatfield(const AnyArray& frames, const AnyArray& dark, const AnyArray& flat);

/// The same for frames that are all in one array, as in NeXus. The result has those whose key is 0.
/// Flats have the key 1 and darks 2, and others are left out. With no darks, the dark is 0.
/// @throws UsageError unless there is a key for each frame, and a flat.
AnyArray flatfield(const AnyArray& frames, std::span<const std::int64_t> image_keys);

}  // namespace headrace
