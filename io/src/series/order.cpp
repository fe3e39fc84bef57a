#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/joining.hpp>

#include "part.hpp"

namespace headrace::series {
namespace {

/// The coordinates of all parts along the first axis, in one unit.
class Coordinates {
 public:
  Coordinates(const std::vector<Part>& parts, const Variable& joined)
      : parts_(parts),
        variable_(joined),
        values_(unpacked(joined).read(Box::whole(joined.shape()))) {
    for (const Part& part : parts) begins_.push_back(begins_.back() + part.length);
  }

  [[nodiscard]] long double first(std::size_t part) const { return values_.number(begins_[part]); }
  [[nodiscard]] long double last(std::size_t part) const {
    return values_.number(begins_[part + 1] - 1);
  }

  /// Returns 1 if no part's values fall, -1 if none's rise, and otherwise 0.
  [[nodiscard]] int direction() const {
    bool rises = false;
    bool falls = false;
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      for (std::int64_t i = begins_[part]; i < begins_[part + 1]; ++i) {
        if (std::isnan(values_.number(i))) return 0;
        if (i == begins_[part]) continue;
        rises = rises || values_.number(i) > values_.number(i - 1);
        falls = falls || values_.number(i) < values_.number(i - 1);
      }
    }
    if (rises && falls) return 0;
    return falls ? -1 : 1;
  }

  void require_no_repeat() const {
    std::vector<std::pair<long double, std::int64_t>> sorted;
    for (std::int64_t i = 0; i < values_.size(); ++i) {
      if (!std::isnan(values_.number(i))) sorted.emplace_back(values_.number(i), i);
    }
    std::ranges::sort(sorted);
    for (std::size_t i = 1; i < sorted.size(); ++i) {
      const auto [value, place] = sorted[i];
      const Part& earlier = part_at(sorted[i - 1].second);
      if (value != sorted[i - 1].first || &earlier == &part_at(place)) continue;
      throw IoError(
          fmt::format("{} repeats the {} {} of {}; leave one out, or give each file an index of "
                      "its own with --stack",
                      part_at(place).name, variable_.name, spelled(variable_, {{place}, {1}})[0],
                      earlier.name));
    }
  }

 private:
  [[nodiscard]] const Part& part_at(std::int64_t index) const {
    return parts_[std::ranges::upper_bound(begins_, index) - begins_.begin() - 1];
  }

  const std::vector<Part>& parts_;
  Variable variable_;
  HostArray values_;
  std::vector<std::int64_t> begins_{0};
};

}  // namespace

bool put_in_order(std::vector<Part>& parts) {
  const Variable* own = parts[0].metadata.coordinate(0);
  if (!own || !own->dtype) return false;
  std::vector<Metadata> each(parts.size());
  std::ranges::transform(parts, each.begin(), &Part::metadata);
  const Metadata all = joined(each, 0);
  const Variable* coordinate = all.coordinate(0);
  if (!coordinate) return false;

  const Coordinates coordinates(parts, *coordinate);
  coordinates.require_no_repeat();
  const int direction = coordinates.direction();
  if (direction == 0) return false;

  std::vector<std::size_t> order(parts.size());
  std::iota(order.begin(), order.end(), 0);
  const auto empty =
      std::ranges::partition(order, [&](std::size_t i) { return parts[i].length > 0; });
  const std::span with_values(order.begin(), empty.begin());
  std::ranges::sort(with_values, {},
                    [&](std::size_t i) { return direction * coordinates.first(i); });
  const auto overlap =
      std::ranges::adjacent_find(with_values, [&](std::size_t one, std::size_t next) {
        return direction * coordinates.last(one) > direction * coordinates.first(next);
      });
  if (overlap != with_values.end()) {
    throw IoError(fmt::format("the {} of {} begins before that of {} ends", coordinate->name,
                              parts[overlap[1]].name, parts[overlap[0]].name));
  }

  rearrange(parts, order);
  return true;
}

void rearrange(std::vector<Part>& parts, const std::vector<std::size_t>& order) {
  std::vector<Part> sorted;
  sorted.reserve(parts.size());
  for (const std::size_t i : order) sorted.push_back(std::move(parts[i]));
  parts = std::move(sorted);
}

}  // namespace headrace::series
