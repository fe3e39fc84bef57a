#include "variable_steps.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include <headrace/detail/calendar.hpp>

#include "attribute_rules.hpp"

namespace headrace::detail {
namespace {

/// The most elements that one read takes in order to pick or join some of them.
constexpr std::int64_t read_elements = 1 << 20;

/// A row-major array as three axes: those before a dimension, the dimension, and those after it.
struct Around {
  Around(const Shape& shape, int dimension) : length(shape[dimension]) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (axis != dimension) (axis < dimension ? outer : inner) *= shape[axis];
    }
  }

  [[nodiscard]] std::int64_t offset(std::int64_t before, std::int64_t at,
                                    std::int64_t after) const {
    return (before * length + at) * inner + after;
  }

  /// Returns how many elements of the dimension one read may span.
  [[nodiscard]] std::int64_t span() const {
    return std::max<std::int64_t>(read_elements / std::max<std::int64_t>(outer * inner, 1), 1);
  }

  template <class Body>
  void for_each_line(const Body& body) const {
    for (std::int64_t before = 0; before < outer; ++before) {
      for (std::int64_t after = 0; after < inner; ++after) body(before, after);
    }
  }

  std::int64_t outer = 1;
  std::int64_t length;
  std::int64_t inner = 1;
};

/// Element i of the result is element `index_of(i)` of the variable.
Variable gathered(Variable variable, int dimension, std::int64_t count,
                  std::function<std::int64_t(std::int64_t)> index_of) {
  variable.dimensions[dimension].length = count;
  follow_elements(variable.attributes);
  variable.read = [read = variable.read, dtype = variable.dtype, dimension,
                   index_of = std::move(index_of)](const Box& box) {
    HostArray result(box.shape, dtype);
    const Around to(box.shape, dimension);
    const auto index_at = [&](std::int64_t at) { return index_of(box.origin[dimension] + at); };
    for (std::int64_t begin = 0, end = 0; begin < to.length; begin = end) {
      std::int64_t low = index_at(begin);
      std::int64_t high = low;
      for (; end < to.length; ++end) {
        const std::int64_t index = index_at(end);
        if (std::max(high, index) - std::min(low, index) >= to.span()) break;
        low = std::min(low, index);
        high = std::max(high, index);
      }
      Box covering = box;
      covering.set(dimension, low, high + 1);
      const HostArray part = read(covering);
      const Around from(covering.shape, dimension);
      to.for_each_line([&](std::int64_t before, std::int64_t after) {
        for (std::int64_t at = begin; at < end; ++at) {
          result.copy(to.offset(before, at, after), part,
                      from.offset(before, index_at(at) - low, after));
        }
      });
    }
    return result;
  };
  return variable;
}

/// Returns the whole turns, in degrees, that bring a longitude nearest to another.
long double turns_towards(long double longitude, long double other) {
  return std::abs(longitude - other) > 180 ? 360 * std::round((other - longitude) / 360) : 0;
}

/// What is known of the values of one bin. NaN is left out.
struct BinTotals {
  void add(long double value, bool wraps) {
    if (std::isnan(value) || value == not_a_time) return;
    if (count++ == 0) first = low = high = value;
    // The mean of 179 and -179 degrees lies between them on the globe.
    if (wraps && count > 1) value += turns_towards(value, previous);
    previous = value;
    sum += value;
    low = std::min(low, value);
    high = std::max(high, value);
  }

  std::int64_t count = 0;
  long double sum = 0;
  long double first = NAN;
  long double previous = 0;
  long double low = NAN;
  long double high = NAN;
};

std::vector<BinTotals> totals_of(const Variable& variable, int dimension, std::int64_t factor,
                                 bool wraps, const Box& bins) {
  std::vector<BinTotals> totals(bins.size());
  const Around to(bins.shape, dimension);
  const std::int64_t end = bins.end(dimension) * factor;
  for (std::int64_t begin = bins.origin[dimension] * factor; begin < end; begin += to.span()) {
    Box box = bins;
    box.set(dimension, begin, std::min(begin + to.span(), end));
    const HostArray part = variable.read(box);
    const Around from(box.shape, dimension);
    from.for_each_line([&](std::int64_t before, std::int64_t after) {
      for (std::int64_t at = 0; at < from.length; ++at) {
        const std::int64_t bin = (begin + at) / factor - bins.origin[dimension];
        totals[to.offset(before, bin, after)].add(part.number(from.offset(before, at, after)),
                                                  wraps);
      }
    });
  }
  return totals;
}

/// A bin reaches from the lowest of its cells' bounds to the highest, in the order of the first.
HostArray joined_bounds(const Variable& bounds, int dimension, std::int64_t factor, bool wraps,
                        const Box& box) {
  Box both = box;
  both.set(1, 0, 2);
  const std::vector<BinTotals> totals = totals_of(bounds, dimension, factor, wraps, both);
  HostArray result(box.shape, bounds.dtype);
  for (std::int64_t i = 0; i < result.size(); ++i) {
    const Index position = position_in(box, i);
    const BinTotals& one = totals[2 * (position[0] - box.origin[0])];
    const BinTotals& other = totals[2 * (position[0] - box.origin[0]) + 1];
    const long double shift = wraps ? turns_towards(other.first, one.first) : 0;
    const bool is_lower = (position[1] == 0) == (one.first <= other.first + shift);
    result.set(i, is_lower ? std::fmin(one.low, other.low + shift)
                           : std::fmax(one.high, other.high + shift));
  }
  return result;
}

}  // namespace

