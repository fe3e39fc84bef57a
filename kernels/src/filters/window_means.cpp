// Each window is summed anew, since a running sum would depend on where a chunk begins. A tile is
// first converted to float64 in a core's cache, so that a tap costs only an addition.

#include "window_means.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include <headrace/toolkit/processors.hpp>

namespace headrace::kernels {
namespace {

using toolkit::Lines;

/// So many totals stay in registers.
constexpr std::int64_t abreast = 32;

struct alignas(toolkit::cache_line_bytes) CacheLine {
  static constexpr std::int64_t count = toolkit::cache_line_bytes / sizeof(double);
  double values[count];
};

/// A slab's windows, cut along its lines and across them.
struct MeanTiles {
  explicit MeanTiles(const Lines& lines)
      : lines(lines),
        width(std::min({lines.inner, 2 * abreast, ceil_div(4 * most_taps_in_tiles, lines.taps)})),
        length(std::min(lines.length, std::max(2048 / width, 2 * lines.taps))),
        across(ceil_div(lines.inner, width)),
        along(ceil_div(lines.length, length)) {}

  Lines lines;
  std::int64_t width;
  std::int64_t length;
  std::int64_t across;
  std::int64_t along;
};

/// Replaces each of the first elements with the sum of its window, whose taps lie `pitch` apart.
void sum_in_place(double* tile, std::int64_t count, std::int64_t taps, std::int64_t pitch) {
  using Vector [[gnu::vector_size(32)]] = double;
  constexpr std::int64_t lanes = sizeof(Vector) / sizeof(double);
  for (double* first = tile; first < tile + count; first += abreast) {
    Vector totals[abreast / lanes]{};
    for (std::int64_t tap = 0; tap < taps; ++tap) {
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < abreast / lanes; ++i) {
        Vector terms;
        std::memcpy(&terms, first + tap * pitch + i * lanes, sizeof terms);
        totals[i] += terms;
      }
    }
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < abreast / lanes; ++i) {
      const Vector total = totals[i];
      std::memcpy(first + i * lanes, &total, sizeof total);
    }
  }
}

/// Calls `body(offset in the block, offset in the tile, count)` for each run of a tile's rows.
template <class Body>
void for_each_run(std::int64_t rows, std::int64_t width, std::int64_t pitch, const Body& body) {
  if (width == pitch) return body(0, 0, rows * width);
  for (std::int64_t row = 0; row < rows; ++row) body(row * pitch, row * width, width);
}

template <class Real>
void average_tiles_as(const MeanTiles tiles, const Real* in, Real* out, std::int64_t number,
                      std::int64_t end) {
  const Lines& lines = tiles.lines;
  const auto taps = static_cast<double>(lines.taps);
  std::vector<CacheLine> buffer(
      ceil_div((tiles.length + lines.taps - 1) * tiles.width + abreast, CacheLine::count));
  auto* const tile = reinterpret_cast<double*>(buffer.data());
  for (; number < end; ++number) {
    const std::int64_t column = number % tiles.across * tiles.width;
    const std::int64_t place = number / tiles.across % tiles.along * tiles.length;
    const std::int64_t slab = number / tiles.across / tiles.along;
    const std::int64_t width = std::min(tiles.width, lines.inner - column);
    const std::int64_t length = std::min(tiles.length, lines.length - place);

    const Real* from = in + lines.start_of(slab, place) + column;
    for_each_run(length + lines.taps - 1, width, lines.inner,
                 [&](std::int64_t there, std::int64_t here, std::int64_t count) {
                   // The CPU's own prefetcher does not follow so many short runs.
                   for (std::int64_t i = 0; i < width; i += sizeof(CacheLine) / sizeof(Real))
                     __builtin_prefetch(from + there + width + i, 0, 2);
                   std::copy_n(from + there, count, tile + here);
                 });
    sum_in_place(tile, length * width, lines.taps, width);
    Real* to = out + (slab * lines.length + place) * lines.inner + column;
    for_each_run(length, width, lines.inner,
                 [&](std::int64_t there, std::int64_t here, std::int64_t count) {
                   for (std::int64_t i = 0; i < count; ++i)
                     to[there + i] = static_cast<Real>(tile[here + i] / taps);
                 });
  }
}

HEADRACE_FOR_EACH_PROCESSOR void average_tiles(const MeanTiles& tiles, const float* in, float* out,
                                               std::int64_t number, std::int64_t end) {
  average_tiles_as(tiles, in, out, number, end);
}

HEADRACE_FOR_EACH_PROCESSOR void average_tiles(const MeanTiles& tiles, const double* in,
                                               double* out, std::int64_t number, std::int64_t end) {
  average_tiles_as(tiles, in, out, number, end);
}

template <class Real>
void average_all(const Chunk& chunk, const Lines& lines, const Real* in, Real* out) {
  const MeanTiles tiles(lines);
  chunk.parallel_for(
      lines.outer * tiles.along * tiles.across,
      ceil_div(toolkit::element_grain, tiles.length * tiles.width),
      [&](std::int64_t number, std::int64_t end) { average_tiles(tiles, in, out, number, end); });
}

}  // namespace

void window_means_on_cpu(const Chunk& chunk, const Lines& lines, const float* in, float* out) {
  average_all(chunk, lines, in, out);
}

void window_means_on_cpu(const Chunk& chunk, const Lines& lines, const double* in, double* out) {
  average_all(chunk, lines, in, out);
}

}  // namespace headrace::kernels
