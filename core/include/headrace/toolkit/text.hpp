#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/portable.hpp>

namespace headrace::toolkit {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

/// The trimmed fields between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The fields between commas. The brackets, and the last comma, of a Python tuple may be there too.
std::vector<std::string_view> fields_of_tuple(std::string_view text);

/// `1 step` or `2 steps`.
std::string counted(std::int64_t count, const std::string& noun);

/// `a, b, c`. A long list ends with `...` after its first 20 names.
std::string listed(std::vector<std::string> names);

/// Says whether a name has any of a shell's `*`, `?` and `[0-9]`.
bool has_wildcards(std::string_view name);

/// Spells out control characters, so that a name from a file cannot steer the terminal.
std::string printable(std::string_view text, bool keep_newlines = false);

/// ` (did you mean 'gaussian'?)`, with the nearest of the choices. Empty if none is near.
std::string suggestion_for(std::string_view word, const std::vector<std::string>& choices);

/// Nothing, unless all of `text` is an integer.
std::optional<std::int64_t> to_integer(std::string_view text);

/// Nothing, unless all of `text` is a number. An integer of up to 64 bits, in decimal or as `0xff`,
/// is exact, and any other number is rounded to float64.
std::optional<long double> to_number(std::string_view text);

/// The same for one or more numbers between commas.
std::optional<std::vector<long double>> to_numbers(std::string_view text);

}  // namespace headrace::toolkit
