#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <headrace/array.hpp>
#include <headrace/groups.hpp>
#include <headrace/per_axis.hpp>

namespace headrace {

/// As NumPy's `nansum`, `nanmean` and so on: NaN is left out, and `count` counts the rest. `min`
/// and `max` keep the type, counts, indices and sums of integers have 64 bits, and the rest has the
/// type that arithmetic gives. `argmin` and `argmax` count through the reduced axes in row-major
/// order, and give the first such element, or -1 if there is none.
enum class Statistic : std::uint8_t {
  sum,
  mean,
  min,
  max,
  std,
  median,
  var,
  count,
  argmin,
  argmax,
  percentile,
};

struct ProjectOptions {
  /// They are broadcast to the array, and are for `sum`, `mean`, `std` and `var`, which then give
  /// floats. An element whose weight is NaN is left out. A negative one makes `std` and `var` NaN.
  std::optional<AnyArray> weights{};
  /// Whether the axes stay, with a length of 1.
  bool keepdims{false};
  /// Gives a statistic for each key, along an axis that takes the place of the first reduced one.
  /// The `min` and `max` of integers are 0 for a key that has none.
  std::optional<Groups> by{};
  /// The percentiles, from 0 to 100. Several give the result a new first axis.
  std::vector<double> q{};
  /// Without it, a NaN makes its result NaN, as in `numpy.sum`. That is for `sum`, `mean`, `min`,
  /// `max`, `std` and `var`, with neither weights nor groups.
  bool skip_nan{true};
};

/// A statistic along some axes, which the result lacks. By default they are those of the keys, or
/// else all. Axes that are too long for a chunk take more passes, except that a median or a
/// percentile along some axes needs them whole.
/// @throws UsageError for an axis that is absent or named twice, the `min` or `max` of nothing, or
/// options that do not suit the array or the statistic.
AnyArray project(const AnyArray& array, Statistic statistic,
                 const std::optional<std::vector<int>>& axes = std::nullopt,
                 const ProjectOptions& options = {});

/// A statistic of each block. What is left over along an axis is dropped.
/// @throws UsageError for a factor below 1, or for `median`, `percentile`, `argmin` or `argmax`.
AnyArray bin(const AnyArray& array, const PerAxis<std::int64_t>& factor,
             Statistic statistic = Statistic::mean);

/// The type that a statistic of `T` has.
template <Statistic S, class T>
using StatisticOf = std::conditional_t<
    S == Statistic::min || S == Statistic::max, T,
    std::conditional_t<S == Statistic::sum, SumOf<T>,
                       std::conditional_t<S == Statistic::count || S == Statistic::argmin ||
                                              S == Statistic::argmax,
                                          std::int64_t, RealFor<T>>>>;

/// `project<Statistic::max>(array, {{0}})` has a type that is known at compile time.
template <Statistic S, class T>
Array<StatisticOf<S, T>> project(const Array<T>& array,
                                 const std::optional<std::vector<int>>& axes = std::nullopt) {
  return Array<StatisticOf<S, T>>(project(array, S, axes));
}

/// So has `bin<Statistic::mean>(array, 2)`.
template <Statistic S, class T>
Array<StatisticOf<S, T>> bin(const Array<T>& array, const PerAxis<std::int64_t>& factor) {
  return Array<StatisticOf<S, T>>(bin(array, factor, S));
}

}  // namespace headrace
