#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include <headrace/detail/text.hpp>

namespace headrace::detail {
namespace {

/// How many letters must be added, dropped or replaced.
std::size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<std::size_t> edits(to.size() + 1);
  std::iota(edits.begin(), edits.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = edits[0]++;
    for (std::size_t i = 1; i <= to.size(); ++i) {
      const std::size_t replaced =
          std::exchange(diagonal, edits[i]) + (letter == to[i - 1] ? 0 : 1);
      edits[i] = std::min({replaced, edits[i] + 1, edits[i - 1] + 1});
    }
  }
  return edits.back();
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
  if (nearest == choices.end() || distance(*nearest) > std::max<std::size_t>(2, typed.size() / 3))
    return {};
  return " (did you mean '" + *nearest + "'?)";
}

std::optional<std::int64_t> to_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace headrace::detail
