#pragma once

// What a group's elements are added up to, for each kind of statistic. Each kind gives its result
// as the bits of a float64 or of a 64-bit integer.

#include <cmath>
#include <cstdint>

#include <headrace/project.hpp>

#include "deviations.hpp"
#include "elements.hpp"
#include "keys.hpp"

namespace headrace::kernels {

/// The elements of a chunk, with their weights if they have any.
struct Terms {
  template <class Number>
  [[nodiscard]] HEADRACE_HD Number value(std::int64_t offset) const {
    return values.at<Number>(offset);
  }
  [[nodiscard]] HEADRACE_HD double weight(std::int64_t offset) const {
    return weights.data ? weights.at<double>(offset) : 1;
  }

  Elements values;
  Elements weights;
};

/// Some terms that have been converted, so that the CPU's loop over them has no
/// branch on their type.
template <class Number, int Width, bool HasWeights>
struct ConvertedTerms {
  template <class OffsetOf>
  HEADRACE_HD ConvertedTerms(const Terms& terms, const OffsetOf& offset_of, int count) {
    terms.values.copy(offset_of, count, values);
    if constexpr (HasWeights) terms.weights.copy(offset_of, count, weights);
  }

  template <class Wanted>
  [[nodiscard]] HEADRACE_HD Wanted value(std::int64_t i) const {
    return static_cast<Wanted>(values[i]);
  }
  [[nodiscard]] HEADRACE_HD double weight(std::int64_t i) const {
    return HasWeights ? weights[i] : 1;
  }

  Number values[Width];
  double weights[Width];
};

/// The fields that all kinds have.
struct Asked {
  Statistic statistic;
  DType number;  ///< The input's `sum_type`, or float64 with weights.
};

struct ResultBits {
  template <class Number>
  HEADRACE_HD static ResultBits of(Number value) {
    return {toolkit::bit_cast<std::uint64_t>(value), true};
  }

  std::uint64_t bits;
  bool fits;
};

/// For `sum`, `mean` and `count`.
struct RealSums : Asked {
  struct Total {
    double sum;
    double weight;
  };

  HEADRACE_HD static Total identity() { return {0, 0}; }
  template <class AnyTerms>
  HEADRACE_HD static Total of(const AnyTerms& terms, std::int64_t offset, std::int64_t /*index*/) {
    const auto value = terms.template value<double>(offset);
    const double weight = terms.weight(offset);
    // An infinite value whose weight is 0 would otherwise make its sum NaN.
    const bool counts = !std::isnan(value) && !std::isnan(weight) && weight != 0;
    return {counts ? value * weight : 0, counts ? weight : 0};
  }
  HEADRACE_HD static Total add(const Total& a, const Total& b) {
    return {a.sum + b.sum, a.weight + b.weight};
  }
  [[nodiscard]] HEADRACE_HD ResultBits result(const Total& total) const {
    if (statistic == Statistic::count)
      return ResultBits::of(static_cast<std::int64_t>(total.weight));
    return ResultBits::of(statistic == Statistic::sum ? total.sum : total.sum / total.weight);
  }
};

struct IntegerSums : Asked {
  using Total = __int128_t;

  HEADRACE_HD static Total identity() { return 0; }
  template <class AnyTerms>
  [[nodiscard]] HEADRACE_HD Total of(const AnyTerms& terms, std::int64_t offset,
                                     std::int64_t /*index*/) const {
    if (number == DType::uint64) return terms.template value<std::uint64_t>(offset);
    return terms.template value<std::int64_t>(offset);
  }
  HEADRACE_HD static Total add(const Total& a, const Total& b) { return a + b; }
  [[nodiscard]] HEADRACE_HD ResultBits result(const Total& total) const {
    const auto bits = static_cast<std::uint64_t>(total);
    return {bits,
            total == (number == DType::uint64 ? Total{bits} : static_cast<std::int64_t>(bits))};
  }
};

/// For `std` and `var`.
template <class Number>
struct Deviations : Asked {
  using Total = Spread<Number>;

  HEADRACE_HD static Total identity() { return {}; }
  template <class AnyTerms>
  HEADRACE_HD static Total of(const AnyTerms& terms, std::int64_t offset, std::int64_t /*index*/) {
    const auto value = terms.template value<Number>(offset);
    const double weight = terms.weight(offset);
    if (is_nan(value) || std::isnan(weight)) return {};
    // An infinite value has no deviation from its own mean.
    const double square = height_above(value, value);
    return {value, weight < 0 ? NAN : weight, 0, weight == 0 ? 0 : square};
  }
  HEADRACE_HD static Total add(const Total& a, const Total& b) { return a + b; }
  [[nodiscard]] HEADRACE_HD ResultBits result(const Total& total) const {
    const double variance = total.squares / total.count;
    return ResultBits::of(statistic == Statistic::var ? variance : std::sqrt(variance));
  }
};

/// For `min`, `max`, `argmin` and `argmax`.
struct Extremes : Asked {
  /// The highest key wins, and of equal ones the lowest index. None at all is the highest index.
  struct Total {
    std::uint64_t key;
    std::uint64_t index;
  };

  explicit Extremes(const Asked& asked) : Asked(asked), keys(number, Nan::first, order()) {}

  [[nodiscard]] Order order() const {
    const bool is_lowest = statistic == Statistic::min || statistic == Statistic::argmin;
    return is_lowest ? Order::descending : Order::ascending;
  }

  HEADRACE_HD static Total identity() { return {0, ~std::uint64_t{0}}; }
  template <class AnyTerms>
  [[nodiscard]] HEADRACE_HD Total of(const AnyTerms& terms, std::int64_t offset,
                                     std::int64_t index) const {
    std::uint64_t bits = 0;
    if (number == DType::float64) {
      const auto value = terms.template value<double>(offset);
      if (std::isnan(value)) return identity();
      // The two zeros are equal, so the first of them must win.
      bits = value == 0 ? 0 : toolkit::bit_cast<std::uint64_t>(value);
    } else {
      bits = number == DType::uint64 ? terms.template value<std::uint64_t>(offset)
                                     : terms.template value<std::int64_t>(offset);
    }
    return {keys.key_of(bits), static_cast<std::uint64_t>(index)};
  }
  HEADRACE_HD static Total add(const Total& a, const Total& b) {
    // One comparison of 128 bits leaves no branch for random values to mislead.
    const auto rank = [](const Total& total) {
      return __uint128_t{total.key} << 64 | ~total.index;
    };
    const bool is_later = rank(b) > rank(a);
    return {is_later ? b.key : a.key, is_later ? b.index : a.index};
  }
  [[nodiscard]] HEADRACE_HD ResultBits result(const Total& total) const {
    if (statistic == Statistic::argmin || statistic == Statistic::argmax)
      return ResultBits::of(total.index);
    if (total.index != identity().index) return ResultBits::of(keys.bits_of(total.key));
    return ResultBits::of(number == DType::float64 ? double{NAN} : 0.0);
  }

  Keys<std::uint64_t> keys;
};

}  // namespace headrace::kernels
