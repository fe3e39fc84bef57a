#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/host_array.hpp>
#include <headrace/reduction.hpp>

namespace headrace {

/// Says to which group each element of some axes belongs, for `project`.
struct Groups {
  /// Whole numbers of any type. An element whose key is negative or NaN is left out. A fraction, or
  /// a key of `count` or more, fails the run with a ValueError.
  AnyArray keys;
  std::int64_t count;
  /// The name of the result's axis of keys.
  std::string name{"key"};
  /// The coordinates along that axis. By default they are the keys, if the array's axes have names
  /// or the result has no other axis.
  std::optional<HostArray> labels{};
  /// The array's axes along which the keys run. By default they are those of the same names, or
  /// else the last ones of the axes that are reduced.
  std::vector<int> axes{};
};

/// No reduction has more groups.
inline constexpr std::int64_t max_groups = (std::int64_t{1} << 31) - 1;

/// One more than the largest key, or 0 if none is 0 or more. It fails with a ValueError past
/// `max_groups`.
Reduction<std::int64_t> group_count(const AnyArray& keys);

enum class Period : std::uint8_t { year, month, day, day_of_year, hour };

/// Groups an axis by a part of the dates in its coordinate, by that one's CF calendar. There is a
/// group for each value that occurs, in rising order. An element whose date is missing is in none.
/// @throws UsageError if the array has no such list of dates.
Groups calendar_groups(const AnyArray& array, std::string_view coordinate, Period period);

}  // namespace headrace
