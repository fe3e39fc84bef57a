#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "part.hpp"

namespace headrace::series {

struct Options {
  bool stacks = false;
  /// Whether the names came from a pattern, so that a gap in their numbers means a lost file.
  bool expects_no_gap = false;
};

/// Joins parts, of which only the names and how to open them are known, along their first axis.
/// @throws IoError that names the part at fault, UsageError for the slices.
io::StoredSourcePtr series_source(const std::string& name, std::vector<Part> parts,
                                  const Options& options, std::string_view slices);

}  // namespace headrace::series
