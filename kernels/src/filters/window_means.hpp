#pragma once

#include <headrace/toolkit/lines.hpp>

namespace headrace::kernels {

/// Each thread holds three windows for each line of a tile, which no budget counts.
inline constexpr std::int64_t most_taps_in_tiles = 4096;

/// The CPU's means of windows that slide, with the bits that `walk_windows` would give.
void window_means_on_cpu(const Chunk& chunk, const toolkit::Lines& lines, const float* in,
                         float* out);
void window_means_on_cpu(const Chunk& chunk, const toolkit::Lines& lines, const double* in,
                         double* out);

}  // namespace headrace::kernels
