#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>
#include <ranges>

#include <fmt/format.h>

#include <headrace/cast.hpp>
#include <headrace/error.hpp>
#include <headrace/join.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>
#include <headrace/passes.hpp>
#include <headrace/project.hpp>
#include <headrace/slice.hpp>
#include <headrace/toolkit/lines.hpp>

#include "across_frames.hpp"
#include "axes.hpp"
#include "calc/program.hpp"
#include "grouped.hpp"
#include "quantiles.hpp"
#include "tally.hpp"

namespace headrace {
namespace {

using kernels::Tally;

/// Totals of blocks this large are too few to matter, and chunks need be no larger.
constexpr std::int64_t max_stored_factor = 1 << 16;

/// How much of each axis one pass joins: all of it or a power of two, from the last to the first.
Shape factors_for(const Passes& passes, const AnyArray& array, const std::vector<int>& axes) {
  Shape grain = passes.grain_of(array);
  Shape factors = Shape::filled(array.rank(), 1);
  for (const int axis : axes) {
    grain[axis] = 1;
    factors[axis] = array.shape()[axis];
  }
  // The results are so small that their pipeline slots leave room for as much input again.
  std::int64_t room =
      std::max(2 * passes.chunk_bytes() / size_of(grain, array.dtype()), toolkit::max_fold / 2);
  // Past that, a single chunk would leave nothing to overlap.
  if (factors.product() > room || factors.product() > 64 * max_stored_factor)
    room = std::min(room, max_stored_factor);
  for (int axis = array.rank() - 1; axis >= 0; --axis) {
    if (factors[axis] > room)
      factors[axis] = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(room));
    room /= factors[axis];
  }
  return factors;
}

void join(Tally& tally, int axis, std::int64_t neighbours) {
  for (; neighbours > 1; neighbours = ceil_div(neighbours, toolkit::max_fold)) {
    const std::int64_t factor = std::min(neighbours, toolkit::max_fold);
    tally.fold(axis, factor, ceil_div(tally.shape()[axis], factor));
  }
}

void join_in_one_pass(Passes& passes, Tally& tally, Statistic statistic,
                      const std::vector<int>& axes) {
  for (const int axis : axes) {
    if (axis > 0) join(tally, axis, tally.shape()[axis]);
  }
  if (axes.empty() || axes[0] > 0) return;
  tally.fold(0, 1, tally.shape()[0]);
  tally.parts() = kernels::across_frames(passes, tally.parts(), statistic, tally.nan());
}

/// Whether to walk the first of the axes in the order of storage, and carry its totals. Otherwise a
/// chunk holds all of it, which is better only while that is small, or smaller than the totals.
bool is_worth_carrying(const Passes& passes, const AnyArray& array, const std::vector<int>& axes) {
  if (passes.carried_runs() == 0 || axes.empty()) return false;
  Shape column = passes.grain_of(array);
  Shape totals = array.shape();
  for (const int axis : axes)
    std::tie(column[axis], totals[axis]) = std::pair(array.shape()[axis], 1);
  const std::int64_t ample = std::max(kernels::ample_chunk_bytes, size_of(totals, DType::float64));
  return array.shape()[axes[0]] > passes.grain_of(array)[axes[0]] &&
         size_of(column, array.dtype()) > std::min(2 * passes.chunk_bytes(), ample);
}

/// The totals are added up by a thread each, so blocks are joined first, and far if they are few.
Shape factors_before_carrying(const Passes& passes, const AnyArray& array,
                              const std::vector<int>& axes) {
  constexpr std::int64_t most_block_bytes = 128 << 20;
  Shape factors = factors_for(passes, array, axes);
  Shape layer = passes.grain_of(array);
  for (const int axis : axes) layer[axis] = std::max(layer[axis], factors[axis]);
  layer[axes[0]] = 1;
  const std::int64_t room =
      std::min(passes.chunk_bytes(), most_block_bytes) / size_of(layer, array.dtype());
  std::int64_t lines = array.shape().product() / array.shape()[axes[0]];
  for (const int axis : axes) lines = axis == axes[0] ? lines : ceil_div(lines, factors[axis]);
  const std::int64_t wanted = std::max(toolkit::max_fold, max_stored_factor / lines);
  const std::int64_t most =
      std::min({factors[axes[0]], room, wanted, array.shape()[axes[0]] / passes.carried_runs()});
  auto factor =
      static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(most, 1)));
  // Blocks that straddled storage chunks would have each of those decoded twice.
  const std::int64_t depth = passes.grain_of(array)[axes[0]];
  if (factor <= toolkit::max_fold)
    factor = depth <= factor ? factor / depth * depth : std::gcd(factor, depth);
  factors[axes[0]] = factor;
  return factors;
}

