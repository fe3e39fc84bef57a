#include <algorithm>
#include <utility>

#include <headrace/toolkit/columns.hpp>
#include <headrace/toolkit/processors.hpp>

#include "median_windows.hpp"

namespace headrace::kernels {
namespace {

template <class Key>
struct alignas(64) Row {
  static constexpr std::int64_t lanes = 256 / sizeof(Key);
  Key keys[lanes];
};

template <class Key>
void order(Key* __restrict low, Key* __restrict high) {
  for (std::int64_t i = 0; i < Row<Key>::lanes; ++i) {
    const Key a = low[i];
    const Key b = high[i];
    low[i] = a < b ? a : b;
    high[i] = a < b ? b : a;
  }
}

/// Looking for NaN takes less than replacing it, which most rows do not need.
template <class Key>
void leave_nan_out(std::vector<Row<Key>>& wires, Key first_key) {
  constexpr Key nan = Keys<Key>::highest;
  Row<Key> highest{};
  for (const Row<Key>& wire : wires) {
    for (std::int64_t i = 0; i < Row<Key>::lanes; ++i)
      highest.keys[i] = wire.keys[i] > highest.keys[i] ? wire.keys[i] : highest.keys[i];
  }
  Key highest_of_all = 0;
  for (const Key key : highest.keys) highest_of_all = key > highest_of_all ? key : highest_of_all;
  if (highest_of_all != nan) return;

  Row<Key> for_nan{};
  std::ranges::fill(for_nan.keys, first_key);
  for (Row<Key>& wire : wires) {
    for (std::int64_t i = 0; i < Row<Key>::lanes; ++i) {
      const Key is_nan = wire.keys[i] == nan ? nan : 0;
      wire.keys[i] = static_cast<Key>(wire.keys[i] ^ (is_nan & ~for_nan.keys[i]));
      for_nan.keys[i] ^= is_nan;
    }
  }
}

/// The wires are sorted, with NaN last.
template <class Key>
Row<Key> among_numbers(const std::vector<Row<Key>>& wires, const Rank& rank) {
  Row<Key> found = wires[rank.lower];
  for (std::int64_t i = 0; i < Row<Key>::lanes; ++i) {
    int numbers = rank.taps;
    while (numbers > 0 && wires[numbers - 1].keys[i] == Keys<Key>::highest) --numbers;
    if (numbers < rank.taps) found.keys[i] = wires[rank.among(numbers)].keys[i];
  }
  return found;
}

struct Share {
  const ConstBlock& in;
  const Block& out;
  const Shape& window;
  Rank rank;
  std::span<const std::int64_t> offsets;
  const std::vector<Comparator>& comparators;
  std::int64_t first;
  std::int64_t end;
};

/// Gives each wire a tap of the windows from number `first` on, which may span several rows.
template <class Key>
void load_by_rows(const MedianWindows<Key>& windows, std::span<const std::int64_t> offsets,
                  std::int64_t first, std::int64_t lanes, std::vector<Row<Key>>& wires) {
  const Keys<Key> keys = windows.keys;
  const std::int64_t width = windows.shape[windows.shape.rank() - 1];
  for (std::int64_t lane = 0, count = 0; lane < lanes; lane += count) {
    count = std::min(lanes - lane, width - (first + lane) % width);
    const Key* corner = windows.in + windows.offset_of(first + lane, windows.shape);
    for (int tap = 0; tap < windows.taps; ++tap) {
      Key* __restrict to = wires[tap].keys + lane;
      const Key* __restrict from = corner + offsets[tap];
      for (std::int64_t i = 0; i < count; ++i) to[i] = keys.key_of(from[i]);
    }
  }
}

/// The same for rows that are too short for a loop each.
template <class Key>
void load_by_lanes(const MedianWindows<Key>& windows, std::span<const std::int64_t> offsets,
                   std::int64_t first, std::int64_t lanes, std::vector<Row<Key>>& wires) {
  const Keys<Key> keys = windows.keys;
  const Shape& shape = windows.shape;
  Index position = shape;
  for (std::int64_t axis = shape.rank() - 1, rest = first; axis >= 0; rest /= shape[axis--])
    position[axis] = rest % shape[axis];
  std::int64_t corners[Row<Key>::lanes]{};
  for (std::int64_t lane = 0, corner = windows.offset_of(first, shape); lane < lanes; ++lane) {
    corners[lane] = corner;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      corner += windows.strides[axis];
      if (++position[axis] < shape[axis]) break;
      corner -= std::exchange(position[axis], 0) * windows.strides[axis];
    }
  }
  for (int tap = 0; tap < windows.taps; ++tap) {
    Key* __restrict to = wires[tap].keys;
    const Key* __restrict from = windows.in + offsets[tap];
    // Apart from the loads, which are scattered, the keys are made in vectors.
    for (std::int64_t lane = 0; lane < Row<Key>::lanes; ++lane) to[lane] = from[corners[lane]];
    for (std::int64_t lane = 0; lane < Row<Key>::lanes; ++lane) to[lane] = keys.key_of(to[lane]);
  }
}

template <class Key>
void filter_share_as(const Share& share) {
  const MedianWindows<Key> windows(share.in, share.out, share.window, share.rank);
  const Keys<Key> keys = windows.keys;
  const std::int64_t width = windows.shape[windows.shape.rank() - 1];
  const bool skips = keys.has_nan() && windows.skips_nan;
  std::vector<Row<Key>> wires(windows.taps);

  for (std::int64_t first = share.first; first < share.end; first += Row<Key>::lanes) {
    const std::int64_t lanes = std::min(Row<Key>::lanes, share.end - first);
    width < toolkit::short_row ? load_by_lanes(windows, share.offsets, first, lanes, wires)
                               : load_by_rows(windows, share.offsets, first, lanes, wires);
    if (skips && windows.is_median()) leave_nan_out(wires, windows.first_key_for_nan());
    for (const auto& [low, high] : share.comparators) order(wires[low].keys, wires[high].keys);
    const Row<Key> found =
        skips && !windows.is_median() ? among_numbers(wires, share.rank) : wires[windows.lower];
    for (std::int64_t i = 0; i < lanes; ++i) windows.out[first + i] = keys.bits_of(found.keys[i]);
  }
}

HEADRACE_FOR_EACH_PROCESSOR void filter_share(const Share& share) {
  dispatch_width(share.out.dtype, [&]<class Key>(Key) { filter_share_as<Key>(share); });
}

}  // namespace

std::vector<Comparator> network_for(const Rank& rank, bool has_nan) {
  std::vector<Comparator> all;
  for_each_comparator(rank.taps, [&](int low, int high) { all.push_back({low, high}); });
  std::vector<bool> matters(rank.taps, has_nan && rank.skips_nan && !rank.is_median());
  matters[rank.lower] = true;
  std::vector<Comparator> needed;
  for (; !all.empty(); all.pop_back()) {
    const auto [low, high] = all.back();
    if (!matters[low] && !matters[high]) continue;
    matters[low] = matters[high] = true;
    needed.push_back(all.back());
  }
  return {needed.rbegin(), needed.rend()};
}

void filter_on_cpu(const Chunk& chunk, const ConstBlock& in, const Block& out, const Shape& window,
                   const Rank& rank, std::span<const std::int64_t> offsets,
                   const std::vector<Comparator>& comparators) {
  chunk.parallel_for(out.box.size(), 1024, [&](std::int64_t first, std::int64_t end) {
    filter_share({in, out, window, rank, offsets, comparators, first, end});
  });
}

}  // namespace headrace::kernels
