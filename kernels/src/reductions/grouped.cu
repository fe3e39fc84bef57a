// The reduced axes are brought side by side. One step adds up each group in layers of totals, and a
// second joins the layers and gives the result. If a chunk cannot hold the reduced axes, the first
// step carries its totals along the first of them, and has a layer for each run.

#include <algorithm>
#include <mutex>

#include <headrace/cast.hpp>
#include <headrace/join.hpp>
#include <headrace/passes.hpp>
#include <headrace/transpose.hpp>

#include "across_frames.hpp"
#include "axes.hpp"
#include "extreme_on_cpu.hpp"
#include "group_totals.hpp"
#include "grouped.hpp"
#include "overflow.hpp"
#include "segments.hpp"
#include "sorted_keys.hpp"

namespace headrace::kernels {
namespace {

using Blocks = std::span<const ConstBlock>;

/// Where the groups lie. The totals have an axis of layers and one of groups in the place of the
/// reduced axes.
struct GroupLayout {
  /// Counts the positions at each index of the first reduced axis.
  [[nodiscard]] std::int64_t layer() const { return product_of(shape, first + 1, end); }

  /// A chunk is added up in batches, since the scratch of a step that carries has a fixed size.
  [[nodiscard]] std::int64_t batch(std::int64_t lanes) const {
    // A position takes 20 bytes to sort, and in each lane up to one for the totals of blocks.
    const std::int64_t wanted = std::max<std::int64_t>(batch_bytes / (20 + lanes), segment_tile);
    return std::min(wanted, shape[first] * layer());
  }

  Shape shape;
  int first;
  int end;
  std::int64_t groups;
  bool has_keys;
  bool has_weights;
  bool carries = false;
  std::int64_t batch_bytes = 0;
};

template <class Kind>
struct GroupAdder {
  using Total = Kind::Total;

  [[nodiscard]] HEADRACE_HD Total identity() const { return kind.identity(); }
  [[nodiscard]] HEADRACE_HD Total add(const Total& a, const Total& b) const {
    return kind.add(a, b);
  }
  [[nodiscard]] HEADRACE_HD Total of(Lane lane, std::int64_t position) const {
    return kind.of(terms, offset_of(lane, position), index_of(position));
  }
  template <int Width>
  HEADRACE_HD void add_strip(Total (&sums)[Width], const Strip<Width>& strip,
                             std::int64_t position) const {
    const int count = strip.count;
    const std::int64_t index = index_of(position);
    const auto offsets = [first = offset_of(strip.first, position)](int i) { return first + i; };
    with_converted<Width>(offsets, count, [&](const auto& converted) {
      for (int i = 0; i < count; ++i) sums[i] = kind.add(sums[i], kind.of(converted, i, index));
    });
  }
  [[nodiscard]] Total of_tile(Lane lane, std::int64_t number, const std::int64_t* tile) const {
    // In the order of the keys, each cache line would be waited for. So the tiles of one lane fetch
    // the next lane in the order of its memory.
    if (inner == 1)
      terms.values.prefetch(offset_of({lane.outer + 1, 0}, number * segment_tile), segment_tile);
    const auto offsets = [tile, first = offset_of(lane, 0), step = inner](int i) {
      return first + tile[i] * step;
    };
    return with_converted<segment_tile>(offsets, segment_tile, [&](const auto& converted) {
      Total sum = kind.identity();
      for (int i = 0; i < segment_tile; ++i)
        sum = kind.add(sum, kind.of(converted, i, index_of(tile[i])));
      return sum;
    });
  }
  HEADRACE_HD void finish(Lane lane, std::uint32_t key, std::int64_t /*tile*/, int /*earlier*/,
                          const Total& total) const {
    Total& kept = totals[(lane.outer * groups + key) * inner + lane.inner];
    kept = kind.add(kept, total);
  }