void join_in_passes(Passes& passes, Tally& tally, const AnyArray& input,
                    const std::vector<int>& axes) {
  std::vector<std::shared_ptr<const Source>> stored;
  if (is_worth_carrying(passes, input, axes)) {
    const Shape factors = factors_before_carrying(passes, input, axes);
    for (const int axis : axes) join(tally, axis, factors[axis]);
    stored = tally.carry(passes, axes[0]);
  }
  while (true) {
    const Shape factors = factors_for(passes, tally.parts()[0], axes);
    for (const int axis : axes) join(tally, axis, factors[axis]);
    if (std::ranges::all_of(axes, [&](int axis) { return tally.shape()[axis] == 1; })) break;
    for (const auto& earlier : std::exchange(stored, passes.store(tally.parts())))
      passes.release(earlier);
    tally.parts() = std::vector<AnyArray>(stored.begin(), stored.end());
  }
}

/// @param inputs are the array, and its weights if it has any.
AnyArray tallied(Passes& passes, const std::vector<AnyArray>& inputs, Statistic statistic,
                 const std::vector<int>& axes, std::int64_t terms, bool skip_nan) {
  const AnyArray& array = inputs[0];
  Tally tally =
      inputs.size() > 1 ? Tally(array, inputs[1], statistic) : Tally(array, statistic, skip_nan);
  const AnyArray widest = inputs.size() > 1 ? tally.parts()[0] : array;
  passes.is_live(widest) ? join_in_one_pass(passes, tally, statistic, axes)
                         : join_in_passes(passes, tally, widest, axes);
  AnyArray result = std::move(tally).finish(terms);
  for (int dropped = 0; const int axis : axes) result = plane(result, axis - dropped++, 0);
  return result;
}

bool gives_index(Statistic statistic) {
  return statistic == Statistic::argmin || statistic == Statistic::argmax;
}

bool gives_quantile(Statistic statistic) {
  return statistic == Statistic::median || statistic == Statistic::percentile;
}

Metadata metadata_of_statistic(const AnyArray& array, Statistic statistic,
                               const std::vector<int>& axes) {
  if (statistic == Statistic::count || gives_index(statistic))
    return array.metadata().compute(Meaning::changed);
  if (statistic == Statistic::percentile) return array.metadata().compute(Meaning::same_quantity);
  // These are CF's words, in the order of the statistics.
  constexpr std::array methods{"sum",    "mean",    "minimum", "maximum", "standard_deviation",
                               "median", "variance"};
  const bool is_another_quantity = statistic == Statistic::sum || statistic == Statistic::std;
  const Meaning meaning = is_another_quantity ? Meaning::same_units : Meaning::same_quantity;
  return array.metadata()
      .compute(statistic == Statistic::var ? Meaning::changed : meaning)
      .note_cell_method(axes, methods.at(static_cast<std::size_t>(statistic)));
}

void label_axis(Metadata& metadata, int axis, std::string name, Variable coordinate) {
  while (metadata.variable(name) || std::ranges::count(metadata.axes, name, &Axis::name) > 0)
    name += '_';
  metadata.axes[axis].name = coordinate.name = name;
  metadata.variables.push_back(std::move(coordinate));
}

