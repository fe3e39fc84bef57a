#pragma once

// What is safe to say of the result of a step that declares nothing.

#include <headrace/array.hpp>
#include <headrace/metadata.hpp>
#include <headrace/step_options.hpp>

namespace headrace::detail {

/// Keeps the axes that have their length in the shape, counted from the last, and replaces the
/// rest.
Metadata broadcast_metadata(Metadata metadata, const Shape& shape);

/// The result keeps those axes of the first input along which each of its elements is computed from
/// the same place. A kernel may do anything along an axis of which it sees a fixed extent.
AnyArray with_default_metadata(const AnyArray& result, const std::vector<AnyArray>& inputs,
                               const ChunkOptions& options);

/// The result keeps only what the first input knows of its file, and its scalar coordinates.
AnyArray with_unknown_axes(const AnyArray& result, const std::vector<AnyArray>& inputs);

}  // namespace headrace::detail
