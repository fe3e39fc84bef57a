#pragma once

#include <algorithm>
#include <cstdint>

#include <headrace/detail/executor.hpp>
#include <headrace/index.hpp>
#include <headrace/toolkit/launch.hpp>

namespace headrace::toolkit {

/// A shape seen as rows along its last axis. A scalar is one row of one element.
struct Rows {
  explicit Rows(const Shape& whole)
      : shape(whole),
        width(whole.rank() == 0 ? 1 : whole[whole.rank() - 1]),
        count(width == 0 ? 0 : whole.product() / width) {}

  /// The position of a row's first element.
  [[nodiscard]] HEADRACE_HD Index start(std::int64_t row) const {
    Index position = Index::filled(shape.rank(), 0);
    HEADRACE_UNROLL
    for (int axis = max_rank - 2; axis > 0; --axis) {
      if (axis >= shape.rank() - 1) continue;
      position[axis] = row % shape[axis];
      row /= shape[axis];
    }
    position[0] = row;
    return position;
  }

  /// Calls `body(row, first_column, last_column)` for each stretch of a row, on a team of threads.
  template <class Body>
  void for_each_stretch(const detail::Executor& executor, const Body& body) const {
    detail::parallel_for(
        executor, count * width, element_grain, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t row = begin / width; row * width < end; ++row) {
            const std::int64_t first = row * width;
            body(row, std::max(begin, first) - first, std::min(end - first, width));
          }
        });
  }

  Shape shape;
  std::int64_t width;
  std::int64_t count;
};

/// Puts a value in a row's `out`. An `out` that stands for several arrays overloads these two.
template <class T, class Value>
HEADRACE_HD void store(T* out, std::int64_t offset, const Value& value) {
  out[offset] = value;
}

template <class T>
HEADRACE_HD T* first_array(T* out) {
  return out;
}

inline namespace HEADRACE_COMPILER {

#ifdef __CUDACC__
inline constexpr int tabulate_threads = 256;
inline constexpr int tabulate_depth = 8;
inline constexpr unsigned tabulate_line = 32;

template <class Table>
__global__ void __launch_bounds__(tabulate_threads)
    tabulate_kernel(const Rows rows, const unsigned tiles_per_row, const unsigned first_block,
                    const __grid_constant__ Table table) {
  const unsigned tile = first_block + blockIdx.x;
  const std::int64_t row_index = std::int64_t{tile / tiles_per_row} * blockDim.y + threadIdx.y;
  const unsigned length = blockDim.x * tabulate_depth;
  const std::int64_t first = std::int64_t{tile % tiles_per_row} * length;
  const auto count =
      static_cast<unsigned>(rows.width - first < length ? rows.width - first : length);
  if (row_index >= rows.count || threadIdx.x >= count + tabulate_line) return;
  const auto row = table.row(rows.start(row_index));

  // Stores that straddle lines of the cache are much slower, so the tile is rotated until each
  // warp's begin on one.
  const auto* out = first_array(row.out) + first;
  const unsigned turn = reinterpret_cast<std::uintptr_t>(out) / sizeof *out % tabulate_line;
  const auto place = [&](int i) { return (threadIdx.x + i * blockDim.x - turn) & (length - 1); };

  // The compiler cannot tell inputs from the output, so it would finish each store before the
  // next load. Computing every value first keeps all of a thread's loads in flight together.
  decltype(row(first)) values[tabulate_depth];
#pragma unroll
  for (int i = 0; i < tabulate_depth; ++i) {
    if (place(i) < count) values[i] = row(first + place(i));
  }
#pragma unroll
  for (int i = 0; i < tabulate_depth; ++i) {
    if (place(i) < count) store(row.out, first + place(i), values[i]);
  }
}

template <class Table>
void tabulate_on_gpu(CudaStream stream, const Rows& rows, const Table& table) {
  // Short rows share a block, so that no thread idles on an image three channels wide.
  unsigned lanes = 1;
  while (lanes < tabulate_threads && lanes * tabulate_depth < rows.width) lanes *= 2;
  const dim3 block(lanes, tabulate_threads / lanes);
  const auto tiles_per_row = static_cast<unsigned>(ceil_div(rows.width, lanes * tabulate_depth));
  const std::int64_t blocks = ceil_div(rows.count, block.y) * tiles_per_row;
  launch_in_parts(stream, blocks, [&](unsigned first, unsigned count) {
    tabulate_kernel<<<count, block, 0, stream>>>(rows, tiles_per_row, first, table);
  });
}
#endif

/// Computes every element of `shape`. `table.row(start)` does a row's index arithmetic once, and
/// returns an object whose `(x)` is the value that belongs in its `out[x]`.
template <class Table>
void tabulate(const detail::Executor& executor, const Shape& shape, const Table& table) {
  const Rows rows(shape);
  if (rows.count == 0) return;
#ifdef __CUDACC__
  if (executor.on_gpu()) return tabulate_on_gpu(executor.stream, rows, table);
#endif
  rows.for_each_stretch(executor, [&](std::int64_t index, std::int64_t x, std::int64_t end) {
    const auto row = table.row(rows.start(index));
    for (; x < end; ++x) store(row.out, x, row(x));
  });
}

}  // namespace HEADRACE_COMPILER
}  // namespace headrace::toolkit
