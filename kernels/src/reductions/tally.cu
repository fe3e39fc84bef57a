#include <cmath>

#include <headrace/calc.hpp>
#include <headrace/cast.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/toolkit/lines.hpp>

#include "across_frames.hpp"
#include "calc/program.hpp"
#include "deviations.hpp"
#include "overflow.hpp"
#include "selecting.hpp"
#include "tally.hpp"

namespace headrace::kernels {
namespace {

using toolkit::Lines;
using Blocks = std::span<const ConstBlock>;
using Kernel = std::function<void(Chunk&, const Lines&, Blocks, const Block&)>;

template <class T>
struct Sum {
  using Total = SumFor<T>;

  [[nodiscard]] HEADRACE_HD Total start(std::int64_t /*window*/) const { return 0; }
  [[nodiscard]] HEADRACE_HD Total add(Total total, std::int64_t element) const {
    T value = in[element];
    if constexpr (std::is_floating_point_v<T>) value = skips_nan && std::isnan(value) ? 0 : value;
    return WrappingSum{}(total, static_cast<Total>(value));
  }
  HEADRACE_HD void finish(std::int64_t window, Total total) const { out[window] = total; }

  const T* in;
  Total* out;
  bool skips_nan;  ///< It holds only for the input, since a sum is NaN for opposite infinities too.
};

/// A sum of integers that may pass 64 bits.
template <class T>
struct CheckedSum {
  [[nodiscard]] HEADRACE_HD __int128_t start(std::int64_t /*window*/) const { return 0; }
  [[nodiscard]] HEADRACE_HD __int128_t add(__int128_t total, std::int64_t element) const {
    return total + in[element];
  }
  HEADRACE_HD void finish(std::int64_t window, __int128_t total) const {
    out[window] = static_cast<T>(total);
    if (static_cast<T>(total) != total) overflows.report(window, window);
  }

  const T* in;
  T* out;
  ErrorReporter<std::int64_t> overflows;
};

/// In float64, which the CPU's vectors compare and add in the same lanes.
template <class Real>
struct Count {
  [[nodiscard]] HEADRACE_HD double start(std::int64_t /*window*/) const { return 0; }
  [[nodiscard]] HEADRACE_HD double add(double count, std::int64_t element) const {
    return count + (std::isnan(in[element]) ? 0 : 1);
  }
  HEADRACE_HD void finish(std::int64_t window, double count) const { out[window] = count; }

  const Real* in;
  double* out;
};

/// For values that float32 holds, whose sums place each block's mean well enough. Squares are
/// summed around that mean, so none cancel however far from zero it is.
struct Squares {
  struct Total {
    double mean;
    double squares;
  };

  [[nodiscard]] HEADRACE_HD Total start(std::int64_t window) const {
    return {joined_sums[window] / joined_counts[window], 0};
  }

  [[nodiscard]] HEADRACE_HD Total add(Total total, std::int64_t element) const {
    const double sum = sums[element];
    if (counts ? counts[element] == 0 : std::isnan(sum)) return total;
    const double shift = (counts ? sum / counts[element] : sum) - total.mean;
    return {total.mean, total.squares + (counts ? squares[element] + counts[element] * shift * shift
                                                : shift * shift)};
  }

  HEADRACE_HD void finish(std::int64_t window, Total total) const { out[window] = total.squares; }

  const double* sums;
  const double* counts;  ///< Null, as the squares are, where the sums are the input itself.
  const double* squares;
  const double* joined_sums;
  const double* joined_counts;
  double* out;
};

/// The parts of a `Spread` for each block. The first fold has only the input, as `mins`.
template <class Number>
struct Spreads {
  [[nodiscard]] HEADRACE_HD double count(std::int64_t i) const {
    return counts ? counts[i] : Spread<Number>::of(mins[i]).count;
  }

  /// How far a block's mean lies above a value that is no greater than its minimum.
  [[nodiscard]] HEADRACE_HD double mean_above(Number lowest, std::int64_t i) const {
    return height_above(lowest, mins[i]) + (counts ? mean_heights[i] : 0);
  }

  const Number* mins;
  const double* counts = nullptr;
  const double* mean_heights = nullptr;
  const double* squares = nullptr;
};

enum class SpreadPart : std::uint8_t { count, mean_height, squares };

/// One part of each window's `Spread`, given those of its parts that come before it.
template <class Number, SpreadPart Part>
struct JoinSpreads {
  struct Total {
    Number min;
    double mean_height;
    double sum;
  };

  [[nodiscard]] HEADRACE_HD Total start(std::int64_t window) const {
    return {joined.mins[window], Part == SpreadPart::squares ? joined.mean_heights[window] : 0, 0};
  }

  [[nodiscard]] HEADRACE_HD Total add(Total total, std::int64_t element) const {
    const double count = blocks.count(element);
    double term = count;
    if constexpr (Part != SpreadPart::count) {
      const double shift = blocks.mean_above(total.min, element) - total.mean_height;
      term *= shift;
      if constexpr (Part == SpreadPart::squares)
        term = term * shift + (blocks.squares ? blocks.squares[element] : 0);
    }
    return {total.min, total.mean_height, total.sum + (count == 0 ? 0 : term)};
  }

