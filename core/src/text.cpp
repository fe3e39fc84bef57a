#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/toolkit/text.hpp>

namespace headrace::toolkit {
namespace {

/// How many letters must be added, dropped, replaced, or swapped with a neighbour.
std::size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  for (std::size_t i = 1; i <= from.size(); ++i) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min(
          {above[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1), above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  while (true) {
    const auto end = text.find(separator);
    fields.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return fields;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string_view> fields_of_tuple(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" (["), text.size()));
  std::vector<std::string_view> fields =
      split(text.substr(0, text.find_last_not_of(" )]") + 1), ',');
  if (fields.back().empty()) fields.pop_back();
  return fields;
}

std::string counted(std::int64_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string listed(std::vector<std::string> names) {
  constexpr std::size_t shown = 20;
  if (names.size() > shown) {
    names.resize(shown);
    names.emplace_back("...");
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

bool has_wildcards(std::string_view name) {
  return name.find_first_of("*?") != std::string_view::npos ||
         name.find(']', name.find('[')) != std::string_view::npos;
}

std::string printable(std::string_view text, bool keep_newlines) {
  std::string result;
  const auto code_at = [&](std::size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
  };
  // UTF-8 spells a second set of them in two bytes.
  const auto begins_long_control = [&](std::size_t i) {
    return code_at(i) == 0xc2 && code_at(i + 1) >= 0x80 && code_at(i + 1) < 0xa0;
  };
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool control = code_at(i) < ' ' || code_at(i) == 0x7f || begins_long_control(i) ||
                         (i > 0 && begins_long_control(i - 1));
    const bool kept = !control || (keep_newlines && text[i] == '\n');
    result += kept ? std::string(1, text[i]) : fmt::format("\\x{:02x}", code_at(i));
  }
  return result;
}

std::string suggestion_for(std::string_view word, const std::vector<std::string>& choices) {
  const std::string typed = lower_case(word);
  const auto distance = [&](const std::string& choice) {
    const std::string whole = lower_case(choice);
    // People shorten a word, and leave out the groups above a dataset.
    const bool is_part = typed.size() > 2 && (whole.starts_with(typed) || whole.ends_with(typed));
    return std::min(edits_between(typed, whole), is_part ? 1 : whole.size() + typed.size());
  };
  const auto nearest = std::ranges::min_element(choices, {}, distance);
  const std::size_t letters = typed.size() - std::min(typed.find_first_not_of("-/"), typed.size());
  if (nearest == choices.end() || distance(*nearest) > letters / 3) return {};
  return " (did you mean '" + *nearest + "'?)";
}

std::optional<std::int64_t> to_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

std::optional<long double> to_number(std::string_view text) {
  text = trim(text);
  text.remove_prefix(text.starts_with('+') ? 1 : 0);
  const bool negative = text.starts_with('-');
  std::string_view digits = text.substr(negative ? 1 : 0);
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  digits.remove_prefix(hexadecimal ? 2 : 0);
  std::uint64_t magnitude = 0;
  const auto whole =
      std::from_chars(digits.begin(), digits.end(), magnitude, hexadecimal ? 16 : 10);
  if (whole.ec == std::errc{} && whole.ptr == digits.end())
    return negative ? -static_cast<long double>(magnitude) : magnitude;
  double real = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), real);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return real;
}

std::optional<std::vector<long double>> to_numbers(std::string_view text) {
  std::vector<long double> numbers;
  for (const std::string_view field : fields_of_tuple(text)) {
    const std::optional<long double> number = to_number(field);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers.empty() ? std::nullopt : std::optional(numbers);
}

}  // namespace headrace::toolkit
