#include "numbering.hpp"

#include <algorithm>
#include <compare>
#include <map>
#include <numeric>
#include <set>
#include <string_view>

#include <fmt/format.h>

#include <headrace/toolkit/text.hpp>

namespace headrace::series {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

/// Removes the first run of digits, or of other letters, from a name and returns it.
std::string_view take_run(std::string_view& name) {
  const bool is_number = decimal_digits.find(name[0]) != std::string_view::npos;
  const std::string_view run = name.substr(
      0, is_number ? name.find_first_not_of(decimal_digits) : name.find_first_of(decimal_digits));
  name.remove_prefix(run.size());
  return run;
}

bool is_digits(std::string_view run) {
  return decimal_digits.find(run[0]) != std::string_view::npos;
}

using Runs = std::vector<std::string_view>;

Runs runs_in(std::string_view name) {
  Runs runs;
  while (!name.empty()) runs.push_back(take_run(name));
  return runs;
}

/// Whether some digits are a number between two limits.
bool is_within(std::string_view digits, int low, int high) {
  const std::optional<std::int64_t> number = toolkit::to_integer(digits);
  return number && *number >= low && *number <= high;
}

bool is_date(std::string_view digits) {
  const auto is_day = [&](std::size_t at) {
    return is_within(digits.substr(at, 2), 1, 12) &&
           (digits.size() == at + 2 || is_within(digits.substr(at + 2, 2), 1, 31));
  };
  if (digits.size() < 6) return false;
  const bool has_year = is_within(digits.substr(0, 4), 1600, 2400);
  if (digits.size() == 7) return has_year && is_within(digits.substr(4), 1, 366);
  if (digits.size() == 6 && is_within(digits.substr(0, 2), 1, 99) && is_day(2)) return true;
  return has_year && is_day(4);
}

/// Says for each run whether it is part of a date, or of the time of day that follows one.
std::vector<bool> dates_among(const Runs& runs) {
  std::vector<bool> dated(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (!is_digits(runs[i])) continue;
    const std::string_view run = runs[i];
    const bool goes_on = i + 2 < runs.size() && runs[i + 1].size() == 1;
    const bool is_year = run.size() == 4 && is_within(run, 1600, 2400) && goes_on &&
                         runs[i + 2].size() <= 3 &&
                         is_within(runs[i + 2], 1, runs[i + 2].size() == 3 ? 366 : 12);
    const bool follows_date = i >= 2 && dated[i - 2] && runs[i - 1].size() == 1;
    const bool is_time = (run.size() == 4 || run.size() == 6) && is_within(run.substr(0, 2), 0, 23);
    const bool follows_year = follows_date && runs[i - 2].size() == 4;
    // A counter that follows a date begins with zeros in every name, as a time of day seldom does.
    dated[i] = is_date(run) || is_year || follows_year ||
               (follows_date && (run.size() <= 2 || (is_time && !run.starts_with("00"))));
  }
  return dated;
}

/// Returns the first number that an otherwise even sequence lacks.
std::optional<std::int64_t> gap_in(const std::set<std::int64_t>& numbers) {
  std::map<std::int64_t, std::int64_t> steps;
  for (auto number = numbers.begin(); std::next(number) != numbers.end(); ++number)
    ++steps[*std::next(number) - *number];
  if (steps.size() < 2) return std::nullopt;
  const auto [step, even] = *steps.begin();
  if (std::ranges::any_of(steps,
                          [unit = step](const auto& other) { return other.first % unit != 0; }))
    return std::nullopt;

  // Three names such as 1, 2 and 10 are no sequence with a gap, but 1, 2 and 4 are.
  const std::int64_t uneven = std::ssize(numbers) - 1 - even;
  const std::int64_t missing =
      (*numbers.rbegin() - *numbers.begin()) / step + 1 - std::ssize(numbers);
  if (even < uneven || (even == uneven && missing >= std::ssize(numbers))) return std::nullopt;
  std::int64_t next = *numbers.begin();
  while (numbers.contains(next)) next += step;
  return next;
}

/// Minutes and seconds go from 59 to 00, which leaves out what only a counter would have.
bool are_times_of_day(const std::set<std::int64_t>& numbers, std::int64_t gap) {
  return gap % 100 >= 60 &&
         std::ranges::all_of(numbers, [](std::int64_t number) { return number % 100 < 60; });
}

/// Looks at one number of the names, among each group of those that begin alike.
std::optional<std::string> missing_at(const std::vector<Runs>& names, std::size_t place) {
  for (auto first = names.begin(), end = first; first != names.end(); first = end) {
    std::set<std::int64_t> numbers;
    for (; end != names.end() && std::equal(first->begin(), first->begin() + place, end->begin());
         ++end) {
      const std::optional<std::int64_t> number = toolkit::to_integer((*end)[place]);
      if (!number) return std::nullopt;
      numbers.insert(*number);
    }
    const std::optional<std::int64_t> gap = gap_in(numbers);
    if (!gap || (first->at(place).size() >= 4 && are_times_of_day(numbers, *gap))) continue;
    std::string name;
    for (std::size_t i = 0; const std::string_view run : *first) {
      const bool varies = std::any_of(first, end, [&](const Runs& each) { return each[i] != run; });
      name +=
          i == place ? fmt::format("{:0{}}", *gap, run.size()) : std::string(varies ? "*" : run);
      ++i;
    }
    return name;
  }
  return std::nullopt;
}

/// A number with its sign and its decimals, or the text between two numbers.
struct Token {
  [[nodiscard]] std::tuple<std::size_t, std::string_view, std::string_view> magnitude() const {
    return {digits.size(), digits, decimals};
  }

