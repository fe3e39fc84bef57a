#include "text.hpp"

#include <algorithm>
#include <charconv>
#include <type_traits>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace::cli {
namespace {

std::string_view stripped(std::string_view text, std::string_view leading,
                          std::string_view trailing) {
  text.remove_prefix(std::min(text.find_first_not_of(leading), text.size()));
  return text.substr(0, text.find_last_not_of(trailing) + 1);
}

}  // namespace

template <class Number>
Number parse_number(std::string_view text) {
  const std::string_view digits = stripped(text, " +", " ");
  Number number{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error == std::errc{} && end == digits.end()) return number;
  if (error == std::errc::result_out_of_range)
    throw UsageError(fmt::format("{} is out of range", text));
  if (std::is_integral_v<Number>) throw UsageError(fmt::format("'{}' is not a whole number", text));
  const bool has_comma = toolkit::to_numbers(text).has_value();
  throw UsageError(fmt::format("'{}' is not a number{}", text,
                               has_comma ? "; write a decimal with a point, as in 0.5" : ""));
}

template <class Number>
std::vector<Number> parse_list(std::string_view text) {
  std::vector<Number> numbers;
  for (const std::string_view field : toolkit::fields_of_tuple(text))
    numbers.push_back(parse_number<Number>(field));
  return numbers;
}

template double parse_number(std::string_view);
template int parse_number(std::string_view);
template std::int64_t parse_number(std::string_view);
template std::vector<double> parse_list(std::string_view);
template std::vector<std::int64_t> parse_list(std::string_view);

long double parse_element(std::string_view text) {
  const std::optional<long double> number = toolkit::to_number(text);
  return number ? *number : parse_number<double>(text);
}

Shape parse_shape(std::string_view text) { return Shape(parse_list<std::int64_t>(text)); }

std::pair<double, double> parse_pair(std::string_view text) {
  const std::vector<double> numbers = parse_list<double>(text);
  if (numbers.size() != 2)
    throw UsageError(fmt::format("'{}' is not two numbers, such as 1,99 or 0.5,99.5", text));
  return {numbers[0], numbers[1]};
}

std::string as_typed(const std::vector<std::string>& words) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("%+,-./:=@_").find(letter) != std::string_view::npos;
  };
  std::string line = "headrace";
  for (const std::string& word : words) {
    const std::string quote = !word.empty() && std::ranges::all_of(word, is_plain) ? "" : "'";
    line += ' ' + quote;
    for (const char letter : word) line += letter == '\'' ? R"('\'')" : std::string(1, letter);
    line += quote;
  }
  return line;
}

}  // namespace headrace::cli
