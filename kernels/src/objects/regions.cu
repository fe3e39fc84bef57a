// A chunk's positions are sorted by their labels, and each label's are added up to one row of a
// list. The rows that several chunks give for one label are merged on the host.

#include <cmath>
#include <limits>

#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>
#include <headrace/regions.hpp>

#include "axes.hpp"
#include "elements.hpp"
#include "keys.hpp"
#include "prefix_sums.hpp"
#include "reductions/grouping.hpp"
#include "segments.hpp"

namespace headrace {
namespace {

using namespace kernels;
using Blocks = std::span<const ConstBlock>;
using toolkit::bit_cast;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63;

/// What is known of the elements with one label. Sums of indices are exact up to 2^53.
struct Region {
  HEADRACE_HD static Region empty() {
    Region region{0, {}, {}, {}, 0, 0, infinity, -infinity};
    HEADRACE_UNROLL
    for (std::int64_t& first : region.starts) first = std::numeric_limits<std::int64_t>::max();
    return region;
  }

  HEADRACE_HD void include(const Region& other, int rank) {
    count += other.count;
    HEADRACE_UNROLL
    for (int axis = 0; axis < max_rank; ++axis) {
      if (axis >= rank) continue;
      index_sums[axis] += other.index_sums[axis];
      starts[axis] = other.starts[axis] < starts[axis] ? other.starts[axis] : starts[axis];
      stops[axis] = other.stops[axis] > stops[axis] ? other.stops[axis] : stops[axis];
    }
    sum += other.sum;
    numbers += other.numbers;
    min = other.min < min ? other.min : min;
    max = other.max > max ? other.max : max;
  }

  std::int64_t count;
  double index_sums[max_rank];
  std::int64_t starts[max_rank];
  std::int64_t stops[max_rank];
  double sum;
  double numbers;  ///< It counts the values that are not NaN.
  double min;
  double max;
};

/// A row of the list has the table's columns, but with sums where that has means. Its first one is
/// the label, as a key that sorts as an int64.
struct RowLayout {
  [[nodiscard]] HEADRACE_HD int first_value() const { return 2 + 3 * rank; }
  [[nodiscard]] HEADRACE_HD int columns() const { return first_value() + (has_values ? 4 : 0); }

  HEADRACE_HD void write(const Region& region, std::int64_t* row) const {
    row[1] = region.count;
    HEADRACE_UNROLL
    for (int axis = 0; axis < max_rank; ++axis) {
      if (axis >= rank) continue;
      row[2 + axis] = bit_cast<std::int64_t>(region.index_sums[axis]);
      row[2 + rank + axis] = region.starts[axis];
      row[2 + 2 * rank + axis] = region.stops[axis];
    }
    const double values[]{region.sum, region.numbers, region.min, region.max};
    for (int i = 0; i < 4 && has_values; ++i)
      row[first_value() + i] = bit_cast<std::int64_t>(values[i]);
  }

  [[nodiscard]] HEADRACE_HD Region read(const std::int64_t* row) const {
    Region region = Region::empty();
    region.count = row[1];
    for (int axis = 0; axis < rank; ++axis) {
      region.index_sums[axis] = bit_cast<double>(row[2 + axis]);
      region.starts[axis] = row[2 + rank + axis];
      region.stops[axis] = row[2 + 2 * rank + axis];
    }
    double* const values[]{&region.sum, &region.numbers, &region.min, &region.max};
    for (int i = 0; i < 4 && has_values; ++i) *values[i] = bit_cast<double>(row[first_value() + i]);
    return region;
  }

  int rank;
  bool has_values;
  bool is_uint64;
};

/// Keys are the labels' bits, and sort as those do once the sign of a signed type is flipped.
struct LabelKeys {
  explicit LabelKeys(DType dtype)
      : bits(8 * static_cast<int>(size_of(dtype))),
        zero(sum_type(dtype) == DType::uint64 ? 0 : std::uint64_t{1} << (bits - 1)) {}

