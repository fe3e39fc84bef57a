#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <headrace/dates.hpp>

namespace headrace::detail {

/// xarray stores a missing time or duration as the lowest int64, and declares no fill value.
inline constexpr long double not_a_time = -0x1p63L;

/// CF's calendars. The standard one is Julian before 15 October 1582, and Gregorian from then on.
enum class Calendar : std::uint8_t { standard, gregorian, julian, no_leap, all_leap, days_360 };

/// What the numbers of a coordinate mean that has units such as `days since 1970-01-01`.
class TimeScale {
 public:
  /// Returns nothing unless the variable's units and calendar are ones that CF defines.
  static std::optional<TimeScale> of(const Variable& variable);

  /// Returns the seconds from a fixed day of the calendar to a value, in UTC.
  [[nodiscard]] long double instant_of(long double value) const { return epoch_ + value * unit_; }

  /// The standard calendar and the proleptic one count the same days.
  [[nodiscard]] bool has_calendar_of(const TimeScale& other) const {
    return calendar_ == other.calendar_ ||
           std::max(calendar_, other.calendar_) <= Calendar::gregorian;
  }

  /// Returns the factor and the shift that turn a value into one of another scale.
  /// They are whole numbers wherever only rounding would keep them from that.
  [[nodiscard]] std::pair<long double, long double> conversion_to(const TimeScale& other) const;

  [[nodiscard]] long double unit_seconds() const { return unit_; }

  /// Returns the values as ISO dates, with the time of day unless all are at midnight. A missing
  /// one is `NaT`. It returns nothing if any lies outside the years 0 to 9999.
  [[nodiscard]] std::optional<std::vector<std::string>> spelled(const HostArray& values) const;

  /// The same as numbers.
  [[nodiscard]] std::optional<std::vector<std::optional<DateAndHour>>> dates(
      const HostArray& values) const;

  friend bool operator==(const TimeScale&, const TimeScale&) = default;

 private:
  /// Counts the microseconds since the year 0 began. The count of a missing value is negative.
  [[nodiscard]] std::optional<std::vector<std::int64_t>> instants_of(const HostArray& values) const;

  Calendar calendar_{};
  long double unit_ = 0;   ///< In seconds.
  long double epoch_ = 0;  ///< In seconds.
};

}  // namespace headrace::detail
