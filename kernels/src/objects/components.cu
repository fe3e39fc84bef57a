#include <atomic>
#include <cstring>

#include "components.hpp"
#include "prefix_sums.hpp"
#include "tasks.hpp"

namespace headrace::kernels {
namespace {

constexpr int word_bits = 32;
constexpr int nodes_per_word = TileRuns::nodes_per_word;

std::int64_t words_in(const Shape& tile) {
  const std::int64_t width = tile[tile.rank() - 1];
  return tile.product() / width * ceil_div(width, word_bits);
}

/// Threads link trees while others walk them. A parent is always a lower node of the same
/// component, so a value that is out of date only makes a walk longer.
struct Forest {
  [[nodiscard]] HEADRACE_HD std::uint32_t parent_of(std::uint32_t node) const {
#ifdef __CUDA_ARCH__
    return *static_cast<volatile std::uint32_t*>(parents + node);
#else
    return std::atomic_ref(parents[node]).load(std::memory_order_relaxed);
#endif
  }

  HEADRACE_HD void set_parent(std::uint32_t node, std::uint32_t parent) const {
#ifdef __CUDA_ARCH__
    *static_cast<volatile std::uint32_t*>(parents + node) = parent;
#else
    std::atomic_ref(parents[node]).store(parent, std::memory_order_relaxed);
#endif
  }

  /// It fails if the node is no root any longer.
  [[nodiscard]] HEADRACE_HD bool link(std::uint32_t root, std::uint32_t parent) const {
#ifdef __CUDA_ARCH__
    return atomicCAS(parents + root, root, parent) == root;
#else
    return std::atomic_ref(parents[root])
        .compare_exchange_strong(root, parent, std::memory_order_relaxed);
#endif
  }

  /// It halves the path on its way.
  [[nodiscard]] HEADRACE_HD std::uint32_t find(std::uint32_t node) const {
    for (std::uint32_t parent = parent_of(node); parent != node; parent = parent_of(node)) {
      const std::uint32_t above = parent_of(parent);
      if (above != parent) set_parent(node, above);
      node = above;
    }
    return node;
  }

  HEADRACE_HD void unite(std::uint32_t a, std::uint32_t b) const {
    do {
      a = find(a);
      b = find(b);
    } while (a != b && !(a < b ? link(b, a) : link(a, b)));
  }

  std::uint32_t* parents;
};

/// Returns a bit for each of eight bytes. A caller's memory may hold any of them but 0 for true.
HEADRACE_HD std::uint32_t bits_of_eight(const std::uint8_t* bytes) {
  constexpr std::uint64_t ones = 0x0101010101010101;
  constexpr std::uint64_t low_bits = 0x7f * ones;
  std::uint64_t all = 0;
  std::memcpy(&all, bytes, sizeof all);
  const std::uint64_t flags = (all | ((all & low_bits) + low_bits)) >> 7 & ones;
  return static_cast<std::uint32_t>(flags * 0x0102040810204080 >> 56);
}

struct PackWord {
  HEADRACE_HD void operator()(std::int64_t number) const {
    const auto word = static_cast<std::uint32_t>(number);
    const int last = runs.shape.rank() - 1;
    std::uint32_t row = word / runs.row_words;
    const std::int64_t x = std::int64_t{word - row * runs.row_words} * word_bits;
    const std::uint8_t* bytes = corner + x;
    for (int axis = last - 1; axis >= 0; --axis) {
      const auto extent = static_cast<std::uint32_t>(runs.shape[axis]);
      bytes += row % extent * strides[axis];
      row /= extent;
    }
    std::uint32_t bits = 0;
    if (const std::int64_t left = runs.shape[last] - x; left >= word_bits) {
      HEADRACE_UNROLL
      for (int i = 0; i < word_bits; i += 8) bits |= bits_of_eight(bytes + i) << i;
    } else {
      for (int i = 0; i < left; ++i) bits |= (bytes[i] != 0 ? 1U : 0U) << i;
    }
    runs.bits[word] = bits;
    for (std::uint32_t starts = run_starts(bits); starts != 0; starts &= starts - 1) {
      const std::uint32_t node = word * nodes_per_word + lowest_one(starts) / 2;
      runs.parents[node] = node;
    }
  }

  TileRuns runs;
  const std::uint8_t* corner;
  Index strides;
};

/// An earlier row whose elements touch those of a row.
struct NeighbourRow {
  std::uint32_t words_back;
  std::uint8_t lower_axes;   ///< It has a bit for each axis along which the row lies before.
  std::uint8_t higher_axes;  ///< The same for those along which it lies after.
  bool has_diagonals;        ///< Whether its elements to either side touch too.
};

struct LinkWord {
  /// Half of the 3^6 rows around one of an array of seven axes.
  static constexpr int most_rows = 364;

  /// Unites the runs under each stretch of `touching` with those `shift` further on in another
  /// word.
  HEADRACE_HD void link(std::uint32_t word, std::uint32_t other, std::uint32_t touching,
                        int shift) const {
    for (std::uint32_t starts = run_starts(touching); starts != 0; starts &= starts - 1) {
      const int bit = lowest_one(starts);
      const int beside = bit + shift;
      Forest{runs.parents}.unite(runs.node_at(word, bit),
                                 runs.node_at(other + (beside >> 5), beside & (word_bits - 1)));
    }
  }

