#pragma once

#include <cstdint>
#include <vector>

#include <headrace/chunk.hpp>

#include "filters/window_offsets.hpp"
#include "keys.hpp"
#include "selection.hpp"

namespace headrace::kernels {

/// Which of a window's values a filter selects.
struct Rank {
  /// Without the NaN, a rank keeps its share of the way from the lowest value to the highest.
  [[nodiscard]] HEADRACE_HD int among(int numbers) const {
    return static_cast<int>((2 * std::int64_t{lower} + 1) * numbers / (2 * std::int64_t{taps}));
  }

  [[nodiscard]] bool is_median() const { return skips_nan && lower == taps / 2; }

  int taps;
  int lower = taps / 2;  ///< So many values come before it.
  /// Otherwise it is the lowest or the highest, and NaN beats all other values.
  bool skips_nan = true;
};

/// The windows of a median or another rank over one chunk, which has an axis at least.
template <class Key>
// NOLINTNEXTLINE(misc-multiple-inheritance): both are plain values.
struct MedianWindows : WindowOffsets, Rank {
  MedianWindows(const ConstBlock& input, const Block& output, const Shape& window_shape,
                const Rank& rank)
      : WindowOffsets(input.box, output.box, window_shape),
        Rank(rank),
        keys(output.dtype, skips_nan || lower > 0 ? Nan::last : Nan::first),
        in(bits_in<Key>(input)),
        out(bits_in<Key>(output)) {}

  /// A sorting network leaves NaN out by giving it the highest and the lowest key in turn, which
  /// keeps the median of the other taps in the middle. This says which of the two comes first.
  [[nodiscard]] HEADRACE_HD Key first_key_for_nan() const {
    return taps % 2 == 1 ? Key{Keys<Key>::highest} : Key{0};
  }

  Keys<Key> keys;
  const Key* in;
  Key* out;
};

/// The GPU's way for a window of any size, whose taps lie at `offsets`.
template <class Key>
struct MedianByBits : MedianWindows<Key> {
  HEADRACE_HD void operator()(std::int64_t element) const {
    const Key* corner = this->in + this->offset_of(element, this->shape);
    const auto count_below = [&](Key bound) {
      int count = 0;
      for (int tap = 0; tap < this->taps; ++tap)
        count += this->keys.key_of(corner[offsets[tap]]) < bound ? 1 : 0;
      return count;
    };
    const bool skips = this->keys.has_nan() && this->skips_nan;
    const int rank = this->among(skips ? count_below(Keys<Key>::highest) : this->taps);
    const bool is_extreme = rank == 0 || rank == this->taps - 1;
    this->out[element] = this->keys.bits_of(is_extreme ? extreme(corner, rank == 0)
                                                       : select_by_bits<Key>(rank, count_below));
  }

  [[nodiscard]] HEADRACE_HD Key extreme(const Key* corner, bool is_lowest) const {
    Key found = this->keys.key_of(corner[offsets[0]]);
    for (int tap = 1; tap < this->taps; ++tap) {
      const Key key = this->keys.key_of(corner[offsets[tap]]);
      found = (key < found) == is_lowest ? key : found;
    }
    return found;
  }

  const std::int64_t* offsets;
};

/// The comparators that a rank depends on.
std::vector<Comparator> network_for(const Rank& rank, bool has_nan);

/// The CPU runs a network on rows of neighbouring windows, so that each comparator is a few
/// vectors.
void filter_on_cpu(const Chunk& chunk, const ConstBlock& in, const Block& out, const Shape& window,
                   const Rank& rank, std::span<const std::int64_t> offsets,
                   const std::vector<Comparator>& comparators);

}  // namespace headrace::kernels