  [[nodiscard]] HEADRACE_HD std::int64_t offset_of(Lane lane, std::int64_t position) const {
    return (lane.outer * positions + batch_start + position) * inner + lane.inner;
  }
  [[nodiscard]] HEADRACE_HD std::int64_t index_of(std::int64_t position) const {
    return chunk_start + batch_start + position;
  }

  template <int Width, class OffsetOf, class Body>
  [[nodiscard]] HEADRACE_HD auto with_converted(const OffsetOf& offsets, int count,
                                                const Body& body) const {
    if (terms.weights.data) return body(ConvertedTerms<double, Width, true>(terms, offsets, count));
    return dispatch_sum_type(kind.number, [&]<class Number>(Number) {
      return body(ConvertedTerms<Number, Width, false>(terms, offsets, count));
    });
  }

  Kind kind;
  Terms terms;
  Total* totals;
  std::int64_t groups;
  std::int64_t inner;
  std::int64_t positions;
  std::int64_t chunk_start;
  std::int64_t batch_start = 0;
};

template <class Total>
struct SetTotal {
  HEADRACE_HD void operator()(std::int64_t i) const { to[i] = from ? from[i] : otherwise; }

  Total* to;
  const Total* from;
  Total otherwise;
};

template <class Kind>
struct JoinLayers {
  using Total = Kind::Total;

  HEADRACE_HD void operator()(std::int64_t i) const {
    const Total* first = totals + (layers == 1 ? i : i / layer * layers * layer + i % layer);
    Total total = *first;
    for (std::int64_t next = 1; next < layers; ++next) total = kind.add(total, first[next * layer]);
    const ResultBits result = kind.result(total);
    if (!result.fits) overflows.report(i, i);
    out[i] = result.bits;
  }

  Kind kind;
  const Total* totals;
  std::int64_t layers;
  std::int64_t layer;
  std::uint64_t* out;
  ErrorReporter<std::int64_t> overflows;
};

template <class Kind>
void add_in_batches(Chunk& chunk, const GroupLayout& layout, GroupAdder<Kind> adder, Blocks in) {
  const std::int64_t outer = product_of(in[0].box.shape, 0, layout.first);
  const std::int64_t batch = layout.batch(outer * adder.inner);
  std::optional<KeySorter> sorter;
  if (layout.has_keys) sorter.emplace(chunk, in.back(), layout.groups, batch);
  for (; adder.batch_start < adder.positions; adder.batch_start += batch) {
    const std::int64_t count = std::min(batch, adder.positions - adder.batch_start);
    const Segments<std::uint32_t> segments{
        sorter ? sorter->sorted(adder.batch_start, count) : KeyedNumbers<std::uint32_t>{}, count,
        static_cast<std::uint32_t>(layout.groups), outer, adder.inner};
    add_segments(chunk, segments, adder);
  }
}

template <class Kind>
void add_chunk(Chunk& chunk, const GroupLayout& layout, const GroupAdder<Kind>& adder, Blocks in) {
  add_in_batches(chunk, layout, adder, in);
}

/// An extreme does not depend on the order of its terms, so the CPU searches a run of them at once.
void add_chunk(Chunk& chunk, const GroupLayout& layout, const GroupAdder<Extremes>& adder,
               Blocks in) {
  if (chunk.on_gpu() || layout.has_keys || adder.inner > 1)
    return add_in_batches(chunk, layout, adder, in);
  const std::int64_t length = adder.positions;
  std::mutex mutex;
  chunk.parallel_for(
      in[0].box.size(), toolkit::element_grain, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t row = begin / length; row * length < end; ++row) {
          const std::int64_t first = std::max(row * length, begin);
          const std::int64_t last = std::min((row + 1) * length, end);
          const std::int64_t offset = offset_of_extreme(in[0], adder.kind.order(), first, last);
          // Another thread may have the rest of a row.
          std::unique_lock lock(mutex, std::defer_lock);
          if (last - first < length) lock.lock();
          adder.finish({row, 0}, 0, 0, 0, adder.of({row, 0}, offset - row * length));
        }
      });
}