  HEADRACE_HD void finish(std::int64_t window, Total total) const {
    out[window] = Part == SpreadPart::mean_height ? total.sum / joined.counts[window] : total.sum;
  }

  Spreads<Number> blocks;
  Spreads<Number> joined;
  double* out;
};

template <class Number>
Spreads<Number> spreads_in(Blocks parts) {
  const auto at = [&](std::size_t part) {
    return part < parts.size() ? parts[part].view<double>().data() : nullptr;
  };
  return {parts[0].view<Number>().data(), at(1), at(2), at(3)};
}

/// The inputs are the parts of the blocks, and then those of the windows that are known.
template <SpreadPart Part>
void join_spreads(Chunk& chunk, const Lines& lines, Blocks in, const Block& out) {
  constexpr std::size_t known = 1 + static_cast<std::size_t>(Part);
  dispatch_sum_type(in[0].dtype, [&]<class Number>(Number) {
    walk_windows(
        chunk, lines,
        JoinSpreads<Number, Part>{spreads_in<Number>(in.first(in.size() - known)),
                                  spreads_in<Number>(in.last(known)), out.view<double>().data()});
  });
}

void sum_with_check(Chunk& chunk, const Lines& lines, Blocks in, const Block& out) {
  const auto sum = [&]<class T>(T) {
    walk_windows(
        chunk, lines,
        CheckedSum<T>{in[0].view<T>().data(), out.view<T>().data(), overflow_reporter(chunk, out)});
  };
  out.dtype == DType::int64 ? sum(std::int64_t{}) : sum(std::uint64_t{});
}

Kernel summing(bool skips_nan) {
  return [skips_nan](Chunk& chunk, const Lines& lines, Blocks in, const Block& out) {
    dispatch(in[0].dtype, [&]<class T>(T) {
      if constexpr (!std::is_class_v<T>) {
        walk_windows(chunk, lines,
                     Sum<T>{in[0].view<T>().data(), out.view<SumFor<T>>().data(), skips_nan});
      }
    });
  };
}

template <class Real>
void count(Chunk& chunk, const Lines& lines, Blocks in, const Block& out) {
  walk_windows(chunk, lines, Count<Real>{in[0].view<Real>().data(), out.view<double>().data()});
}

void sum_squares(Chunk& chunk, const Lines& lines, Blocks in, const Block& out) {
  const auto at = [&](std::size_t input) { return in[input].view<double>().data(); };
  const bool deep = in.size() > 3;
  walk_windows(chunk, lines,
               Squares{at(0), deep ? at(1) : nullptr, deep ? at(2) : nullptr, at(in.size() - 2),
                       at(in.size() - 1), out.view<double>().data()});
}

Kernel selecting(Order order, Nan nan = Nan::first) {
  return [=](Chunk& chunk, const Lines& lines, Blocks in, const Block& out) {
    select_highest(chunk, lines, in[0], out, order, nan);
  };
}

/// What the kernels take. The sums behind a mean must not wrap around.
DType working_type(Statistic statistic, DType input) {
  if (statistic == Statistic::min || statistic == Statistic::max) return input;
  if (statistic == Statistic::std) return size_of(input) == 8 ? input : DType::float64;
  if (statistic == Statistic::mean && size_of(input) == 8) return DType::float64;
  return is_real(input) ? real_for(input) : input;
}

Statistic underlying(Statistic statistic) {
  if (statistic == Statistic::count) return Statistic::sum;
  return statistic == Statistic::var ? Statistic::std : statistic;
}

AnyArray terms_of(const AnyArray& array, Statistic statistic) {
  if (statistic == Statistic::count) return calc("x == x", {{"x", array}});
  return cast(array, working_type(underlying(statistic), array.dtype()));
}

std::vector<AnyArray> weighted_parts(const AnyArray& array, const AnyArray& weights,
                                     Statistic statistic) {
  // The weights are mostly far fewer than the values, so they are prepared apart.
  const AnyArray known = calc("where(isnan(w), 0, w)", {{"w", weights}}, {.dtype = DType::float64});
  const auto part = [&](const std::string& expression) {
    return calc(expression, {{"a", array}, {"w", known}}, {.dtype = DType::float64});
  };
  if (statistic == Statistic::sum || statistic == Statistic::mean) {
    const bool is_finite = !is_real(array.dtype());
    // An infinite value whose weight is 0 would otherwise make its sum NaN.
    const AnyArray terms = part(is_finite ? "a * w" : "where(isnan(a) | (w == 0), 0, a * w)");
    if (statistic == Statistic::sum) return {terms};
    return {terms, is_finite ? broadcast_to(known, array.shape()) : part("where(isnan(a), 0, w)")};
  }
  return {part("where(w == 0, nan, a)"), part("where(isnan(a), 0, where(w < 0, nan, w))"),
          filled(array.shape(), DType::float64, 0), filled(array.shape(), DType::float64, 0)};
}

}  // namespace

DType type_of(Statistic statistic, DType input) {
  if (statistic == Statistic::count) return DType::int64;
  if (statistic == Statistic::min || statistic == Statistic::max) return input;
  return statistic == Statistic::sum && !is_real(input) ? sum_type(input) : real_for(input);
}

Tally::Tally(const AnyArray& array, Statistic statistic, bool skip_nan)
    : statistic_(underlying(statistic)),
      is_variance_(statistic == Statistic::var),
      skips_nan_(skip_nan),
      input_(statistic == Statistic::count ? DType::boolean : array.dtype()),
      result_(type_of(statistic, array.dtype())),
      counts_(statistic_ == Statistic::std ||
              (statistic == Statistic::mean && is_real(array.dtype()) && skip_nan)),
      parts_{terms_of(array, statistic)} {}

Tally::Tally(const AnyArray& array, const AnyArray& weights, Statistic statistic)
    : statistic_(underlying(statistic)),
      is_variance_(statistic == Statistic::var),
      input_(DType::float64),
      result_(DType::float64),
      counts_(statistic != Statistic::sum),
      folded_(true),
      parts_(weighted_parts(array, weights, statistic)) {}

void Tally::fold(int axis, std::int64_t factor, std::int64_t length) {
  const auto step = [&](const std::string& name, const std::vector<AnyArray>& inputs, DType dtype,
                        const Kernel& kernel) {
    return map_blocks(inputs, dtype,
                      toolkit::fold_options(name, inputs, axis, factor, length, compiled_for),
                      [=](Chunk& chunk, Blocks in, const Block& out) {
                        kernel(chunk, Lines(in[0].box, out.box, axis, factor, factor), in, out);
                      });
  };
  const DType dtype = parts_[0].dtype();
  const bool first = !std::exchange(folded_, true);
  if (statistic_ == Statistic::min || statistic_ == Statistic::max) {
    const bool least = statistic_ == Statistic::min;
    parts_ = {step(least ? "min" : "max", parts_, dtype,
                   selecting(least ? Order::descending : Order::ascending, nan()))};
    return;
  }

  if (statistic_ == Statistic::std && result_ == DType::float64) {
    std::vector<AnyArray> inputs = parts_;
    inputs.push_back(step("min", {parts_[0]}, dtype, selecting(Order::descending)));
    inputs.push_back(step("count", inputs, DType::float64, join_spreads<SpreadPart::count>));
    inputs.push_back(step("mean", inputs, DType::float64, join_spreads<SpreadPart::mean_height>));
    inputs.push_back(step("squares", inputs, DType::float64, join_spreads<SpreadPart::squares>));
    parts_.assign(inputs.end() - 4, inputs.end());
    return;
  }

  // One fold of narrower integers has too few terms to overflow.
  terms_ *= static_cast<long double>(factor);
  const bool checks = is_integer(dtype) && size_of(dtype) == 8 && sum_may_overflow(input_, terms_);
  std::vector<AnyArray> joined{step("sum", {parts_[0]}, sum_type(dtype),
                                    checks ? sum_with_check : summing(first && skips_nan_))};
  if (counts_) {
    const Kernel counting = dtype == DType::float32 ? count<float> : count<double>;
    joined.push_back(
        step("count", {parts_[first ? 0 : 1]}, DType::float64, first ? counting : summing(false)));
  }
  if (statistic_ == Statistic::std) {
    parts_.insert(parts_.end(), joined.begin(), joined.end());
    joined.push_back(step("squares", parts_, DType::float64, sum_squares));
  }
  parts_ = std::move(joined);
}

std::vector<std::shared_ptr<const Source>> Tally::carry(Passes& passes, int axis) {
  if (!folded_) fold(axis, 1, shape()[axis]);
  const std::int64_t runs = std::min(passes.carried_runs(), shape()[axis]);
  terms_ *= static_cast<long double>(shape()[axis]);
  const std::vector<AnyArray> totals = across_runs(parts_, statistic_, nan(), axis, runs);
  // Several devices would have to exchange them, which is no faster than going through the host.
  auto stored = runs == 1 ? passes.store_all_on_devices(totals)
                          : std::vector<std::shared_ptr<const Source>>();
  if (stored.empty()) stored = passes.store(totals);
  parts_ = std::vector<AnyArray>(stored.begin(), stored.end());
  return stored;
}

AnyArray Tally::finish(std::int64_t terms) && {
  if (!folded_) fold(0, 1, shape()[0]);
  if (statistic_ == Statistic::std) {
    const std::string spread = is_variance_ ? "squares / count" : "sqrt(squares / count)";
    const std::string of_all = "where(count == " + std::to_string(terms) + ", " + spread + ", nan)";
    return cast(
        calc(skips_nan_ ? spread : of_all, {{"squares", parts_.back()}, {"count", parts_[1]}}),
        result_);
  }
  if (statistic_ != Statistic::mean) return cast(parts_[0], result_);
  if (counts_)
    return cast(calc("sum / count", {{"sum", parts_[0]}, {"count", parts_[1]}}), result_);
  return cast(calc("sum / " + std::to_string(terms), {{"sum", parts_[0]}}), result_);
}

}  // namespace headrace::kernels
