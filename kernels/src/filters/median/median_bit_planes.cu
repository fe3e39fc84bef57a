#include <headrace/for_each.hpp>

#include "median_bit_planes.hpp"

namespace headrace::kernels {

#ifdef __CUDACC__
namespace {

using Word = BitPlaneTiles::Word;

constexpr int lanes = BitPlaneTiles::lanes;
constexpr int warps_per_block = 4;
constexpr unsigned all_lanes = ~0U;

struct SetWord {
  HEADRACE_HD void operator()(std::int64_t i) const {
    table[i] = tiles.word_of(static_cast<int>(i / lanes), static_cast<int>(i % lanes));
  }

  BitPlaneTiles tiles;
  Word* table;
};

/// One lane's search for the key of a given rank among its window's taps.
template <int Words>
struct Selection {
  /// Decides the next 32 bits of the key, of which each lane holds a digit for every word.
  __device__ unsigned next_digit(const unsigned (&digits)[Words]) {
    // Real data seldom uses all of its bits, and one that is the same throughout decides nothing.
    const unsigned common = __shfl_sync(all_lanes, digits[0], 0);
    unsigned differing = 0;
#pragma unroll
    for (int word = 0; word < Words; ++word) differing |= digits[word] ^ common;
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      differing |= __shfl_xor_sync(all_lanes, differing, distance);

    unsigned digit = common & ~differing;
    while (differing != 0) {
      const unsigned bit = 0x8000'0000U >> __clz(static_cast<int>(differing));
      differing ^= bit;
      unsigned zeros[Words];
      int count = 0;
#pragma unroll
      for (int word = 0; word < Words; ++word) {
        zeros[word] = __ballot_sync(all_lanes, (digits[word] & bit) == 0);
        count += __popc(candidates[word] & zeros[word]);
      }
      const unsigned is_one = rank >= count ? ~0U : 0U;
      rank -= count & static_cast<int>(is_one);
      digit |= bit & is_one;
#pragma unroll
      for (int word = 0; word < Words; ++word) candidates[word] &= zeros[word] ^ is_one;
    }
    return digit;
  }

  unsigned candidates[Words];  ///< These are the taps whose keys begin as the wanted one does.
  int rank;                    ///< It counts among the candidates.
};

template <class Key, int Words>
__global__ void __launch_bounds__(warps_per_block* lanes)
    bit_plane_kernel(const unsigned first_block, const __grid_constant__ BitPlaneTiles tiles,
                     const Word* __restrict__ table, const Keys<Key> keys,
                     const Key* __restrict__ in, Key* __restrict__ out) {
  const unsigned tile = (first_block + blockIdx.x) * warps_per_block + threadIdx.x / lanes;
  const unsigned lane = threadIdx.x % lanes;
  if (tile >= tiles.tiles()) return;
  const BitPlaneTiles::Place place = tiles.place_of(tile, lane);
  const auto key_in = [&](const Word& word) {
    return keys.key_of(in[tiles.element_for(place, word)]);
  };

  constexpr int high_shift = sizeof(Key) == 8 ? 32 : 0;
  Selection<Words> selection;
  unsigned digits[Words];
  int numbers = 0;
#pragma unroll
  for (int i = 0; i < Words; ++i) {
    const Word word = table[i * lanes + lane];
    const Key key = key_in(word);
    const bool is_nan = keys.has_nan() && key == Keys<Key>::highest;
    digits[i] = static_cast<unsigned>(key >> high_shift);
    selection.candidates[i] = word.taps & ~__ballot_sync(all_lanes, is_nan);
    numbers += __popc(selection.candidates[i]);
  }
  selection.rank = numbers / 2;
  auto median = static_cast<Key>(selection.next_digit(digits));

  // Loading the low halves again halves the registers that wide keys take.
  if constexpr (sizeof(Key) == 8) {
#pragma unroll
    for (int i = 0; i < Words; ++i)
      digits[i] = static_cast<unsigned>(key_in(table[i * lanes + lane]));
    median = median << high_shift | selection.next_digit(digits);
  }
  if (place.inside) out[place.out] = keys.bits_of(numbers > 0 ? median : Keys<Key>::highest);
}

/// Launches the kernel for the first of these counts of words that is enough.
template <class Key, int Words, int... Larger>
bool launch_with_enough(Chunk& chunk, const MedianWindows<Key>& windows,
                        const BitPlaneTiles& tiles) {
  if (tiles.words() > Words) {
    if constexpr (sizeof...(Larger) > 0)
      return launch_with_enough<Key, Larger...>(chunk, windows, tiles);
    return false;
  }
  Word* table = chunk.scratch<Word>(Words * lanes);
  for_each(chunk, Words * lanes, SetWord{tiles, table});
  const std::int64_t blocks = ceil_div(tiles.tiles(), warps_per_block);
  toolkit::launch_in_parts(chunk.stream(), blocks, [&](unsigned first, unsigned count) {
    bit_plane_kernel<Key, Words><<<count, warps_per_block * lanes, 0, chunk.stream()>>>(
        first, tiles, table, windows.keys, windows.in, windows.out);
  });
  return true;
}

}  // namespace

template <class Key>
bool filter_by_bit_planes(Chunk& chunk, const MedianWindows<Key>& windows) {
  return launch_with_enough<Key, 3, 5, 7, 10, 13, 17, 21, 26, 34, 46, BitPlaneTiles::max_words>(
      chunk, windows, {windows.shape, windows.strides, windows.window});
}

template bool filter_by_bit_planes(Chunk&, const MedianWindows<std::uint8_t>&);
template bool filter_by_bit_planes(Chunk&, const MedianWindows<std::uint16_t>&);
template bool filter_by_bit_planes(Chunk&, const MedianWindows<std::uint32_t>&);
template bool filter_by_bit_planes(Chunk&, const MedianWindows<std::uint64_t>&);
#endif

}  // namespace headrace::kernels