/// @param in are the values, then any weights, and then any keys.
template <class Kind, class Total = Kind::Total>
void add_groups(Chunk& chunk, const GroupLayout& layout, const Kind& kind, Blocks in,
                const Block& out) {
  const Box& box = in[0].box;
  const std::int64_t outer = product_of(box.shape, 0, layout.first);
  const std::int64_t inner = product_of(box.shape, layout.end, box.rank());
  const std::int64_t size = out.box.size();
  Total* totals = layout.carries ? chunk.scratch<Total>(size) : bits_in<Total>(out);
  if (!layout.carries || chunk.begins_run())
    for_each(chunk, size, SetTotal<Total>{totals, nullptr, kind.identity()});

  const GroupAdder<Kind> adder{kind,
                               {Elements(in[0]), layout.has_weights ? Elements(in[1]) : Elements()},
                               totals,
                               layout.groups,
                               inner,
                               box.size() / outer / inner,
                               box.origin[layout.first] * layout.layer()};
  add_chunk(chunk, layout, adder, in);
  if (layout.carries && chunk.ends_run())
    for_each(chunk, size, SetTotal<Total>{bits_in<Total>(out), totals, {}});
}

AnyArray layers_of_totals(Passes& passes, const std::vector<AnyArray>& inputs,
                          const GroupLayout& layout, DType total, const BlockKernel& kernel) {
  const int first = layout.first;
  const std::int64_t extent = layout.shape[first];
  const std::int64_t runs =
      layout.carries ? std::clamp<std::int64_t>(passes.carried_runs(), 1, extent) : 1;
  const Shape shape = spliced(layout.shape, first, layout.end, {runs, layout.groups});
  Shape granule = Shape::filled(shape.rank(), 1);
  granule[first + 1] = layout.groups;

  const auto input_box = [layout, first](const Box& box, int input) {
    Box reduced = only_axes(Box::whole(layout.shape), first, layout.end);
    if (layout.carries) reduced.set(0, box.origin[first], box.end(first));
    const bool is_keys = input == (layout.has_weights ? 2 : 1);
    return is_keys ? reduced : spliced(box, first, first + 2, reduced);
  };
  const auto scratch = [layout, total](const Shape& chunk) {
    const std::int64_t lanes = chunk.product() / layout.groups;
    const std::int64_t batch = layout.batch(lanes);
    return scratch_bytes<char>(layout.carries ? size_of(chunk, total) : 0) +
           (layout.has_keys ? KeySorter::scratch(batch) : 0) +
           segments_scratch(batch, lanes, size_of(total));
  };
  AnyArray layers = map_blocks(
      inputs, total,
      {.name = "totals of " + std::to_string(layout.groups) + " groups",
       .runs_on = compiled_for,
       .granule = granule,
       .shape = shape,
       .input_box = input_box,
       .scratch = scratch,
       .carry = layout.carries ? std::optional(Carry{first, true, extent}) : std::nullopt},
      kernel);
  if (!layout.carries) return layers;
  const bool is_small = runs == 1 && size_of(shape, total) <= 2 * passes.chunk_bytes();
  const auto held = is_small ? passes.store_on_devices(layers) : nullptr;
  return AnyArray(held ? held : passes.store({layers})[0]);
}

AnyArray joined_layers(const AnyArray& layers, int axis, DType dtype, const BlockKernel& kernel) {
  const Box all = Box::whole({layers.shape()[axis]});
  return map_blocks(
      {layers}, dtype,
      {.name = "the groups' results",
       .runs_on = compiled_for,
       .shape = spliced(layers.shape(), axis, axis + 1, {}),
       .input_box = [=](const Box& box, int) { return spliced(box, axis, axis, all); }},
      kernel);
}

