#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <headrace/index.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace::cli {

/// Reads numbers between commas. The brackets and spaces of a Python tuple may be there too.
/// @throws UsageError
template <class Number>
std::vector<Number> parse_list(std::string_view text);

template <class Number>
Number parse_number(std::string_view text);

/// Reads a value that an element may have. An integer of up to 64 bits, in decimal or as `0xff`, is
/// exact, and any other number is rounded to float64.
long double parse_element(std::string_view text);

Shape parse_shape(std::string_view text);

std::pair<double, double> parse_pair(std::string_view text);

/// The words as a shell would take them.
std::string as_typed(const std::vector<std::string>& words);

using toolkit::printable;

}  // namespace headrace::cli
