#pragma once

// The metadata of arrays that are laid end to end, as the files of a series are.

#include <span>

#include <headrace/metadata.hpp>

namespace headrace {

/// Two arrays can be joined along an axis if they have the same units, and the same lengths, names
/// and coordinates along all other axes.
/// @throws UsageError that says how `other` differs, IoError.
void require_joinable(const Metadata& first, const Metadata& other, int axis);

/// An array without units, or an axis without a name, goes with any other. This gives `known` the
/// ones that only `other` has, so that the arrays after it are held to those too.
void adopt_labels(Metadata& known, const Metadata& other);

/// Drops the attributes that have another value in `other`.
void drop_conflicts(Attributes& attributes, const Attributes& other);

/// Returns the metadata of arrays that are joinable, in their order. Variables that run along the
/// axis are joined, with times in the finest of their units, and so are scalars that differ. One
/// that any part lacks is dropped. All other variables are the first part's. Empty parts count for
/// nothing.
/// @throws IoError
Metadata joined(std::span<const Metadata> parts, int axis);

}  // namespace headrace