  int bits;
  std::uint64_t zero;
};

struct ReadLabel {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const std::uint64_t label =
        keys.zero == 0 ? labels.at<std::uint64_t>(i) : labels.at<std::int64_t>(i);
    to.keys[i] = label + keys.zero;
    to.numbers[i] = static_cast<std::uint32_t>(i);
  }

  Elements labels;
  LabelKeys keys;
  KeyedNumbers<std::uint64_t> to;
};

struct CountLabels {
  HEADRACE_HD void operator()(std::int64_t tile) const {
    std::int64_t count = 0;
    for (std::int64_t i = tile * segment_tile; i < (tile + 1) * segment_tile && i < segments.count;
         ++i)
      count += segments.begins_at(i) ? 1 : 0;
    counts[tile] = count;
  }

  Segments<std::uint64_t> segments;
  std::int64_t* counts;
};

struct RegionAdder {
  using Total = Region;

  HEADRACE_HD static Region identity() { return Region::empty(); }

  [[nodiscard]] HEADRACE_HD Region add(Region a, const Region& b) const {
    a.include(b, layout.rank);
    return a;
  }

  [[nodiscard]] HEADRACE_HD Region of(Lane /*only*/, std::int64_t position) const {
    Region region = Region::empty();
    region.count = 1;
    auto rest = static_cast<std::uint32_t>(position);
    HEADRACE_UNROLL
    for (int axis = max_rank - 1; axis >= 0; --axis) {
      if (axis >= layout.rank) continue;
      const auto extent = static_cast<std::uint32_t>(box.shape[axis]);
      region.starts[axis] = box.origin[axis] + rest % extent;
      region.stops[axis] = region.starts[axis] + 1;
      region.index_sums[axis] = static_cast<double>(region.starts[axis]);
      rest /= extent;
    }
    const double value = layout.has_values ? values.at<double>(position) : NAN;
    if (std::isnan(value)) return region;
    region.sum = region.min = region.max = value;
    region.numbers = 1;
    return region;
  }

  HEADRACE_HD void finish(Lane /*only*/, std::uint64_t key, std::int64_t tile, int earlier,
                          const Region& region) const {
    std::int64_t* row = rows + (first_rows[tile] + earlier) * layout.columns();
    row[0] = static_cast<std::int64_t>((key - zero) ^ (layout.is_uint64 ? sign_bit : 0));
    layout.write(region, row);
  }

  RowLayout layout;
  Box box;
  Elements values;
  std::uint64_t zero;
  const std::int64_t* first_rows;
  std::int64_t* rows;
};

std::int64_t regions_scratch(const Shape& chunk) {
  const std::int64_t size = chunk.product();
  const std::int64_t tiles = ceil_div(size, segment_tile);
  return RadixSort<std::uint64_t>::scratch(size, true) + scratch_bytes<std::int64_t>(tiles) +
         sum_before_scratch(tiles) + segments_scratch(size, 1, sizeof(Region));
}

// NOLINTNEXTLINE(readability-non-const-parameter): the adder writes the rows.
void list_regions(Chunk& chunk, const RowLayout& layout, Blocks in, std::int64_t* rows,
                  std::int64_t* count) {
  const std::int64_t size = chunk.box().size();
  if (size > std::numeric_limits<std::int32_t>::max())
    throw BudgetError("a chunk of 2^31 elements cannot be sorted; set a smaller device budget");
  const LabelKeys keys(in[0].dtype);
  const RadixSort<std::uint64_t> sort(chunk, size, true);
  for_each(chunk, size, ReadLabel{Elements(in[0]), keys, sort.input()});
  const Segments<std::uint64_t> segments{sort.sorted(size, keys.bits), size, keys.zero};
  auto* first_rows = chunk.scratch<std::int64_t>(segments.tiles());
  for_each_task(chunk, segments.tiles(), segment_tile, CountLabels{segments, first_rows});
  sum_before(chunk, first_rows, segments.tiles(), count);
  add_segments(chunk, segments,
               RegionAdder{layout, chunk.box(), Elements(in.back()), keys.zero, first_rows, rows});
}

struct FinishRow {
  HEADRACE_HD void operator()(std::int64_t number) const {
    const std::int64_t* row = rows + number * layout.columns();
    std::int64_t* out = table + number * layout.columns();
    Region region = layout.read(row);
    for (int axis = 0; axis < layout.rank; ++axis)
      region.index_sums[axis] /= static_cast<double>(region.count);
    if (region.numbers == 0) region.min = region.max = NAN;
    region.numbers = region.sum / region.numbers;
    out[0] = layout.is_uint64 ? row[0] ^ static_cast<std::int64_t>(sign_bit) : row[0];
    layout.write(region, out);
  }

