#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include <headrace/dates.hpp>
#include <headrace/groups.hpp>
#include <headrace/metadata.hpp>
#include <headrace/stats.hpp>

#include "constant.hpp"

namespace headrace {

Reduction<std::int64_t> group_count(const AnyArray& keys) {
  toolkit::require_numbers("reduce: the keys", keys);
  return stats(keys).then([](const Stats& found) -> std::int64_t {
    if (!(found.max >= 0)) return 0;
    if (found.max < static_cast<double>(max_groups)) return std::llrint(std::floor(found.max)) + 1;
    throw ValueError(fmt::format(
        "reduce: the largest key is {}, and the limit is {}; `regions` takes labels of any size",
        found.max, max_groups - 1));
  });
}

Groups calendar_groups(const AnyArray& array, std::string_view coordinate, Period period) try {
  const Metadata metadata = array.metadata();
  const Variable* times = metadata.variable(coordinate);
  if (!times) times = metadata.coordinate(metadata.axis(coordinate));
  if (!times || times->dimensions.size() != 1 || !times->dimensions[0].axis)
    throw UsageError(fmt::format("{} is no list of dates along an axis", coordinate));

  // These are xarray's names, in the order of the periods.
  constexpr std::array names{"year", "month", "day", "dayofyear", "hour"};
  constexpr std::array parts{&DateAndHour::year, &DateAndHour::month, &DateAndHour::day,
                             &DateAndHour::day_of_year, &DateAndHour::hour};
  const auto part = parts.at(static_cast<std::size_t>(period));
  const std::vector<std::optional<DateAndHour>> dates = dates_of(*times);
  std::set<int> occurring;
  for (const auto& date : dates) {
    if (date) occurring.insert((*date).*part);
  }
  const std::vector<long double> labels(occurring.begin(), occurring.end());
  HostArray keys(Shape{std::ssize(dates)}, DType::int32);
  for (std::int64_t i = 0; const auto& date : dates)
    keys.set(i++, date ? std::ranges::lower_bound(labels, (*date).*part) - labels.begin() : -1);

  const char* name = names.at(static_cast<std::size_t>(period));
  return {kernels::array_of(fmt::format("{}.{}", coordinate, name), std::move(keys)),
          std::ssize(labels),
          name,
          HostArray(labels, DType::int64),
          {times->dimensions[0].axis.value_or(0)}};
} catch (Error& error) {
  error.locate("reduce: the keys");
  throw;
}

}  // namespace headrace
