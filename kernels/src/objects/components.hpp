#pragma once

// The connected components of one tile, by union-find over runs. Rows are packed in words of 32
// elements, and each run of ones within a word is a node, so the work grows with the number of
// runs. A root is the lowest node of its component, and thus its first run in row-major order.

#include <cstdint>

#include <headrace/block.hpp>
#include <headrace/chunk.hpp>

#include "bits.hpp"

namespace headrace::kernels {

HEADRACE_HD inline std::uint32_t run_starts(std::uint32_t bits) { return bits & ~(bits << 1); }

/// A tile's runs, in the scratch of a chunk. A component's number is `roots_before` its root.
struct TileRuns {
  /// Two runs cannot begin side by side, so a word needs only this many nodes.
  static constexpr int nodes_per_word = 16;

  /// Returns the node of the run that holds a bit which is set.
  [[nodiscard]] HEADRACE_HD std::uint32_t node_at(std::uint32_t word, int bit) const {
    return word * nodes_per_word + highest_one(run_starts(bits[word]) & ~0U >> (31 - bit)) / 2;
  }

  [[nodiscard]] HEADRACE_HD bool has(std::uint32_t row, std::uint32_t x) const {
    return (bits[row * row_words + x / 32] >> x % 32 & 1) != 0;
  }

  /// Returns the first element along the row of a node's run.
  [[nodiscard]] HEADRACE_HD std::uint32_t start_of(std::uint32_t node) const {
    const std::uint32_t word = node / nodes_per_word;
    const std::uint32_t bit = node % nodes_per_word * 2;
    return word % row_words * 32 + bit + (~bits[word] >> bit & 1);
  }

  /// Counts the roots that come before a node.
  [[nodiscard]] HEADRACE_HD std::uint32_t roots_before(std::uint32_t node) const {
    const std::uint32_t word = node / nodes_per_word;
    return static_cast<std::uint32_t>(earlier_roots[word]) +
           count_ones(roots[word] & ((1U << node % nodes_per_word) - 1));
  }

  Shape shape;
  std::uint32_t row_words;
  std::uint32_t words;
  std::uint32_t* bits;
  std::uint32_t* parents;       ///< Each node has its root here.
  std::uint16_t* roots;         ///< Each word has a bit for each of its nodes that is a root.
  std::int64_t* earlier_roots;  ///< It has an entry for each word, and then the number of all.
};

/// The scratch that `find_components` takes for a tile of up to this shape.
std::int64_t components_scratch(const Shape& tile);

/// Takes that scratch. It serves one tile after another.
TileRuns runs_for(Chunk& chunk, const Shape& largest);

/// @param mask holds bool, and contains the tile.
void find_components(Chunk& chunk, TileRuns& runs, const ConstBlock& mask, const Box& tile,
                     int connectivity);

}  // namespace headrace::kernels
