#pragma once

// Totals of the elements that share a key, once their positions are sorted by it. Each aligned
// block of 32, 1,024, ... positions within one key gets a total of its own first, so that no thread
// adds more than a few hundred terms however uneven the keys are, and the order is always the same.

#include <cstdint>

#include <headrace/toolkit/columns.hpp>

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

/// Up to `Width` neighbouring lanes, which one task adds up side by side so that it follows the
/// keys only once. A GPU's task has one lane.
template <int Width>
struct Strip {
  template <class Key>
  static std::int64_t tasks(const Segments<Key>& segments, std::int64_t parts) {
    return segments.outer * parts * ceil_div(segments.inner, Width);
  }

  /// Each strip has a task for each of its parts. Neighbouring tasks take neighbouring strips.
  template <class Key>
  HEADRACE_HD Strip(const Segments<Key>& segments, std::int64_t parts, std::int64_t task) {
    const std::int64_t strips = ceil_div(segments.inner, Width);
    const std::int64_t line = task / strips;
    first = {line / parts, (task - line * strips) * Width};
    part = line - first.outer * parts;
    const std::int64_t left = segments.inner - first.inner;
    count = Width > 1 && left < Width ? static_cast<int>(left) : Width;
  }

  /// Calls `body(i, lane)` for each.
  template <class Body>
  HEADRACE_HD void for_each(const Body& body) const {
    for (int i = 0; i < count; ++i) body(i, Lane{first.outer, first.inner + i});
  }

  Lane first;
  int count;
  std::int64_t part;  ///< The number of the task's block, or of its tile.
};

template <class Key, class Adder>
struct SegmentTree {
  using Total = Adder::Total;
  static constexpr int most_levels = 7;
  static constexpr bool has_shortcuts = requires { &Adder::template add_strip<2>; };

  [[nodiscard]] HEADRACE_HD Total& block(int level, Lane lane, std::int64_t number) const {
    const std::int64_t blocks = segments.count >> level * segment_tile_bits;
    return levels[level][(lane.outer * blocks + number) * segments.inner + lane.inner];
  }

  /// Level 0 is the elements themselves.
  template <int Width>
  HEADRACE_HD void add_block(Total (&totals)[Width], const Strip<Width>& strip, int level,
                             std::int64_t number) const {
    if (level > 0) {
      return strip.for_each(
          [&](int i, Lane lane) { totals[i] = adder.add(totals[i], block(level, lane, number)); });
    }
    const std::int64_t position = segments.position_at(number);
    if constexpr (Width > 1 && has_shortcuts) {
      adder.add_strip(totals, strip, position);
    } else {
      strip.for_each(
          [&](int i, Lane lane) { totals[i] = adder.add(totals[i], adder.of(lane, position)); });
    }
  }

  /// Adds up the segment that begins at a place, from the largest blocks that lie within it.
  template <int Width>
  HEADRACE_HD void add_segment(Total (&totals)[Width], const Strip<Width>& strip,
                               std::int64_t i) const {
    const Key key = segments.key_at(i);
    const auto is_within = [&](std::int64_t last) {
      return last < segments.count && segments.key_at(last) == key;
    };
    while (is_within(i)) {
      int level = 0;
      for (std::int64_t size = segment_tile; (i & (size - 1)) == 0 && is_within(i + size - 1);
           size *= segment_tile)
        ++level;
      add_block(totals, strip, level, i >> level * segment_tile_bits);
      i += std::int64_t{1} << level * segment_tile_bits;
    }
  }

  Segments<Key> segments;
  Adder adder;
  Total* levels[most_levels] = {};
};

