#include <algorithm>
#include <numeric>

#include <headrace/cast.hpp>
#include <headrace/for_each.hpp>
#include <headrace/passes.hpp>
#include <headrace/percentiles.hpp>
#include <headrace/transpose.hpp>

#include "axes.hpp"
#include "keys.hpp"
#include "quantiles.hpp"
#include "selection.hpp"
#include "sorted_keys.hpp"

namespace headrace::kernels {
namespace {

template <class Real>
using KeyFor = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

/// The input is a matrix. Each output stands for the rows of one group in one of its columns.
template <class Real, class Key = KeyFor<Real>>
struct QuantileOfColumn {
  struct Rows {
    std::int64_t begin;
    std::int64_t end;
  };

  [[nodiscard]] HEADRACE_HD std::int64_t start_of(std::int64_t group) const {
    std::int64_t low = 0;
    for (std::int64_t high = rows; low < high;) {
      const std::int64_t middle = (low + high) / 2;
      if (std::int64_t{sorted.keys[middle]} < group) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  [[nodiscard]] HEADRACE_HD Rows rows_of(std::int64_t group) const {
    return sorted.keys ? Rows{start_of(group), start_of(group + 1)} : Rows{0, rows};
  }

  [[nodiscard]] HEADRACE_HD Key key_at(std::int64_t row, std::int64_t column) const {
    return keys.key_of(in[(sorted.numbers ? sorted.numbers[row] : row) * columns + column]);
  }

  /// `key_of_rank` is asked for a rank, and then perhaps for the next.
  template <class KeyOfRank>
  [[nodiscard]] HEADRACE_HD Real among(std::int64_t count, const KeyOfRank& key_of_rank) const {
    if (count == 0) return NAN;
    const double place = fraction * static_cast<double>(count - 1);
    const auto rank = static_cast<std::int64_t>(place);
    const double weight = place - static_cast<double>(rank);
    const auto low = toolkit::bit_cast<Real>(keys.bits_of(key_of_rank(rank)));
    if (weight == 0) return low;
    const auto high = toolkit::bit_cast<Real>(keys.bits_of(key_of_rank(rank + 1)));
    return weight == 0.5 && low != high ? low / 2 + high / 2
                                        : static_cast<Real>(between(low, high, weight));
  }

  /// The GPU's way, which needs no memory. `count_below(bound)` counts the column's keys.
  template <class CountBelow>
  [[nodiscard]] HEADRACE_HD Real select(const CountBelow& count_below) const {
    return among(count_below(keys.nan_key),
                 [&](std::int64_t rank) { return select_by_bits<Key>(rank, count_below); });
  }

  HEADRACE_HD void operator()(std::int64_t output) const {
    const Rows own = rows_of(output / columns);
    const std::int64_t column = output % columns;
    out[output] = select([&](Key bound) {
      std::int64_t count = 0;
      for (std::int64_t row = own.begin; row < own.end; ++row)
        count += key_at(row, column) < bound ? 1 : 0;
      return count;
    });
  }

  [[nodiscard]] Real select_in_place(Key* column, std::int64_t length) const {
    Key* found = nullptr;
    const auto key_of_rank = [&](std::int64_t rank) {
      if (found) return *std::min_element(found + 1, column + length);
      std::nth_element(column, found = column + rank, column + length);
      return *found;
    };
    return among(length - std::count(column, column + length, keys.nan_key), key_of_rank);
  }

  /// The CPU's way. Neighbouring columns are gathered together, since they share cache lines.
  void select_among(std::int64_t first, std::int64_t end, Key* scratch) const {
    const std::int64_t start = first;
    for (std::int64_t lanes = 0; first < end; first += lanes) {
      const Rows own = rows_of(first / columns);
      const std::int64_t length = own.end - own.begin;
      const std::int64_t column = first % columns;
      const std::int64_t width = std::clamp<std::int64_t>((1 << 16) / (length + 1), 1, 16);
      lanes = std::min({width, end - first, columns - column});
      // This range's part of a group reuses one place, which stays in the cache.
      Key* gathered =
          scratch + own.begin * columns + (column - std::min(column, first - start)) * length;
      for (std::int64_t row = 0; row < length; ++row) {
        for (std::int64_t i = 0; i < lanes; ++i)
          gathered[i * length + row] = key_at(own.begin + row, column + i);
      }
      for (std::int64_t i = 0; i < lanes; ++i)
        out[first + i] = select_in_place(gathered + i * length, length);
    }
  }

  Keys<Key> keys;
  const Key* in;
  Real* out;
  std::int64_t rows;
  std::int64_t columns;
  double fraction;
  KeyedNumbers<std::uint32_t> sorted;  ///< It is null if all rows are one group.
};

#ifdef __CUDACC__
constexpr int column_threads = 1024;

/// Where outputs are too few to fill a GPU, a block shares one. All of its threads get every count.
template <class Real>
__global__ void __launch_bounds__(column_threads)
    share_columns(const unsigned first_output,
                  const __grid_constant__ QuantileOfColumn<Real> quantile) {
  const unsigned output = first_output + blockIdx.x;
  const auto own = quantile.rows_of(output / quantile.columns);
  const std::int64_t column = output % quantile.columns;
  const Real found = quantile.select([&](KeyFor<Real> bound) {
    std::int64_t count = 0;
    for (std::int64_t first = own.begin; first < own.end; first += column_threads) {
      const std::int64_t row = first + threadIdx.x;
      count += __syncthreads_count(row < own.end && quantile.key_at(row, column) < bound);
    }
    return count;
  });
  if (threadIdx.x == 0) quantile.out[output] = found;
}
#endif

/// @param in are the matrix, and any keys of its rows.
template <class Real>
void select_quantiles(Chunk& chunk, std::span<const ConstBlock> in, const Block& out,
                      std::int64_t groups, double fraction) {
  using Key = KeyFor<Real>;
  const std::int64_t outputs = out.box.size();
  const std::int64_t columns = outputs / groups;
  const std::int64_t rows = in[0].box.size() / columns;
  const QuantileOfColumn<Real> quantile{Keys<Key>(out.dtype),
                                        bits_in<Key>(in[0]),
                                        out.view<Real>().data(),
                                        rows,
                                        columns,
                                        fraction,
                                        in.size() > 1
                                            ? KeySorter(chunk, in[1], groups, rows).sorted(0, rows)
                                            : KeyedNumbers<std::uint32_t>{}};
#ifdef __CUDACC__
  if (chunk.on_gpu() && outputs < 4096 && rows >= column_threads) {
    return toolkit::launch_in_parts(chunk.stream(), outputs, [&](unsigned first, unsigned count) {
      share_columns<<<count, column_threads, 0, chunk.stream()>>>(first, quantile);
    });
  }
#endif
  if (chunk.on_gpu()) return for_each(chunk, outputs, quantile);
  auto* scratch = chunk.scratch<Key>(in[0].box.size());
  chunk.parallel_for(outputs, 16, [&](std::int64_t first, std::int64_t end) {
    quantile.select_among(first, end, scratch);
  });
}

AnyArray quantile_of_all(const AnyArray& array, double percent) {
  const DType dtype = real_for(array.dtype());
  const auto build = [=](Passes& passes, const std::vector<AnyArray>& inputs) {
    const auto found = passes.compute(percentiles(inputs[0], {percent}));
    const AnyArray value = map_blocks(
        {}, DType::float64, {.name = "the percentile", .runs_on = compiled_for, .shape = Shape{}},
        [found](Chunk& chunk, std::span<const ConstBlock> /*none*/, const Block& out) {
          put(chunk, out.view<double>().data(), found.get()[0]);
        });
    return cast(value, dtype);
  };
  return in_passes({array},
                   {.name = percent == 50 ? "median" : "percentile " + text_of(percent),
                    .shape = {},
                    .dtype = dtype,
                    .fingerprint = toolkit::by_signature()},
                   build);
}

/// @param matrix has the reduced axes first, and the result any groups in their place.
AnyArray quantiles_of_columns(const AnyArray& matrix, const Grouping& grouping, double percent) {
  const auto reduced_axes = static_cast<int>(grouping.axes.size());
  const Box reduced = only_axes(Box::whole(matrix.shape()), 0, reduced_axes);
  const std::int64_t groups = grouping.count;
  const bool has_keys = grouping.keys.has_value();
  const DType dtype = matrix.dtype();
  std::vector inputs{matrix};
  if (grouping.keys) inputs.push_back(*grouping.keys);
  return map_blocks(
      inputs, dtype,
      {.name = percent == 50 ? "medians" : "percentiles " + text_of(percent),
       .runs_on = compiled_for,
       .whole_axes = has_keys ? std::vector{0} : std::vector<int>(),
       .shape = spliced(matrix.shape(), 0, reduced_axes, has_keys ? Shape{groups} : Shape{}),
       .input_box =
           [=](const Box& box, int input) {
             return input == 1 ? reduced : spliced(box, 0, has_keys ? 1 : 0, reduced);
           },
       .scratch =
           [=, rows = reduced.size()](const Shape& chunk) {
             return scratch_bytes<char>(rows * (size_of(chunk, dtype) / groups)) +
                    (has_keys ? KeySorter::scratch(rows) : 0);
           },
       .fingerprint = toolkit::by_signature()},
      [=](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
        (dtype == DType::float32 ? select_quantiles<float>
                                 : select_quantiles<double>)(chunk, in, out, groups, percent / 100);
      });
}

}  // namespace

std::vector<AnyArray> quantiles(const AnyArray& array, const Grouping& grouping,
                                const std::vector<double>& wanted) {
  std::vector<int> order = grouping.kept(array.rank());
  std::vector<int> groups_in_place(order.size() + (grouping.keys ? 1 : 0));
  std::iota(groups_in_place.begin(), groups_in_place.end(), 0);
  const auto moved = groups_in_place.begin();
  if (grouping.keys) std::rotate(moved, moved + 1, moved + 1 + grouping.axes[0]);
  order.insert(order.begin(), grouping.axes.begin(), grouping.axes.end());
  const AnyArray matrix = cast(transpose(array, order), real_for(array.dtype()));

  std::vector<AnyArray> results;
  results.reserve(wanted.size());
  for (const double percent : wanted) {
    results.push_back(
        groups_in_place.empty()
            ? quantile_of_all(array, percent)
            : transpose(quantiles_of_columns(matrix, grouping, percent), groups_in_place));
  }
  return results;
}

}  // namespace headrace::kernels
