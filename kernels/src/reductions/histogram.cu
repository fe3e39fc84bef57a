#include <cmath>
#include <limits>

#include <headrace/cast.hpp>
#include <headrace/histogram.hpp>
#include <headrace/join.hpp>
#include <headrace/metadata.hpp>
#include <headrace/passes.hpp>
#include <headrace/reduce.hpp>
#include <headrace/reduce_by_key.hpp>
#include <headrace/slice.hpp>

#include "counting.hpp"
#include "elements.hpp"
#include "grouping.hpp"
#include "scaled.hpp"
#include "sums.hpp"

namespace headrace {
namespace {

constexpr int max_bins = 1 << 20;

struct Range {
  double low;
  double high;
};

struct FiniteRange {
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  HEADRACE_HD Range operator()(double value) const {
    return std::isfinite(value) ? Range{value, value} : Range{infinity, -infinity};
  }
  HEADRACE_HD Range operator()(Range a, Range b) const {
    return {a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
  }
};

/// Rounded as NumPy rounds them, since a value on an edge must fall on the same side.
struct Edges {
  /// @param of_floats whether the values are float32, as the edges then are.
  /// @param found whether the range is made of such values, and so is stepped through in float32
  /// too.
  Edges(Range range, int count, bool of_floats, bool found)
      : low(range.low),
        high(range.high),
        bins(count),
        narrow(of_floats),
        narrow_steps(of_floats && found) {
    if (low > high) std::tie(low, high) = std::pair(0.0, 1.0);
    if (low == high) std::tie(low, high) = std::pair(low - 0.5, high + 0.5);
    narrow =
        narrow && std::isfinite(static_cast<float>(low)) && std::isfinite(static_cast<float>(high));
    narrow_steps =
        narrow_steps && std::isfinite(static_cast<float>(high) - static_cast<float>(low));
    step = narrow_steps
               ? (static_cast<float>(high) - static_cast<float>(low)) / static_cast<float>(bins)
               : (high - low) / bins;
    if (std::isinf(step))
      throw UsageError("histogram: the range is wider than float64 holds; give a narrower one");
  }

  HEADRACE_HD double operator[](int edge) const {
    if (narrow_steps && edge < bins)
      return kernels::scaled(static_cast<float>(edge), static_cast<float>(step),
                             static_cast<float>(low));
    const double exact = edge < bins ? kernels::scaled<double>(edge, step, low) : high;
    return narrow ? static_cast<float>(exact) : exact;
  }

  [[nodiscard]] std::vector<double> all() const {
    std::vector<double> values(bins + 1);
    for (int edge = 0; edge <= bins; ++edge) values[edge] = (*this)[edge];
    return values;
  }

  double low;
  double high;
  double step;
  int bins;
  bool narrow;
  bool narrow_steps;
};

template <class Real>
struct BinOf {
  HEADRACE_HD int operator()(std::int64_t i) const {
    const double value = values[i];
    if (!(value >= first && value <= last)) return kernels::no_bin;
    const double estimate = (value - first) * per_unit;
    int bin = estimate < edges.bins ? static_cast<int>(estimate) : edges.bins - 1;
    while (value < edges[bin]) --bin;
    while (bin + 1 < edges.bins && value >= edges[bin + 1]) ++bin;
    return bin;
  }

  const Real* values;
  Edges edges;
  double first = edges[0];
  double last = edges[edges.bins];
  double per_unit = 1 / edges.step;
};

template <class Real>
Reduction<Histogram> counted(const AnyArray& array, int bins, const std::function<Edges()>& edges,
                             const std::string& signature = {}) {
  const auto kernel = [bins, edges](Chunk& chunk, const ConstBlock& in, std::int64_t* counts) {
    kernels::count_into(chunk, in.box.size(), bins, BinOf<Real>{in.view<Real>().data(), edges()},
                        counts);
  };
  return kernels::counts_of("histogram", array, bins, kernel, signature)
      .then([edges](std::vector<std::int64_t> counts) {
        return Histogram{std::move(counts), edges().all()};
      });
}

struct WeightAt {
  HEADRACE_HD double operator()(std::int64_t i) const {
    const auto weight = weights.at<double>(i);
    return std::isnan(weight) ? 0 : weight;
  }

