#pragma once

// The names of a series: which a pattern matches, their order, and whether one is missing.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::series {

inline constexpr std::size_t max_parts = 1 << 20;

bool has_wildcards(std::string_view name);

/// Returns the names in a folder or a group, or none if the path leads to something else.
using ListNames = std::function<std::vector<std::string>(const std::string& path)>;

/// Lists a folder of the file system.
std::vector<std::string> files_in(const std::string& folder);

/// Returns the paths that a shell's pattern matches. A part of it that exists is taken literally.
/// Files that desktops leave behind, and the shards of Headrace's outputs, match no wildcard.
/// @throws UsageError past `max_parts`.
std::vector<std::string> matches_of(const std::string& pattern, const ListNames& list);

/// Compares runs of digits by their value, so that `2` comes before `10`.
bool is_naturally_before(std::string_view one, std::string_view other);

/// Returns a name that is missing from an otherwise even sequence of numbers. Dates are no such
/// sequence. The names are in their natural order.
std::optional<std::string> first_missing(const std::vector<std::string>& names);

}  // namespace headrace::series
