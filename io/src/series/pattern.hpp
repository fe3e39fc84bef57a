#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::series {

inline constexpr std::size_t max_parts = 1 << 20;

/// Returns the names in a folder or a group, or none if the path leads to something else.
using ListNames = std::function<std::vector<std::string>(const std::string& path)>;

/// Lists a folder of the file system.
std::vector<std::string> files_in(const std::string& folder);

/// Returns the paths that a shell's pattern matches. A part of it that exists is taken literally.
/// Files that desktops leave behind, and the shards of Headrace's outputs, match no wildcard.
/// @throws UsageError past `max_parts`.
std::vector<std::string> matches_of(const std::string& pattern, const ListNames& list);

}  // namespace headrace::series