template <int Width, class Tree>
struct AddBlock {
  HEADRACE_HD void operator()(std::int64_t task) const {
    const int bits = level * segment_tile_bits;
    const Strip<Width> strip(tree.segments, tree.segments.count >> bits, task);
    const auto key = tree.segments.key_at(strip.part << bits);
    if (key == tree.segments.left_out ||
        key != tree.segments.key_at(((strip.part + 1) << bits) - 1))
      return;
#ifndef __CUDA_ARCH__
    if constexpr (Width == 1 && Tree::has_shortcuts) {
      if (level == 1) {
        std::int64_t positions[segment_tile];
        for (int i = 0; i < segment_tile; ++i)
          positions[i] = tree.segments.position_at(strip.part * segment_tile + i);
        tree.block(1, strip.first, strip.part) =
            tree.adder.of_tile(strip.first, strip.part, positions);
        return;
      }
    }
#endif
    typename Tree::Total totals[Width];
    strip.for_each([&](int i, Lane /*lane*/) { totals[i] = tree.adder.identity(); });
    HEADRACE_UNROLL_BY(4)
    for (int i = 0; i < segment_tile; ++i)
      tree.add_block(totals, strip, level - 1, strip.part * segment_tile + i);
    strip.for_each([&](int i, Lane lane) { tree.block(level, lane, strip.part) = totals[i]; });
  }

  Tree tree;
  int level;
};

template <int Width, class Tree>
struct FinishSegments {
  HEADRACE_HD void operator()(std::int64_t task) const {
    const auto& segments = tree.segments;
    const Strip<Width> strip(segments, segments.tiles(), task);
    const std::int64_t first = strip.part * segment_tile;
    const std::int64_t end =
        first + segment_tile < segments.count ? first + segment_tile : segments.count;
    if (first > 0 && segments.key_at(first - 1) == segments.key_at(end - 1)) return;
    // The starts are found first, so that the threads of a warp add up their segments together.
    std::uint32_t starts = 0;
    for (std::int64_t i = first; i < end; ++i)
      starts |= (segments.begins_at(i) ? 1U : 0U) << (i - first);
    for (int earlier = 0; starts != 0; starts &= starts - 1, ++earlier) {
      const std::int64_t start = first + lowest_one(starts);
      typename Tree::Total totals[Width];
      strip.for_each([&](int i, Lane /*lane*/) { totals[i] = tree.adder.identity(); });
      tree.add_segment(totals, strip, start);
      strip.for_each([&](int i, Lane lane) {
        tree.adder.finish(lane, segments.key_at(start), strip.part, earlier, totals[i]);
      });
    }
  }

  Tree tree;
};

/// Calls a `Body<Width, Tree>{tree, more...}` for each part of each strip.
template <template <int, class> class Body, class Tree, class... More>
void for_each_strip(Chunk& chunk, const Tree& tree, std::int64_t parts, More... more) {
  constexpr int width = 256;
  if (chunk.on_gpu() || tree.segments.inner < toolkit::short_row) {
    return for_each_task(chunk, Strip<1>::tasks(tree.segments, parts), segment_tile,
                         Body<1, Tree>{tree, more...});
  }
  for_each_task_on_cpu(chunk, Strip<width>::tasks(tree.segments, parts),
                       std::int64_t{width} * segment_tile, Body<width, Tree>{tree, more...});
}

/// The scratch that `add_segments` takes, and gives back.
inline std::int64_t segments_scratch(std::int64_t count, std::int64_t lanes,
                                     std::int64_t total_bytes) {
  std::int64_t bytes = 0;
  while ((count /= segment_tile) > 0) bytes += scratch_bytes<char>(count * lanes * total_bytes);
  return bytes;
}

/// An adder has a type `Total`, its `identity()`, `of(lane, position)` and `add(a, b)`. Each key's
/// total goes to `finish(lane, key, tile, earlier, total)`, with the tile of 32 in which its
/// segment begins, and the number of those that begin earlier in that tile. For the CPU it may
/// have both `add_strip(totals, strip, position)`, which adds one position of each lane, and
/// `of_tile(lane, tile, positions)`, the total of 32 positions of one.
template <class Key, class Adder>
void add_segments(Chunk& chunk, const Segments<Key>& segments, const Adder& adder) {
  const std::int64_t lanes = segments.outer * segments.inner;
  SegmentTree<Key, Adder> tree{segments, adder};
  int level = 0;
  for (std::int64_t blocks = segments.count; (blocks /= segment_tile) > 0;) {
    tree.levels[++level] = chunk.scratch<typename Adder::Total>(blocks * lanes);
    for_each_strip<AddBlock>(chunk, tree, blocks, level);
  }
  for_each_strip<FinishSegments>(chunk, tree, segments.tiles());
  for (; level > 0; --level) chunk.release(tree.levels[level]);
}

}  // namespace headrace::kernels