  kernels::Elements weights;
};

Reduction<WeightedHistogram> weighed(const AnyArray& array, const AnyArray& weights, int bins,
                                     const std::function<Edges()>& edges,
                                     const std::string& signature = {}) {
  const auto kernel = [bins, edges](Chunk& chunk, std::span<const ConstBlock> in, double* sums) {
    transform_reduce_by_key(chunk, bins, 0.0, BinOf<double>{in[0].view<double>().data(), edges()},
                            WeightAt{kernels::Elements(in[1])}, std::plus{}, sums);
  };
  const auto scratch = [bins](const Shape& shape) {
    return by_key_scratch_bytes<double>(shape.product(), bins);
  };
  return reduce_blocks({cast<double>(array), weights}, bins, 0.0,
                       {.name = "weighted histogram",
                        .runs_on = compiled_for,
                        .scratch = scratch,
                        .signature = signature},
                       kernel, std::plus{})
      .then([edges](std::vector<double> sums) {
        return WeightedHistogram{std::move(sums), edges().all()};
      });
}

using GivenRange = std::optional<std::pair<double, double>>;

bool is_of_floats(const AnyArray& array) {
  return kernels::is_real(array.dtype()) && real_for(array.dtype()) == DType::float32;
}

std::function<Edges()> edges_within(std::pair<double, double> range, int bins, bool of_floats) {
  return [edges = Edges({range.first, range.second}, bins, of_floats, false)] { return edges; };
}

/// Adds a pass for the range of the finite values.
template <class Real>
std::function<Edges()> edges_found(Passes& passes, const AnyArray& values, int bins,
                                   bool of_floats) {
  const Result<Range> found = passes.compute(reduce(
      Array<Real>(values), FiniteRange{}(FiniteRange::infinity), FiniteRange{}, FiniteRange{}));
  return [=] { return Edges(found.get(), bins, of_floats, true); };
}

template <class Real>
Reduction<Histogram> histogram_as(const AnyArray& array, int bins, const GivenRange& range) {
  const bool of_floats = is_of_floats(array);
  if (range) {
    return counted<Real>(cast<Real>(array), bins, edges_within(*range, bins, of_floats),
                         signature_of(*range));
  }
  return reduce_in_passes(
      cast<Real>(array),
      [=](Passes& passes, const AnyArray& input) {
        return counted<Real>(input, bins, edges_found<Real>(passes, input, bins, of_floats));
      },
      signature_of("histogram", bins));
}

void require_bins(const AnyArray& array, int bins, const GivenRange& range) {
  toolkit::require_numbers("histogram", array);
  if (bins < 1 || bins > max_bins)
    throw UsageError("histogram: there are 1 to " + std::to_string(max_bins) + " bins");
  if (range && !(std::isfinite(range->first) && std::isfinite(range->second) &&
                 range->first <= range->second)) {
    throw UsageError("histogram: the range is two finite numbers, the lower one first");
  }
}

}  // namespace

Reduction<Histogram> histogram(const AnyArray& array, int bins, const GivenRange& range) {
  require_bins(array, bins, range);
  return (real_for(array.dtype()) == DType::float32 ? histogram_as<float>
                                                    : histogram_as<double>)(array, bins, range);
}

Reduction<WeightedHistogram> weighted_histogram(const AnyArray& array, const AnyArray& weights,
                                                int bins, const GivenRange& range) {
  require_bins(array, bins, range);
  const bool of_floats = is_of_floats(array);
  const AnyArray all =
      broadcast_to(kernels::aligned_with("histogram: the weights", array, weights), array.shape());
  if (range)
    return weighed(array, all, bins, edges_within(*range, bins, of_floats), signature_of(*range));
  // A reduction in passes has one input.
  const auto bare = [](const AnyArray& each) {
    return cast<double>(each).with_metadata(Metadata(each.shape()));
  };
  return reduce_in_passes(
      stack(std::vector{bare(array), bare(all)}),
      [=](Passes& passes, const AnyArray& both) {
        const AnyArray values = plane(both, 0, 0);
        return weighed(values, plane(both, 0, 1), bins,
                       edges_found<double>(passes, values, bins, of_floats));
      },
      signature_of("weighted histogram", bins, of_floats));
}

}  // namespace headrace
