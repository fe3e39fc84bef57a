#pragma once

#include <optional>
#include <vector>

#include <headrace/variable.hpp>

namespace headrace {

/// An instant in UTC, by the calendar of the variable that holds it. Months and days count from 1.
struct DateAndHour {
  int year;
  int month;
  int day;
  int day_of_year;
  int hour;
};

/// Returns the dates that a variable stands for, with nothing for each that is missing.
/// @throws UsageError unless it has CF's units of time, such as `days since 1970-01-01`, and all of
/// its dates lie in the years 0 to 9999.
std::vector<std::optional<DateAndHour>> dates_of(const Variable& variable);

}  // namespace headrace