  /// A number sorts where a digit would among other letters.
  std::string_view text = "0";
  bool is_negative = false;
  std::string_view digits{};    ///< They lack leading zeros.
  std::string_view decimals{};  ///< They lack trailing zeros.
};

std::strong_ordering compare(const Token& one, const Token& other) {
  if (const auto order = one.text <=> other.text; order != 0) return order;
  if (one.is_negative != other.is_negative)
    return one.is_negative ? std::strong_ordering::less : std::strong_ordering::greater;
  return one.is_negative ? other.magnitude() <=> one.magnitude()
                         : one.magnitude() <=> other.magnitude();
}

/// Tells from all names whether their dashes are signs and their dots are decimal points.
class Notation {
 public:
  explicit Notation(const std::vector<Runs>& names) {
    std::set<std::size_t> widths;
    bool ends_in_zero = false;
    for (const Runs& runs : names) {
      for (std::size_t i = 0; i < runs.size(); ++i) {
        if (!is_digits(runs[i])) continue;
        if (i > 0 && !runs[i - 1].ends_with('-'))
          before_unsigned_.insert(runs[i - 1].substr(0, runs[i - 1].rfind('+')));
        if (!is_decimal(runs, i)) continue;
        widths.insert(runs[i + 2].size());
        ends_in_zero = ends_in_zero || (runs[i + 2].size() > 1 && runs[i + 2].ends_with('0'));
      }
    }
    // Nobody prints both 1.9 and 1.10 as fractions, so those are two counters.
    has_decimals_ = !ends_in_zero || widths.size() == 1;
  }

  [[nodiscard]] std::vector<Token> tokens_in(const Runs& runs) const {
    std::vector<Token> tokens;
    bool is_negative = false;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      std::string_view run = runs[i];
      if (!is_digits(run)) {
        const bool has_sign = i + 1 < runs.size() && ends_with_sign(run, i == 0);
        is_negative = has_sign && run.ends_with('-');
        run.remove_suffix(has_sign ? 1 : 0);
        if (!run.empty()) tokens.push_back({run});
        continue;
      }
      run.remove_prefix(std::min(run.find_first_not_of('0'), run.size()));
      Token& number = tokens.emplace_back(Token{.is_negative = is_negative, .digits = run});
      if (!has_decimals_ || !is_decimal(runs, i)) continue;
      i += 2;
      number.decimals = runs[i].substr(0, runs[i].find_last_not_of('0') + 1);
    }
    return tokens;
  }

 private:
  /// Three numbers with dots between them are a date or a version.
  static bool is_decimal(const Runs& runs, std::size_t at) {
    const auto is_dot = [&](std::size_t i) { return i + 1 < runs.size() && runs[i] == "."; };
    return is_dot(at + 1) && !is_dot(at + 3) && (at < 2 || !is_dot(at - 1));
  }

  /// The dash of `scan-1` only parts words, unless there is a `scan0` too.
  [[nodiscard]] bool ends_with_sign(std::string_view run, bool begins_name) const {
    if (!run.ends_with('-') && !run.ends_with('+')) return false;
    run.remove_suffix(1);
    if (run.empty()) return begins_name;
    return std::string_view("_=/").find(run.back()) != std::string_view::npos ||
           before_unsigned_.contains(run);
  }

  std::set<std::string_view> before_unsigned_;
  bool has_decimals_ = true;
};

}  // namespace

std::vector<std::size_t> natural_order(const std::vector<std::string>& names) {
  std::vector<Runs> runs(names.size());
  std::ranges::transform(names, runs.begin(), runs_in);
  const Notation notation(runs);
  std::vector<std::vector<Token>> tokens(names.size());
  std::ranges::transform(runs, tokens.begin(),
                         [&](const Runs& own) { return notation.tokens_in(own); });

  std::vector<std::size_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t one, std::size_t other) {
    const auto by_tokens =
        std::lexicographical_compare_three_way(tokens[one].begin(), tokens[one].end(),
                                               tokens[other].begin(), tokens[other].end(), compare);
    if (by_tokens != 0) return by_tokens < 0;
    return std::tie(names[one], one) < std::tie(names[other], other);
  });
  return order;
}

std::optional<std::string> first_missing(const std::vector<std::string>& names) {
  // Names of several forms, such as those of a dark frame and a scan, are sequences of their own.
  std::map<std::string, std::vector<Runs>> by_form;
  for (const std::string& name : names) {
    const Runs runs = runs_in(name);
    std::string form;
    for (const std::string_view run : runs) form += is_digits(run) ? "0" : run;
    by_form[form].push_back(runs);
  }
  for (const auto& [form, alike] : by_form) {
    // A counter may look like a date in some names, and a time of day like a counter.
    std::vector<std::size_t> dated(alike[0].size());
    for (const Runs& runs : alike) {
      for (std::size_t i = 0; const bool is_dated : dates_among(runs))
        dated[i++] += is_dated ? 1 : 0;
    }
    for (std::size_t place = 0; place < dated.size(); ++place) {
      if (!is_digits(alike[0][place]) || 2 * dated[place] > alike.size()) continue;
      if (auto missing = missing_at(alike, place)) return missing;
    }
  }
  return std::nullopt;
}

}  // namespace headrace::series