Variable sliced(Variable variable, int dimension, std::int64_t start, std::int64_t count,
                std::int64_t step) {
  if (variable.holds_edges && std::abs(step) > 1) variable = centres_of(variable);
  if (variable.holds_edges) {
    start += step < 0 ? 1 : 0;
    ++count;
  }
  return gathered(std::move(variable), dimension, count,
                  [=](std::int64_t i) { return start + i * step; });
}

Variable taken(const Variable& variable, int dimension, std::vector<std::int64_t> indices) {
  const std::int64_t count = std::ssize(indices);
  return gathered(centres_of(variable), dimension, count,
                  [list = std::make_shared<const std::vector<std::int64_t>>(std::move(indices))](
                      std::int64_t i) { return (*list)[i]; });
}

Variable picked(const Variable& variable, int dimension, std::int64_t index) {
  Variable result = sliced(centres_of(variable), dimension, index, 1, 1);
  result.dimensions.erase(result.dimensions.begin() + dimension);
  result.read = [read = result.read, dimension](const Box& box) {
    Box wider;
    for (int axis = 0, kept = 0; axis <= box.rank(); ++axis) {
      wider.origin.push_back(axis == dimension ? 0 : box.origin[kept]);
      wider.shape.push_back(axis == dimension ? 1 : box.shape[kept++]);
    }
    const HostArray part = read(wider);
    HostArray values(box.shape, part.dtype());
    for (std::int64_t i = 0; i < values.size(); ++i) values.copy(i, part, i);
    return values;
  };
  if (result.role == Variable::Role::coordinate) result.role = Variable::Role::auxiliary;
  return result;
}

std::optional<Variable> binned(const Variable& variable, int dimension, std::int64_t factor,
                               bool wraps) {
  const std::int64_t length = variable.dimensions[dimension].length;
  if (variable.holds_edges) {
    return gathered(variable, dimension, (length - 1) / factor + 1,
                    [factor](std::int64_t i) { return i * factor; });
  }
  const bool is_bounds =
      std::ranges::any_of(variable.dimensions, [](const auto& each) { return !each.axis; });
  const bool has_two_ends =
      variable.dimensions.size() == 2 && dimension == 0 && variable.dimensions[1].length == 2;
  if (!variable.dtype || variable.role == Variable::Role::mask || (is_bounds && !has_two_ends))
    return std::nullopt;

  const Variable numbers = unpacked(variable);
  Variable result = numbers;
  result.dimensions[dimension].length = length / factor;
  follow_values(result.attributes, Meaning::same_quantity);
  follow_elements(result.attributes);
  if (is_bounds) {
    result.read = [=](const Box& box) {
      return joined_bounds(numbers, dimension, factor, wraps, box);
    };
    return result;
  }
  if (result.dtype != DType::float32) result.dtype = DType::float64;
  result.read = [=, dtype = result.dtype](const Box& box) {
    HostArray values(box.shape, dtype);
    for (std::int64_t i = 0;
         const BinTotals& bin : totals_of(numbers, dimension, factor, wraps, box)) {
      const bool sums = numbers.role == Variable::Role::measure;
      values.set(i++, bin.count == 0 ? NAN : bin.sum / (sums ? 1 : bin.count));
    }
    return values;
  };
  return result;
}

Variable in_order_of_axes(Variable variable) {
  const std::vector<Variable::Dimension> before = variable.dimensions;
  std::vector<int> order(before.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int each) { return before[each].axis.value_or(max_rank + each); });
  if (std::ranges::is_sorted(order)) return variable;
  for (std::size_t i = 0; i < order.size(); ++i) variable.dimensions[i] = before[order[i]];
  variable.read = [read = variable.read, order](const Box& box) {
    Box stored = box;
    for (int i = 0; i < box.rank(); ++i) stored.set(order[i], box.origin[i], box.end(i));
    const HostArray part = read(stored);
    HostArray values(box.shape, part.dtype());
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const Index position = position_in(box, i);
      Index there = position;
      for (int axis = 0; axis < box.rank(); ++axis) there[order[axis]] = position[axis];
      values.copy(i, part, stored.offset_of(there));
    }
    return values;
  };
  return variable;
}

Variable holding(Variable variable, HostArray values) {
  variable.dtype = values.dtype();
  variable.read = [all = std::make_shared<const HostArray>(std::move(values))](const Box& box) {
    const Box whole = Box::whole(all->shape());
    HostArray part(box.shape, all->dtype());
    for (std::int64_t i = 0; i < part.size(); ++i)
      part.copy(i, *all, whole.offset_of(position_in(box, i)));
    return part;
  };
  return variable;
}

}  // namespace headrace::detail
