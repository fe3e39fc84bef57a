#include <algorithm>
#include <numeric>
#include <string>

#include <headrace/error.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>
#include <headrace/transpose.hpp>

#include "keys.hpp"

namespace headrace {
namespace {

constexpr int tile = 32;

/// A chunk as a stack of matrices. The output's columns lie side by side in memory, and so do the
/// input's rows, unless the last axis stays the last. Of an element of several words, it has one.
template <class Word>
struct Matrices {
  /// Where one tile lies, and how much of it is within its matrix.
  struct Tile {
    Word* to;
    const Word* from;
    int rows;
    int columns;
  };

  [[nodiscard]] HEADRACE_HD std::int64_t tiles() const { return counts.product(); }

  [[nodiscard]] HEADRACE_HD Tile tile_at(std::int64_t number) const {
    Tile found{to, from, 1, 1};
    HEADRACE_UNROLL
    for (int axis = max_rank - 1; axis >= 0; --axis) {
      if (axis >= shape.rank()) continue;
      const std::int64_t first = number % counts[axis] * cell[axis];
      number /= counts[axis];
      found.to += first * to_strides[axis];
      found.from += first * from_strides[axis];
      const std::int64_t left = shape[axis] - first;
      const auto extent = static_cast<int>(left < cell[axis] ? left : cell[axis]);
      if (axis == row_axis) found.rows = extent;
      if (axis == shape.rank() - 1) found.columns = extent;
    }
    return found;
  }

  Word* to;
  const Word* from;
  Shape shape;  ///< The output's. Strides are along its axes too.
  Index to_strides;
  Index from_strides;
  int row_axis;
  Shape cell;
  Shape counts;
  std::int64_t to_row;
  std::int64_t to_column;
  std::int64_t from_row;
  std::int64_t from_column;
};

#ifdef __CUDACC__
constexpr int block_rows = 8;

/// A tile passes through shared memory, so that a warp reads neighbours and writes neighbours.
template <class Word>
__global__ void __launch_bounds__(tile* block_rows)
    turn_tiles(const __grid_constant__ Matrices<Word> matrices) {
  // The extra column puts the elements of each column in different banks.
  __shared__ Word turned[tile][tile + 1];
  const auto [to, from, rows, columns] = matrices.tile_at(blockIdx.x);
  const int lane = threadIdx.x;
  for (int column = threadIdx.y; column < columns && lane < rows; column += block_rows) {
    turned[column][lane] = from[column * matrices.from_column + lane * matrices.from_row];
  }
  __syncthreads();
  for (int row = threadIdx.y; row < rows && lane < columns; row += block_rows) {
    to[row * matrices.to_row + lane * matrices.to_column] = turned[lane][row];
  }
}

/// Where the last axis stays, a warp copies a row.
template <class Word>
__global__ void __launch_bounds__(tile* block_rows)
    copy_rows(const __grid_constant__ Matrices<Word> matrices) {
  const auto [to, from, rows, columns] = matrices.tile_at(blockIdx.x);
  for (int row = threadIdx.y; row < rows; row += block_rows) {
    for (int column = threadIdx.x; column < columns; column += tile) {
      to[row * matrices.to_row + column * matrices.to_column] =
          from[row * matrices.from_row + column * matrices.from_column];
    }
  }
}
#endif

template <class Word>
Matrices<Word> matrices_of(const std::vector<int>& axes, const ConstBlock& in, const Block& out,
                           int words) {
  constexpr std::int64_t copied_columns = 1024;
  const int last = out.box.rank() - 1;
  const Index strides = row_major_strides(in.box.shape, words);
  Matrices<Word> matrices{};
  matrices.to = reinterpret_cast<Word*>(out.data);
  matrices.from = reinterpret_cast<const Word*>(in.data);
  matrices.shape = out.box.shape;
  matrices.to_strides = row_major_strides(out.box.shape, words);
  const bool turns = axes[last] != last;
  matrices.row_axis =
      turns ? static_cast<int>(std::ranges::find(axes, last) - axes.begin()) : last - 1;
  matrices.cell = Shape::filled(last + 1, 1);
  matrices.cell[matrices.row_axis] = tile;
  matrices.cell[last] = turns ? tile : copied_columns;
  for (int axis = 0; axis <= last; ++axis) {
    matrices.from_strides.push_back(strides[axes[axis]]);
    matrices.counts.push_back(ceil_div(out.box.shape[axis], matrices.cell[axis]));
  }
  matrices.to_row = matrices.to_strides[matrices.row_axis];
  matrices.to_column = words;
  matrices.from_row = matrices.from_strides[matrices.row_axis];
  matrices.from_column = matrices.from_strides[last];
  return matrices;
}

template <class Word>
void transpose_words(Chunk& chunk, const Matrices<Word>& matrices) {
#ifdef __CUDACC__
  if (chunk.on_gpu()) {
    const auto kernel =
        matrices.cell[matrices.shape.rank() - 1] == tile ? turn_tiles<Word> : copy_rows<Word>;
    kernel<<<static_cast<unsigned>(matrices.tiles()), dim3(tile, block_rows), 0, chunk.stream()>>>(
        matrices);
    return;
  }
#endif
  chunk.parallel_for(matrices.tiles(), tile, [&](std::int64_t number, std::int64_t end) {
    const std::int64_t step = matrices.from_column;
    for (; number < end; ++number) {
      auto [to, from, rows, columns] = matrices.tile_at(number);
      for (; rows > 0; --rows, to += matrices.to_row, from += matrices.from_row) {
        if (step == 1 && matrices.to_column == 1) {
          std::copy_n(from, columns, to);
        } else {
          for (int column = 0; column < columns; ++column)
            to[column * matrices.to_column] = from[column * step];
        }
      }
    }
  });
}

}  // namespace

std::vector<int> order_of_axes(std::vector<int> axes, int rank) {
  std::vector<int> all(rank);
  std::iota(all.begin(), all.end(), 0);
  if (axes.empty()) return {all.rbegin(), all.rend()};
  for (int& axis : axes) axis += axis < 0 ? rank : 0;
  if (std::ranges::is_permutation(axes, all)) return axes;
  throw UsageError("transpose: name each of the array's " + std::to_string(rank) +
                   " axes once, counting from 0");
}

AnyArray transpose(const AnyArray& array, const std::vector<int>& axes) {
  const std::vector<int> order = order_of_axes(axes, array.rank());
  if (std::ranges::is_sorted(order)) return array;
  Shape shape;
  for (const int axis : order) shape.push_back(array.shape()[axis]);
  const auto input_box = [order](const Box& output, int /*input*/) {
    Box input = output;
    for (int axis = 0; axis < output.rank(); ++axis)
      input.set(order[axis], output.origin[axis], output.end(axis));
    return input;
  };
  return map_blocks({array}, array.dtype(),
                    {.name = "transpose",
                     .runs_on = compiled_for,
                     .shape = shape,
                     .input_box = input_box,
                     .signature = signature_of(order)},
                    [order](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
                      dispatch_words(
                          out.dtype, out.data, in[0].data, [&]<class Word>(Word, int words) {
                            Matrices<Word> matrices = matrices_of<Word>(order, in[0], out, words);
                            for (; words > 0; --words, ++matrices.to, ++matrices.from)
                              transpose_words(chunk, matrices);
                          });
                    })
      .with_metadata(array.metadata().move(order));
}

}  // namespace headrace
