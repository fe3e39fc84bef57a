#pragma once

// The loops that take a stencil over a box. Each `Table` is a `Stencil`.

#include <cstdint>
#include <optional>

#include <headrace/error_reporter.hpp>
#include <headrace/for_each.hpp>
#include <headrace/toolkit/columns.hpp>
#include <headrace/toolkit/tabulate.hpp>

namespace headrace::detail {

/// A small box in long columns would fill the card only a few times, and leave it half idle for the
/// last of them.
inline int column_depth(const Shape& shape) { return shape.product() < (1 << 24) ? 8 : 16; }

/// The GPU's way. A thread walks a short column along axis 0, so its neighbours on that axis come
/// from the cache however large a plane is. A block's columns form a tile of several rows.
template <class Table>
class Columns {
 public:
  /// @param depth is the length of a column. At rank 1 each is a single element.
  Columns(const Table& table, int depth)
      : table_(table),
        depth_(depth),
        length_(Table::rank == 1 ? 1 : table.shape[0]),
        width_(table.shape[Table::rank - 1]),
        rows_(table.shape.product() / length_ / width_ * ceil_div(length_, depth_)) {
    const std::int64_t widest = rows_ < 4 ? for_each_threads : for_each_threads / 4;
    while (lanes() < width_ && lanes() < widest) ++lane_bits_;
    tiles_per_row_ = static_cast<unsigned>(ceil_div(width_, lanes()));
  }

  [[nodiscard]] std::int64_t threads() const {
    return ceil_div(rows_, for_each_threads >> lane_bits_) * tiles_per_row_ * for_each_threads;
  }

  /// Computes a thread's column. @return false if the function has read past its halo.
  [[nodiscard]] HEADRACE_HD bool compute(std::int64_t thread) const {
    const auto tile = static_cast<unsigned>(thread / for_each_threads);
    const auto in_block = static_cast<unsigned>(thread) % for_each_threads;
    const std::int64_t x = tile % tiles_per_row_ * lanes() + (in_block & (lanes() - 1));
    std::int64_t row = std::int64_t{tile / tiles_per_row_} * (for_each_threads >> lane_bits_) +
                       (in_block >> lane_bits_);
    if (x >= width_ || row >= rows_) return true;

    typename Table::Offsets at{};
    table_.advance(at, Table::rank - 1, x);
    HEADRACE_UNROLL
    for (int axis = Table::rank - 2; axis > 0; --axis) {
      table_.advance(at, axis, row % table_.shape[axis]);
      row /= table_.shape[axis];
    }
    const int depth = Table::rank == 1 ? 1 : depth_;
    table_.advance(at, 0, row * depth);
    const std::int64_t left = length_ - row * depth;
    bool overreach = Table::rank > 1 && table_.overreaches(at);
    if (!overreach) walk(at, left < depth ? static_cast<int>(left) : depth, overreach);
    return !overreach;
  }

 private:
  [[nodiscard]] HEADRACE_HD std::int64_t lanes() const { return std::int64_t{1} << lane_bits_; }

  /// Unrolled, neighbouring elements would share products, and how those are fused into additions
  /// would depend on where a chunk begins. So the loop stays one, and prefetches keep loads in
  /// flight.
  HEADRACE_HD void walk(Table::Offsets at, int count, bool& overreach) const {
    constexpr int lead = 4;
    auto ahead = at;
    HEADRACE_NO_UNROLL
    for (int i = -lead; i < count; ++i) {
      if (i + lead < count) table_.prefetch(ahead);
      table_.advance(ahead, 0, 1);
      if (i < 0) continue;
      table_.compute(at, overreach);
      table_.advance(at, 0, 1);
    }
  }

  Table table_;
  int depth_;
  std::int64_t length_;
  std::int64_t width_;
  std::int64_t rows_;
  int lane_bits_ = 0;
  unsigned tiles_per_row_;
};

template <class Table>
struct ColumnOfThread {
  HEADRACE_HD void operator()(std::int64_t thread) const {
    if (!columns.compute(thread)) reporter.report(0, true);
  }

  Columns<Table> columns;
  ErrorReporter<bool> reporter;
};

template <class Table>
void stencil_in_columns(const Executor& executor, const Table& shared, int along,
                        const ErrorReporter<bool>& reporter) {
  for_each_column(executor, shared.shape, along, [&](const Index& start, std::int64_t count) {
    const Table table = shared;
    typename Table::Offsets at{};
    for (int axis = 0; axis < Table::rank; ++axis) table.advance(at, axis, start[axis]);
    bool overreach = table.overreaches(at);
    if (!overreach) {
      for (; count > 0; --count, table.advance(at, along, 1)) table.compute(at, overreach);
    }
    if (overreach) reporter.report(0, true);
  });
}

template <class Table>
void stencil_on_cpu(const Executor& executor, const Table& shared,
                    const ErrorReporter<bool>& reporter) {
  if constexpr (Table::rank > 1) {
    if (const std::optional<int> axis = column_axis(shared.shape))
      return stencil_in_columns(executor, shared, *axis, reporter);
  }
  const Rows rows(shared.shape);
  rows.for_each_stretch(executor, [&](std::int64_t row, std::int64_t x, std::int64_t end) {
    // Stores cannot alias a local copy, so its pointers stay in registers and the loop vectorises.
    const Table table = shared;
    const Index start = rows.start(row);
    typename Table::Offsets at{};
    for (int axis = 0; axis < Table::rank - 1; ++axis) table.advance(at, axis, start[axis]);
    bool overreach = table.overreaches(table.along_row(at, x));
    if (!overreach) {
      for (; x < end; ++x) table.compute(table.along_row(at, x), overreach);
    }
    if (overreach) reporter.report(0, true);
  });
}

}  // namespace headrace::detail
