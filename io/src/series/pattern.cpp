#include "pattern.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fnmatch.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "stray_files.hpp"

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
    if (!gap) continue;
    std::string name;
    for (std::size_t i = 0; const std::string_view run : *first)
      name += i++ == place ? fmt::format("{:0{}}", *gap, run.size()) : std::string(run);
    return name;
  }
  return std::nullopt;
}

}  // namespace

bool has_wildcards(std::string_view name) {
  return name.find_first_of("*?") != std::string_view::npos ||
         name.find(']', name.find('[')) != std::string_view::npos;
}

std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code unseen;
  for (std::filesystem::directory_iterator entry(folder.empty() ? "." : folder, unseen), end;
       !unseen && entry != end; entry.increment(unseen))
    names.push_back(entry->path().filename());
  if (unseen && unseen != std::errc::not_a_directory &&
      unseen != std::errc::no_such_file_or_directory)
    throw IoError(fmt::format("could not list {}: {}", folder, unseen.message()));
  return names;
}

std::vector<std::string> matches_of(const std::string& pattern, const ListNames& list) {
  std::vector<std::string> paths{""};
  bool has_matched = false;
  for (const std::filesystem::path& step : std::filesystem::path(pattern)) {
    const std::string part = step;
    if (part.empty()) continue;
    for (const std::filesystem::path folder : std::exchange(paths, {})) {
      const bool is_plain = !has_wildcards(part);
      const std::vector<std::string> names =
          is_plain && !has_matched ? std::vector{part} : list(folder);
      if (std::ranges::count(names, part) > 0) {
        paths.push_back(folder / part);
        continue;
      }
      for (const std::string& name : names) {
        const bool is_shard =
            name.find(".shard-") != std::string::npos && part.find("shard") == std::string::npos;
        if (!is_shard && !io::is_stray(name) &&
            fnmatch(part.c_str(), name.c_str(), FNM_PERIOD | FNM_NOESCAPE) == 0)
          paths.push_back(folder / name);
      }
      if (paths.size() > max_parts)
        throw UsageError(
            fmt::format("{} matches more names than the limit of {}", pattern, max_parts));
    }
    has_matched = has_matched || has_wildcards(part);
  }
  return paths;
}

bool is_naturally_before(std::string_view one, std::string_view other) {
  const auto key_of = [](std::string_view run) {
    // A number sorts where its first digit would among other letters, and then by its value.
    if (!is_digits(run)) return std::tuple(run, std::size_t{0}, std::string_view());
    run.remove_prefix(std::min(run.find_first_not_of('0'), run.size()));
    return std::tuple(decimal_digits.substr(0, 1), run.size(), run);
  };
  std::string_view left = one;
  std::string_view right = other;
  while (!left.empty() && !right.empty()) {
    if (const auto order = key_of(take_run(left)) <=> key_of(take_run(right)); order != 0)
      return order < 0;
  }
  return left.empty() == right.empty() ? one < other : left.empty();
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
