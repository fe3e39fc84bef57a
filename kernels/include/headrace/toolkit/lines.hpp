#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include <headrace/for_each.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/toolkit/columns.hpp>

namespace headrace::toolkit {

/// Windows of `taps` elements along one axis, which begin `stride` apart. Both blocks are seen as
/// three axes, of which that is the middle one. A window ends early where the input does.
struct Lines {
  Lines(const Box& in, const Box& out, int axis, std::int64_t window_stride,
        std::int64_t window_taps)
      : inner(row_major_strides(out.shape)[axis]),
        length(out.shape[axis]),
        outer(out.size() / length / inner),
        in_length(in.shape[axis]),
        stride(window_stride),
        taps(window_taps) {}

  [[nodiscard]] HEADRACE_HD std::int64_t taps_of(std::int64_t window) const {
    const std::int64_t left = in_length - window * stride;
    return left < taps ? left : taps;
  }

  [[nodiscard]] HEADRACE_HD std::int64_t start_of(std::int64_t slab, std::int64_t window) const {
    return (slab * in_length + window * stride) * inner;
  }

  std::int64_t inner;
  std::int64_t length;
  std::int64_t outer;
  std::int64_t in_length;
  std::int64_t stride;
  std::int64_t taps;
};

/// One thread's window. Neighbouring threads take neighbouring columns.
template <class Walk>
struct WalkOneWindow {
  HEADRACE_HD void operator()(std::int64_t window) const {
    const std::int64_t line = window / lines.inner;
    std::int64_t element =
        lines.start_of(line / lines.length, line % lines.length) + window % lines.inner;
    auto total = walk.start(window);
    for (std::int64_t taps = lines.taps_of(line % lines.length); taps > 0;
         --taps, element += lines.inner) {
      total = walk.add(total, element);
    }
    walk.finish(window, total);
  }

  Lines lines;
  Walk walk;
};

/// Walks windows side by side in the CPU's vectors. Their numbers are `gap` apart, and their first
/// elements `step`.
template <class Walk, class Step>
void walk_abreast(const Walk walk, std::int64_t window, Step gap, std::int64_t count,
                  std::int64_t element, Step step, std::int64_t taps, std::int64_t inner) {
  constexpr std::int64_t width = 512;
  constexpr int taps_at_once = 4;
  decltype(walk.start(0)) totals[width];
  for (; count > 0; count -= width, window += width * gap, element += width * step) {
    const std::int64_t lanes = std::min(count, width);
    for (std::int64_t i = 0; i < lanes; ++i) totals[i] = walk.start(window + i * gap);
    std::int64_t tap = 0;
    // Each total is loaded and stored once for several taps.
    for (; tap + taps_at_once <= taps; tap += taps_at_once) {
      for (std::int64_t i = 0; i < lanes; ++i) {
        auto total = totals[i];
        for (int next = 0; next < taps_at_once; ++next)
          total = walk.add(total, element + (tap + next) * inner + i * step);
        totals[i] = total;
      }
    }
    for (; tap < taps; ++tap) {
      for (std::int64_t i = 0; i < lanes; ++i)
        totals[i] = walk.add(totals[i], element + tap * inner + i * step);
    }
    for (std::int64_t i = 0; i < lanes; ++i) walk.finish(window + i * gap, totals[i]);
  }
}

/// Where a slab has few windows, it walks the same window of many slabs side by side.
template <class Walk>
void walk_across_slabs(const Lines lines, const Walk walk, std::int64_t slab, std::int64_t end) {
  constexpr std::int64_t slabs_in_cache = 256;
  const std::int64_t windows = lines.length * lines.inner;
  for (; slab < end; slab += slabs_in_cache) {
    for (std::int64_t window = 0; window < windows; ++window) {
      const std::int64_t place = window / lines.inner;
      walk_abreast(walk, slab * windows + window, windows, std::min(end - slab, slabs_in_cache),
                   lines.start_of(slab, place) + window % lines.inner,
                   lines.in_length * lines.inner, lines.taps_of(place), lines.inner);
    }
  }
}

template <class Walk>
void walk_on_cpu(const Lines lines, const Walk walk, std::int64_t window, std::int64_t end) {
  std::int64_t slab = window / lines.inner / lines.length;
  std::int64_t place = window / lines.inner % lines.length;
  std::int64_t column = window % lines.inner;
  // Windows that slide, or that lie along the last axis, are evenly spaced until one ends early.
  const bool evenly_spaced = lines.stride == 1 || lines.inner == 1;
  const std::int64_t full =
      lines.in_length < lines.taps ? 0 : (lines.in_length - lines.taps) / lines.stride + 1;
  while (window < end) {
    const std::int64_t places =
        evenly_spaced ? std::max<std::int64_t>(std::min(full, lines.length) - place, 1) : 1;
    const std::int64_t count = std::min(places * lines.inner - column, end - window);
    const std::int64_t element = lines.start_of(slab, place) + column;
    if (lines.inner == 1 && lines.stride > 1) {
      walk_abreast(walk, window, std::int64_t{1}, count, element, lines.stride,
                   lines.taps_of(place), 1);
    } else {
      constexpr std::integral_constant<int, 1> one;
      walk_abreast(walk, window, one, count, element, one, lines.taps_of(place), lines.inner);
    }
    window += count;
    column = 0;
    place += places;
    if (place == lines.length) {
      place = 0;
      ++slab;
    }
  }
}

/// Few enough that a GPU's threads are many, and their chains of additions short.
inline constexpr std::int64_t max_fold = 32;

/// A step whose every element stands for `factor` neighbours of its first input along an axis.
/// Inputs of that shape are read alike, and those of the step's own shape element by element.
/// @param length of the result along the axis. The last window may be short, or the rest be
/// dropped.
ChunkOptions fold_options(const std::string& name, const std::vector<AnyArray>& inputs, int axis,
                          std::int64_t factor, std::int64_t length, RunsOn runs_on);

/// @throws UsageError, naming the step, unless there is such an axis. Negative ones count from the
/// last.
int checked_axis(const std::string& step, int axis, int rank);

inline namespace HEADRACE_COMPILER {

/// For each window, `walk.finish(window, total)`, where the total is `walk.start(window)` and then
/// `walk.add(total, element)` for each of its elements in order. Both are given by their offsets.
template <class Walk>
void walk_windows(Chunk& chunk, const Lines& lines, const Walk& walk) {
  const std::int64_t windows = lines.outer * lines.length * lines.inner;
#ifdef __CUDACC__
  if (chunk.on_gpu())
    return for_each_on_gpu(chunk.stream(), windows, WalkOneWindow<Walk>{lines, walk});
#endif
  const std::int64_t in_a_slab = lines.in_length * lines.inner;
  if (lines.length * lines.inner < short_row && in_a_slab < 4 * short_row) {
    return chunk.parallel_for(
        lines.outer, element_grain / std::max<std::int64_t>(in_a_slab, 1),
        [&](std::int64_t begin, std::int64_t end) { walk_across_slabs(lines, walk, begin, end); });
  }
  chunk.parallel_for(
      windows, std::max<std::int64_t>(element_grain / lines.taps, 512),
      [&](std::int64_t begin, std::int64_t end) { walk_on_cpu(lines, walk, begin, end); });
}

}  // namespace HEADRACE_COMPILER
}  // namespace headrace::toolkit
