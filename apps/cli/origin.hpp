#pragma once

#include <string>

#include "request.hpp"

namespace headrace::cli {

/// Opens a job's source. Its values are unpacked, unless the job only moves them.
Lineage open_origin(const Request& request, const std::string& location);

/// The same for the frames of a stream.
Lineage origin_in(const Request& request, const AnyArray& frames);

/// Opens a source that a step names, to which `--raw` and `--invalid` do not apply.
AnyArray open_companion(const Request& request, const std::string& location);

}  // namespace headrace::cli