template <class Kind, class Total = Kind::Total>
AnyArray results_of(Passes& passes, const std::vector<AnyArray>& inputs, const GroupLayout& layout,
                    const Kind& kind, DType dtype) {
  const AnyArray layers = layers_of_totals(
      passes, inputs, layout, record_dtype(sizeof(Total)),
      [=](Chunk& chunk, Blocks in, const Block& out) { add_groups(chunk, layout, kind, in, out); });
  return joined_layers(
      layers, layout.first, dtype,
      [=, first = layout.first](Chunk& chunk, Blocks in, const Block& out) {
        for_each(chunk, out.box.size(),
                 JoinLayers<Kind>{kind, bits_in<Total>(in[0]), in[0].box.shape[first],
                                  product_of(out.box.shape, first, out.box.rank()),
                                  bits_in<std::uint64_t>(out), overflow_reporter(chunk, out)});
      });
}

AnyArray statistic_of(Passes& passes, const std::vector<AnyArray>& inputs, GroupLayout layout,
                      Statistic statistic) {
  const AnyArray& array = inputs[0];
  const Box reduced = only_axes(Box::whole(layout.shape), layout.first, layout.end);
  const Shape column = spliced(passes.grain_of(array), layout.first, layout.end, reduced.shape);
  const std::int64_t room = passes.chunk_bytes();
  layout.batch_bytes = std::min(room, 2 * ample_chunk_bytes);
  layout.carries = size_of(column, array.dtype()) > std::min(room, ample_chunk_bytes) &&
                   (layout.first == 0 || !passes.is_live(array));

  const Asked asked{statistic, layout.has_weights ? DType::float64 : sum_type(array.dtype())};
  const auto with = [&](const auto& kind, DType dtype) {
    return results_of(passes, inputs, layout, kind, dtype);
  };
  switch (statistic) {
    case Statistic::min:
    case Statistic::max: return with(Extremes(asked), asked.number);
    case Statistic::argmin:
    case Statistic::argmax: return with(Extremes(asked), DType::int64);
    case Statistic::count: return with(RealSums{asked}, DType::int64);
    case Statistic::std:
    case Statistic::var:
      return dispatch_sum_type(asked.number, [&]<class Number>(Number) {
        return with(Deviations<Number>{asked}, DType::float64);
      });
    default: break;
  }
  const bool is_exact = statistic == Statistic::sum && asked.number != DType::float64;
  return is_exact ? with(IntegerSums{asked}, asked.number) : with(RealSums{asked}, DType::float64);
}

}  // namespace

AnyArray grouped(std::vector<AnyArray> inputs, Statistic statistic, const Grouping& grouping,
                 DType dtype) {
  const Shape shape = inputs[0].shape();
  const int first = grouping.axes[0];
  std::vector<int> order = grouping.kept(shape.rank());
  order.insert(order.begin() + first, grouping.axes.begin(), grouping.axes.end());
  for (AnyArray& input : inputs) input = transpose(broadcast_to(input, shape), order);
  const GroupLayout layout{inputs[0].shape(),
                           first,
                           first + static_cast<int>(grouping.axes.size()),
                           grouping.count,
                           grouping.keys.has_value(),
                           inputs.size() > 1};
  if (grouping.keys) inputs.push_back(*grouping.keys);

  const auto build = [=](Passes& passes, std::vector<AnyArray> given) {
    GroupLayout own = layout;
    // One axis can be cut anywhere, however large the planes are.
    if (own.end - own.first == own.shape.rank() && 8 * own.layer() > passes.chunk_bytes()) {
      for (AnyArray& input : given) input = flatten(input);
      std::tie(own.shape, own.end) = std::pair(given[0].shape(), 1);
    }
    return cast(statistic_of(passes, given, own, statistic), dtype);
  };
  return in_passes(inputs,
                   {"reduce in groups", spliced(layout.shape, first, layout.end, {layout.groups}),
                    dtype, RunsOn::any, signature_of(statistic, grouping.axes, layout.has_keys)},
                   build);
}

}  // namespace headrace::kernels