  RowLayout layout;
  const std::int64_t* rows;
  std::int64_t* table;
};

std::vector<Column> columns_of(const RowLayout& layout) {
  std::vector<Column> columns;
  const auto add = [&](std::string name, DType dtype) {
    columns.push_back({std::move(name), dtype, 8 * std::ssize(columns)});
  };
  add("label", layout.is_uint64 ? DType::uint64 : DType::int64);
  add("count", DType::int64);
  for (const std::string name : {"centroid_", "start_", "stop_"}) {
    for (int axis = 0; axis < layout.rank; ++axis)
      add(name + std::to_string(axis), name == "centroid_" ? DType::float64 : DType::int64);
  }
  for (const char* name : {"sum", "mean", "min", "max"}) {
    if (layout.has_values) add(name, DType::float64);
  }
  return columns;
}

AnyArray table_of(const AnyArray& rows, const RowLayout& layout) {
  Metadata metadata({rows.shape()[0]});
  metadata.columns = columns_of(layout);
  const Box row = Box::whole({layout.columns()});
  return map_blocks({rows}, record_dtype(8 * row.size()),
                    {.name = "table",
                     .runs_on = compiled_for,
                     .shape = metadata.shape(),
                     .input_box = [row](const Box& box, int) { return spliced(box, 1, 1, row); }},
                    [layout](Chunk& chunk, Blocks in, const Block& out) {
                      for_each(chunk, out.box.size(),
                               FinishRow{layout, bits_in<std::int64_t>(in[0]),
                                         bits_in<std::int64_t>(out)});
                    })
      .with_metadata(metadata);
}

}  // namespace

AnyList regions(const AnyArray& labels, const std::optional<AnyArray>& values) {
  toolkit::require_numbers("regions", labels);
  if (is_real(labels.dtype())) {
    throw UsageError("regions: labels are integers, but these are " + to_string(labels.dtype()) +
                     "; convert them with calc 'int64(x)', or give --no-decode if a fill value "
                     "made them floats");
  }
  const RowLayout layout{labels.rank(), values.has_value(), labels.dtype() == DType::uint64};
  std::vector inputs{labels};
  if (values)
    inputs.push_back(
        broadcast_to(aligned_with("regions: the values", labels, *values), labels.shape()));
  const auto merge = [layout](std::span<std::int64_t> total, std::span<const std::int64_t> row) {
    Region region = layout.read(total.data());
    region.include(layout.read(row.data()), layout.rank);
    layout.write(region, total.data());
  };
  return list_blocks(
             inputs, layout.columns(),
             {.name = "regions",
              .runs_on = compiled_for,
              .scratch = regions_scratch,
              .fingerprint = toolkit::by_signature()},
             [layout](Chunk& chunk, Blocks in, std::int64_t* rows, std::int64_t* count) {
               list_regions(chunk, layout, in, rows, count);
             },
             merge)
      .then([layout](const AnyArray& rows) { return table_of(rows, layout); });
}

}  // namespace headrace
