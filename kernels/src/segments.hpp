#pragma once

// Totals of the elements that share a key, once their positions are sorted by it. Each aligned
// block of 32, 1,024, ... positions within one key gets a total of its own first, so that no thread
// adds more than a few hundred terms however uneven the keys are, and the order is always the same.

#include <cstdint>

#include "bits.hpp"
#include "radix_sort.hpp"
#include "tasks.hpp"

namespace headrace::kernels {

inline constexpr int segment_tile_bits = 5;
inline constexpr int segment_tile = 1 << segment_tile_bits;

/// The elements are seen as three axes. The keys run along the middle one, and each element of the
/// other two, which is a lane, has totals of its own.
template <class Key>
struct Segments {
  [[nodiscard]] HEADRACE_HD Key key_at(std::int64_t i) const {
    return sorted.keys ? sorted.keys[i] : 0;
  }
  [[nodiscard]] HEADRACE_HD std::int64_t position_at(std::int64_t i) const {
    return sorted.numbers ? sorted.numbers[i] : i;
  }
  [[nodiscard]] HEADRACE_HD bool begins_at(std::int64_t i) const {
    return key_at(i) != left_out && (i == 0 || key_at(i - 1) != key_at(i));
  }
  [[nodiscard]] HEADRACE_HD std::int64_t tiles() const { return ceil_div(count, segment_tile); }

  KeyedNumbers<Key> sorted;  ///< If it is null, all positions have the key 0.
  std::int64_t count;
  Key left_out;
  std::int64_t outer = 1;
  std::int64_t inner = 1;
};

struct Lane {
  std::int64_t outer;
  std::int64_t inner;
};

template <class Key, class Adder>
struct SegmentTree {
  using Total = Adder::Total;
  static constexpr int most_levels = 7;

  /// Level 0 is the elements themselves.
  [[nodiscard]] HEADRACE_HD Total block(int level, Lane lane, std::int64_t number) const {
    if (level == 0) return adder.of(lane, segments.position_at(number));
    const std::int64_t blocks = segments.count >> level * segment_tile_bits;
    return levels[level][(lane.outer * blocks + number) * segments.inner + lane.inner];
  }

  /// Adds up the segment that begins at a place, from the largest blocks that lie within it.
  [[nodiscard]] HEADRACE_HD Total total_from(std::int64_t i, Lane lane) const {
    const Key key = segments.key_at(i);
    const auto is_within = [&](std::int64_t last) {
      return last < segments.count && segments.key_at(last) == key;
    };
    Total total = adder.identity();
    while (is_within(i)) {
      int level = 0;
      for (std::int64_t size = segment_tile; (i & (size - 1)) == 0 && is_within(i + size - 1);
           size *= segment_tile)
        ++level;
      total = adder.add(total, block(level, lane, i >> level * segment_tile_bits));
      i += std::int64_t{1} << level * segment_tile_bits;
    }
    return total;
  }

  Segments<Key> segments;
  Adder adder;
  Total* levels[most_levels] = {};
};

template <class Key, class Adder>
struct AddBlock {
  HEADRACE_HD void operator()(std::int64_t thread) const {
    const Segments<Key>& segments = tree.segments;
    const int bits = level * segment_tile_bits;
    const std::int64_t blocks = segments.count >> bits;
    const std::int64_t line = thread / segments.inner;
    const Lane lane{line / blocks, thread - line * segments.inner};
    const std::int64_t number = line - lane.outer * blocks;
    const Key key = segments.key_at(number << bits);
    if (key == segments.left_out || key != segments.key_at(((number + 1) << bits) - 1)) return;
    auto total = tree.adder.identity();
    HEADRACE_UNROLL_BY(4)
    for (int i = 0; i < segment_tile; ++i)
      total = tree.adder.add(total, tree.block(level - 1, lane, number * segment_tile + i));
    tree.levels[level][thread] = total;
  }

  SegmentTree<Key, Adder> tree;
  int level;
};

template <class Key, class Adder>
struct FinishSegments {
  HEADRACE_HD void operator()(std::int64_t thread) const {
    const Segments<Key>& segments = tree.segments;
    const std::int64_t line = thread / segments.inner;
    const Lane lane{line / segments.tiles(), thread - line * segments.inner};
    const std::int64_t tile = line - lane.outer * segments.tiles();
    const std::int64_t first = tile * segment_tile;
    const std::int64_t end =
        first + segment_tile < segments.count ? first + segment_tile : segments.count;
    if (first > 0 && segments.key_at(first - 1) == segments.key_at(end - 1)) return;
    // The starts are found first, so that the threads of a warp add up their segments together.
    std::uint32_t starts = 0;
    for (std::int64_t i = first; i < end; ++i)
      starts |= (segments.begins_at(i) ? 1U : 0U) << (i - first);
    for (int earlier = 0; starts != 0; starts &= starts - 1) {
      const std::int64_t i = first + lowest_one(starts);
      tree.adder.finish(lane, segments.key_at(i), tile, earlier++, tree.total_from(i, lane));
    }
  }

  SegmentTree<Key, Adder> tree;
};

/// The scratch that `add_segments` takes, and gives back.
inline std::int64_t segments_scratch(std::int64_t count, std::int64_t lanes,
                                     std::int64_t total_bytes) {
  std::int64_t bytes = 0;
  while ((count /= segment_tile) > 0) bytes += scratch_bytes<char>(count * lanes * total_bytes);
  return bytes;
}

/// An adder has a type `Total`, its `identity()`, `of(lane, position)` and `add(a, b)`. Each key's
/// total goes to `finish(lane, key, tile, earlier, total)`, with the tile of 32 in which its
/// segment begins, and the number of those that begin earlier in that tile.
template <class Key, class Adder>
void add_segments(Chunk& chunk, const Segments<Key>& segments, const Adder& adder) {
  const std::int64_t lanes = segments.outer * segments.inner;
  SegmentTree<Key, Adder> tree{segments, adder};
  int level = 0;
  for (std::int64_t blocks = segments.count; (blocks /= segment_tile) > 0;) {
    tree.levels[++level] = chunk.scratch<typename Adder::Total>(blocks * lanes);
    for_each_task(chunk, blocks * lanes, segment_tile, AddBlock<Key, Adder>{tree, level});
  }
  for_each_task(chunk, segments.tiles() * lanes, segment_tile, FinishSegments<Key, Adder>{tree});
  for (; level > 0; --level) chunk.release(tree.levels[level]);
}

}  // namespace headrace::kernels