Variable keys_along(int axis, std::int64_t count) {
  const auto read = [](const Box& box) {
    HostArray keys(box.shape, DType::int64);
    for (std::int64_t i = 0; i < keys.size(); ++i) keys.set(i, box.origin[0] + i);
    return keys;
  };
  return {"", Variable::Role::coordinate, {{count, axis}}, DType::int64, read};
}

Metadata metadata_of_projection(const AnyArray& array, Statistic statistic,
                                const std::vector<int>& along, const ProjectOptions& options) {
  Metadata metadata = metadata_of_statistic(array, statistic, along);
  const bool has_names = std::ranges::count(metadata.axis_names(), "") < metadata.rank();
  // The weights of a sum may be areas or durations, which change its units.
  if (options.weights && statistic == Statistic::sum) metadata.compute(Meaning::changed);
  for (const int axis : along | std::views::reverse) {
    const std::string name = metadata.axes[axis].name;
    metadata.drop(axis);
    if (options.keepdims && !(options.by && axis == along[0]))
      metadata.insert(axis, 1).axes[axis].name = name;
  }
  if (const auto& groups = options.by) {
    const int axis = along[0];
    metadata.insert(axis, groups->count);
    // A name beside unnamed axes would change how the result broadcasts.
    if (groups->labels || has_names || metadata.rank() == 1) {
      label_axis(metadata, axis, groups->name,
                 groups->labels ? Variable::coordinate("", axis, *groups->labels)
                                : keys_along(axis, groups->count));
    }
  }
  if (options.q.size() > 1) {
    const std::vector<long double> percents(options.q.begin(), options.q.end());
    label_axis(metadata.insert(0, std::ssize(percents)), 0, "percentile",
               Variable::coordinate("", 0, HostArray(percents, DType::float64)));
  }
  return metadata;
}

std::vector<double> checked_percents(Statistic statistic, const std::vector<double>& q) {
  constexpr std::size_t most = 128;
  if (statistic != Statistic::percentile) {
    if (!q.empty()) throw UsageError("reduce: --q is only for --op percentile");
    return {50};
  }
  const auto is_percent = [](double each) { return each >= 0 && each <= 100; };
  if (!q.empty() && q.size() <= most && std::ranges::all_of(q, is_percent)) return q;
  throw UsageError(
      fmt::format("reduce: percentile needs --q, with up to {} numbers from 0 to 100", most));
}

void require_use_for_weights(Statistic statistic) {
  if (statistic != Statistic::sum && statistic != Statistic::mean && statistic != Statistic::std &&
      statistic != Statistic::var)
    throw UsageError("reduce: the weights: only a sum, mean, std or var takes any");
}

DType type_of_projection(const std::vector<AnyArray>& inputs, Statistic statistic) {
  if (gives_index(statistic)) return DType::int64;
  if (inputs.size() == 1) return kernels::type_of(statistic, inputs[0].dtype());
  return std::max(real_for(inputs[0].dtype()), real_for(inputs[1].dtype()));
}

/// What an array without elements gives.
double statistic_of_nothing(Statistic statistic) {
  if (gives_index(statistic)) return -1;
  const bool adds = statistic == Statistic::sum || statistic == Statistic::count;
  return adds ? 0 : std::numeric_limits<double>::quiet_NaN();
}

