#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include <headrace/detail/calendar.hpp>
#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace::detail {
namespace {

constexpr std::int64_t day_seconds = 86'400;
constexpr std::int64_t micro = 1'000'000;
constexpr std::int64_t missing_instant = -day_seconds * micro;
constexpr int last_year = 9999;

struct Date {
  int year;
  int month = 1;
  int day = 1;

  friend auto operator<=>(const Date&, const Date&) = default;
};

constexpr Date first_gregorian_day{1582, 10, 15};

/// Counts the days since the year 0 began. The Julian and Gregorian counts agree on any one day.
std::int64_t day_number(Calendar calendar, const Date& date) {
  using enum Calendar;
  const std::int64_t year = date.year;
  if (calendar == days_360) return 360 * year + std::int64_t{30} * (date.month - 1) + date.day - 1;
  if (calendar == standard) calendar = date < first_gregorian_day ? julian : gregorian;
  // A year's own leap day counts from March on.
  const std::int64_t leap_candidates = year + (date.month > 2 ? 1 : 0);
  std::int64_t leap_days = calendar == all_leap ? leap_candidates : 0;
  if (calendar == julian) leap_days = ceil_div(leap_candidates, 4) - 2;
  if (calendar == gregorian) {
    leap_days = ceil_div(leap_candidates, 4) - ceil_div(leap_candidates, 100) +
                ceil_div(leap_candidates, 400);
  }
  constexpr std::array before_month{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  return 365 * year + leap_days + before_month.at(date.month - 1) + date.day - 1;
}

Date date_of(Calendar calendar, std::int64_t day) {
  Date date{static_cast<int>(day / 366)};
  while (day_number(calendar, {date.year + 1}) <= day) ++date.year;
  while (date.month < 12 && day_number(calendar, {date.year, date.month + 1}) <= day) ++date.month;
  // October 1582 lacks ten days in the standard calendar.
  if (calendar == Calendar::standard && date.year == 1582 && date.month == 10 &&
      day >= day_number(calendar, first_gregorian_day)) {
    date = first_gregorian_day;
  }
  date.day += static_cast<int>(day - day_number(calendar, date));
  return date;
}

/// Reads a reference time such as `1970-1-1`, `2011-05-20T10:54:16Z` or `1992-10-8 15:15:42.5
/// -6:00`.
class EpochParser {
 public:
  explicit EpochParser(std::string_view text) : rest_(text) {}

  std::optional<long double> seconds_in(Calendar calendar) {
    Date date{number<int>()};
    if (take("-")) date.month = number<int>();
    if (take("-")) date.day = number<int>();
    if (date.year < 0 || date.year > last_year || date.month < 1 || date.month > 12) return {};
    long double seconds = day_number(calendar, date) * day_seconds;
    take(" t");
    if (starts_with_digit()) seconds += time_of_day();
    take(" ");
    if (const bool east = rest_.starts_with('+'); take("+-") || starts_with_digit())
      seconds += (east ? -1 : 1) * time_of_day();
    const bool is_utc = rest_.empty() || rest_ == "z" || rest_ == "utc" || rest_ == "gmt";
    return is_utc && !failed_ ? std::optional(seconds) : std::nullopt;
  }

 private:
  long double time_of_day() {
    const int hours = number<int>();
    if (hours >= 100) return 3600.0L * std::floor(hours / 100.0L) + 60.0L * (hours % 100);
    const int minutes = take(":") ? number<int>() : 0;
    return 3600.0L * hours + 60.0L * minutes + (take(":") ? number<double>() : 0);
  }

  template <class Number>
  Number number() {
    Number value{};
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    failed_ = failed_ || error != std::errc{};
    rest_.remove_prefix(end - rest_.begin());
    return value;
  }

  /// Skips all of these letters that come next, and says if there were any.
  bool take(std::string_view letters) {
    const std::size_t count = std::min(rest_.find_first_not_of(letters), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  [[nodiscard]] bool starts_with_digit() const { return rest_.find_first_of("0123456789") == 0; }

  std::string_view rest_;
  bool failed_ = false;
};

template <class Value>
std::optional<Value> looked_up(const std::map<std::string_view, Value>& table,
                               std::string_view word) {
  const auto found = table.find(word);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

std::optional<long double> seconds_in_unit(std::string_view unit) {
  if (unit.size() > 2 && unit.ends_with('s')) unit.remove_suffix(1);
  static const std::map<std::string_view, long double> units{
      {"nanosecond", 1e-9L}, {"ns", 1e-9L}, {"microsecond", 1e-6L},
      {"us", 1e-6L},         {"ms", 1e-3L}, {"millisecond", 1e-3L},
      {"second", 1},         {"sec", 1},    {"s", 1},
      {"minute", 60},        {"min", 60},   {"hour", 3600},
      {"hr", 3600},          {"h", 3600},   {"day", day_seconds},
      {"d", day_seconds}};
  return looked_up(units, unit);
}

std::optional<Calendar> calendar_named(std::string_view name) {
  using enum Calendar;
  static const std::map<std::string_view, Calendar> calendars{
      {"standard", standard}, {"gregorian", standard}, {"proleptic_gregorian", gregorian},
      {"julian", julian},     {"noleap", no_leap},     {"365_day", no_leap},
      {"all_leap", all_leap}, {"366_day", all_leap},   {"360_day", days_360}};
  return looked_up(calendars, name);
}

}  // namespace

std::optional<TimeScale> TimeScale::of(const Variable& variable) {
  constexpr std::string_view since = " since ";
  const std::string units = lower_case(variable.attributes.text("units").value_or(""));
  const std::size_t split = units.find(since);
  const auto calendar =
      calendar_named(lower_case(variable.attributes.text("calendar").value_or("standard")));
  if (!variable.dtype || split == std::string::npos || !calendar) return std::nullopt;
  const std::string_view text = units;
  const std::string_view unit_name = trim(text.substr(0, split));
  auto unit = seconds_in_unit(unit_name);
  // Only in this calendar do all months have one length.
  if (calendar == Calendar::days_360 && (unit_name == "months" || unit_name == "month"))
    unit = 30 * day_seconds;
  const auto epoch = EpochParser(trim(text.substr(split + since.size()))).seconds_in(*calendar);
  if (!unit || !epoch) return std::nullopt;
  TimeScale scale;
  scale.calendar_ = *calendar;
  scale.unit_ = *unit;
  scale.epoch_ = *epoch;
  return scale;
}

std::pair<long double, long double> TimeScale::conversion_to(const TimeScale& other) const {
  const auto whole_within = [](long double value, long double error) {
    return std::abs(value - std::round(value)) <= error ? std::round(value) : value;
  };
  const auto ratio = [&](long double one, long double another) {
    return whole_within(one / another, 1e-15L * std::abs(one / another));
  };
  // An epoch is some 10^11 seconds, so it is good to a hundredth of a microsecond.
  const long double microseconds = whole_within((epoch_ - other.epoch_) * micro, 0.02L);
  return {ratio(unit_, other.unit_), ratio(microseconds, other.unit_ * micro)};
}

std::optional<std::vector<std::int64_t>> TimeScale::instants_of(const HostArray& values) const {
  const long double end = day_number(calendar_, {last_year + 1}) * day_seconds;
  std::vector<std::int64_t> instants;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    const long double instant = instant_of(values.number(i));
    const bool is_missing = std::isnan(instant) || values.number(i) == not_a_time;
    if (!is_missing && !(instant >= 0 && instant < end)) return std::nullopt;
    instants.push_back(is_missing ? missing_instant : std::llround(instant * micro));
  }
  return instants;
}

std::optional<std::vector<std::optional<DateAndHour>>> TimeScale::dates(
    const HostArray& values) const {
  const auto instants = instants_of(values);
  if (!instants) return std::nullopt;
  std::vector<std::optional<DateAndHour>> all;
  for (const std::int64_t instant : *instants) {
    std::optional<DateAndHour>& date = all.emplace_back();
    if (instant == missing_instant) continue;
    // Days that are stored as floats often fall a few microseconds short of their hour.
    const std::int64_t second = (instant + micro / 1000) / micro;
    const std::int64_t number = second / day_seconds;
    const auto [year, month, day] = date_of(calendar_, number);
    date = {year, month, day, static_cast<int>(number - day_number(calendar_, {year}) + 1),
            static_cast<int>(second % day_seconds / 3600)};
  }
  return all;
}

std::optional<std::vector<std::string>> TimeScale::spelled(const HostArray& values) const {
  const auto known = instants_of(values);
  if (!known) return std::nullopt;
  const std::vector<std::int64_t>& instants = *known;
  const auto all_divide_by = [&](std::int64_t period) {
    return std::ranges::all_of(instants, [&](std::int64_t each) { return each % period == 0; });
  };
  const bool has_times = !all_divide_by(day_seconds * micro);
  const bool has_fractions = !all_divide_by(micro);
  std::vector<std::string> dates;
  for (const std::int64_t instant : instants) {
    if (instant == missing_instant) {
      dates.emplace_back("NaT");
      continue;
    }
    const std::int64_t second = instant / micro % day_seconds;
    const auto [year, month, day] = date_of(calendar_, instant / micro / day_seconds);
    std::string& text = dates.emplace_back(fmt::format("{:04}-{:02}-{:02}", year, month, day));
    if (has_times)
      text += fmt::format(" {:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
    if (has_fractions) text += fmt::format(".{:06}", instant % micro);
  }
  return dates;
}

}  // namespace headrace::detail

std::vector<std::optional<headrace::DateAndHour>> headrace::dates_of(const Variable& variable) {
  const auto scale = detail::TimeScale::of(variable);
  if (!scale) {
    throw UsageError(fmt::format(
        "{} holds no dates; it needs units such as 'days since 1970-01-01', and a calendar of CF's",
        variable.name));
  }
  const Variable centres = centres_of(unpacked(variable));
  if (const auto dates = scale->dates(centres.read(Box::whole(centres.shape())))) return *dates;
  throw UsageError(fmt::format("{} has dates outside the years 0 to 9999", variable.name));
}
