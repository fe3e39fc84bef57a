#pragma once

#include <algorithm>
#include <map>

#include <headrace/detail/device.hpp>

namespace headrace::detail {

/// The times at which something was busy, told in nearly any order.
class Coverage {
 public:
  /// Calls `body(part)` with each part of the interval that no earlier one covers.
  template <class Body>
  void add(Interval interval, const Body& body) {
    Clock::time_point reached = interval.begin;
    auto other = begins_by_end_.upper_bound(interval.begin);
    bool overlaps = false;
    for (; other != begins_by_end_.end() && other->second < interval.end;
         other = begins_by_end_.erase(other)) {
      if (reached < other->second) body(Interval{reached, other->second});
      interval.begin = std::min(interval.begin, other->second);
      reached = other->first;
      overlaps = true;
    }
    if (reached < interval.end || !overlaps) body(Interval{reached, interval.end});
    begins_by_end_.emplace(std::max(reached, interval.end), interval.begin);
    if (begins_by_end_.size() > remembered) begins_by_end_.erase(begins_by_end_.begin());
  }

 private:
  /// More than the pieces of the chunks that are in flight together.
  static constexpr std::size_t remembered = 1024;

  std::map<Clock::time_point, Clock::time_point> begins_by_end_;
};

}  // namespace headrace::detail
