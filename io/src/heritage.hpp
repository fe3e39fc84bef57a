#pragma once

#include <headrace/metadata.hpp>
#include <headrace/sink_options.hpp>

namespace headrace::io {

/// Returns the metadata that a heritage gives an output of some shape.
/// @throws UsageError if its axes do not lead to that shape.
Metadata inherited(const Heritage& heritage, const Shape& shape);

}  // namespace headrace::io