  HEADRACE_HD void operator()(std::int64_t number) const {
    const auto word = static_cast<std::uint32_t>(number);
    const std::uint32_t own = runs.bits[word];
    if (own == 0) return;
    std::uint32_t row = word / runs.row_words;
    const std::uint32_t column = word - row * runs.row_words;
    const auto last_before = [&](std::uint32_t other) {
      return column > 0 ? runs.bits[other - 1] >> 31 : 0;
    };
    const auto first_after = [&](std::uint32_t other) {
      return column + 1 < runs.row_words ? runs.bits[other + 1] << 31 : 0;
    };
    link(word, word, own & last_before(word), -1);

    unsigned at_start = 0;
    unsigned at_end = 0;
    for (int axis = runs.shape.rank() - 2; axis >= 0; --axis) {
      const auto extent = static_cast<std::uint32_t>(runs.shape[axis]);
      at_start |= (row % extent == 0 ? 1U : 0U) << axis;
      at_end |= (row % extent == extent - 1 ? 1U : 0U) << axis;
      row /= extent;
    }
    for (int i = 0; i < count; ++i) {
      const NeighbourRow& neighbour = rows[i];
      if ((neighbour.lower_axes & at_start) != 0 || (neighbour.higher_axes & at_end) != 0) continue;
      const std::uint32_t other = word - neighbour.words_back;
      const std::uint32_t theirs = runs.bits[other];
      link(word, other, own & theirs, 0);
      if (!neighbour.has_diagonals) continue;
      // Where the element straight across is set, it joins those beside it already.
      link(word, other, own & ~theirs & (theirs << 1 | last_before(other)), -1);
      link(word, other, own & ~theirs & (theirs >> 1 | first_after(other)), 1);
    }
  }

  TileRuns runs;
  NeighbourRow rows[most_rows] = {};
  int count = 0;
};

LinkWord links_for(const TileRuns& runs, int connectivity) {
  LinkWord links{runs};
  const int axes = runs.shape.rank() - 1;
  int all = 1;
  for (int axis = 0; axis < axes; ++axis) all *= 3;
  // The digits of a number in base 3 are the steps, from -1 to 1. The lower half lies before.
  for (int number = 0; number < all / 2; ++number) {
    NeighbourRow row{};
    std::uint32_t stride = runs.row_words;
    for (int axis = axes - 1, digits = number; axis >= 0;
         digits /= 3, stride *= runs.shape[axis--]) {
      const int step = digits % 3 - 1;
      row.words_back -= step * stride;
      if (step != 0) (step < 0 ? row.lower_axes : row.higher_axes) |= 1 << axis;
    }
    const int steps = count_ones(row.lower_axes | row.higher_axes);
    row.has_diagonals = steps < connectivity;
    if (steps <= connectivity) links.rows[links.count++] = row;
  }
  return links;
}

/// It writes only its own nodes, so that no walk can replace a root by a node on the way to it.
struct FindRoots {
  HEADRACE_HD void operator()(std::int64_t word) const {
    const Forest forest{runs.parents};
    std::uint32_t roots = 0;
    for (std::uint32_t starts = run_starts(runs.bits[word]); starts != 0; starts &= starts - 1) {
      const int own = lowest_one(starts) / 2;
      const auto node = static_cast<std::uint32_t>(word * nodes_per_word + own);
      std::uint32_t root = node;
      for (std::uint32_t above = 0; (above = forest.parent_of(root)) != root;) root = above;
      forest.set_parent(node, root);
      roots |= (root == node ? 1U : 0U) << own;
    }
    runs.roots[word] = static_cast<std::uint16_t>(roots);
    runs.earlier_roots[word] = count_ones(roots);
  }

  TileRuns runs;
};

}  // namespace

std::int64_t components_scratch(const Shape& tile) {
  const std::int64_t words = words_in(tile);
  return scratch_bytes<std::uint32_t>(words) +
         scratch_bytes<std::uint32_t>(words * nodes_per_word) +
         scratch_bytes<std::uint16_t>(words) + scratch_bytes<std::int64_t>(words + 1) +
         sum_before_scratch(words);
}

TileRuns runs_for(Chunk& chunk, const Shape& largest) {
  const std::int64_t words = words_in(largest);
  return {largest,
          0,
          0,
          chunk.scratch<std::uint32_t>(words),
          chunk.scratch<std::uint32_t>(words * nodes_per_word),
          chunk.scratch<std::uint16_t>(words),
          chunk.scratch<std::int64_t>(words + 1)};
}

void find_components(Chunk& chunk, TileRuns& runs, const ConstBlock& mask, const Box& tile,
                     int connectivity) {
  runs.shape = tile.shape;
  runs.row_words = ceil_div(tile.shape[tile.rank() - 1], word_bits);
  runs.words = words_in(tile.shape);
  const auto* corner = reinterpret_cast<const std::uint8_t*>(mask.address_of(tile.origin));
  for_each_task(chunk, runs.words, word_bits,
                PackWord{runs, corner, row_major_strides(mask.box.shape)});
  for_each_task(chunk, runs.words, word_bits, links_for(runs, connectivity));
  for_each_task(chunk, runs.words, word_bits, FindRoots{runs});
  sum_before(chunk, runs.earlier_roots, runs.words, runs.earlier_roots + runs.words);
}

}  // namespace headrace::kernels
