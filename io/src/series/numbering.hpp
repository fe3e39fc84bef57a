#pragma once

// The numbers in the names of a series: their order, and whether one is missing.

#include <optional>
#include <string>
#include <vector>

namespace headrace::series {

/// Returns the places of names in the order of the numbers in them, so that `2` comes before `10`,
/// `p_-2` before `p_-1`, and `1.25` before `1.5`.
std::vector<std::size_t> natural_order(const std::vector<std::string>& names);

/// Returns a name that is missing from an otherwise even sequence of numbers, with `*` for its
/// other numbers where those vary. Dates are no such sequence. The names are in their natural
/// order.
std::optional<std::string> first_missing(const std::vector<std::string>& names);

}  // namespace headrace::series