/// The result has the right elements in the right order, but may lack axes of length 1.
/// @param inputs are the array, and its weights if it has any.
AnyArray projected(std::vector<AnyArray> inputs, Statistic statistic, kernels::Grouping grouping,
                   const std::vector<double>& percents, bool skip_nan) {
  if (grouping.axes.empty() && (inputs[0].rank() == 0 || gives_index(statistic))) {
    const Shape shape = inputs[0].shape();
    for (AnyArray& input : inputs)
      input = reshape(broadcast_to(input, shape), kernels::spliced(shape, 0, 0, {1}));
    grouping.axes = {0};
  }
  const AnyArray& array = inputs[0];
  const DType dtype = type_of_projection(inputs, statistic);
  if (gives_quantile(statistic)) {
    std::vector<AnyArray> each = kernels::quantiles(array, grouping, percents);
    return each.size() == 1 ? each[0] : stack(each);
  }
  if (grouping.keys || gives_index(statistic))
    return kernels::grouped(inputs, statistic, grouping, dtype);

  Shape shape;
  for (const int axis : grouping.kept(array.rank())) shape.push_back(array.shape()[axis]);
  const std::int64_t terms = array.shape().product() / shape.product();
  const std::string signature =
      signature_of(statistic, grouping.axes) + (skip_nan ? "" : " with NaN");
  return in_passes(inputs, {"reduce", shape, dtype, RunsOn::any, signature},
                   [=, along = grouping.axes](Passes& passes, const std::vector<AnyArray>& given) {
                     return cast(tallied(passes, given, statistic, along, terms, skip_nan), dtype);
                   });
}

}  // namespace

AnyArray project(const AnyArray& array, Statistic statistic,
                 const std::optional<std::vector<int>>& axes, const ProjectOptions& options) {
  toolkit::require_numbers("reduce", array);
  const kernels::Grouping grouping(array, axes, options.by);
  const std::vector<double> percents = checked_percents(statistic, options.q);
  std::vector inputs{array};
  if (options.weights) {
    require_use_for_weights(statistic);
    inputs.push_back(kernels::aligned_with("reduce: the weights", array, *options.weights));
  }
  const bool is_plain = !options.weights && !options.by && !gives_index(statistic) &&
                        !gives_quantile(statistic) && statistic != Statistic::count;
  if (!options.skip_nan && !is_plain)
    throw UsageError("reduce: this statistic, and any with weights or groups, leaves NaN out");
  const bool selects = statistic == Statistic::min || statistic == Statistic::max;
  for (const int axis : grouping.axes) {
    if (array.shape()[axis] == 0 && selects && !options.by)
      throw UsageError("reduce: an axis of length 0 has no minimum or maximum");
  }

  const Metadata metadata = metadata_of_projection(array, statistic, grouping.axes, options);
  const Shape shape = metadata.shape();
  const AnyArray result = array.shape().product() == 0 || shape.product() == 0
                              ? kernels::filled(shape, type_of_projection(inputs, statistic),
                                                statistic_of_nothing(statistic))
                              : projected(inputs, statistic, grouping, percents, options.skip_nan);
  return reshape(result, shape).with_metadata(metadata);
}

AnyArray bin(const AnyArray& array, const PerAxis<std::int64_t>& factor, Statistic statistic) {
  toolkit::require_numbers("bin", array);
  const std::vector<std::int64_t> factors = factor.expand(array, "bin: the factor", 1);
  if (std::ranges::any_of(factors, [](std::int64_t each) { return each < 1; }))
    throw UsageError("bin: a factor is 1 or more");
  if (gives_quantile(statistic))
    throw UsageError("bin: blocks have no median; filter with one, and take a slice");
  if (gives_index(statistic)) throw UsageError("bin: blocks have no index; reshape, and reduce");
  if (array.rank() == 0) return project(array, statistic);

  Tally tally(array, statistic);
  std::vector<int> joined;
  std::int64_t terms = 1;
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (const std::int64_t extent = array.shape()[axis]; extent > 0 && factors[axis] > extent) {
      throw UsageError(fmt::format("bin: a factor of {} leaves nothing of axis {} of {}",
                                   factors[axis], axis, to_string(array.shape())));
    }
    terms *= std::min(factors[axis], array.shape()[axis]);
    if (factors[axis] == 1) continue;
    tally.fold(axis, factors[axis], array.shape()[axis] / factors[axis]);
    joined.push_back(axis);
  }
  Metadata metadata = metadata_of_statistic(array, statistic, joined);
  for (const int axis : joined) metadata.bin(axis, factors[axis]);
  return std::move(tally).finish(terms).with_metadata(metadata);
}

}  // namespace headrace
