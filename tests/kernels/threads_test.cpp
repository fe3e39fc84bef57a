// What each of a GPU's threads does, run here one after another, so that it is checked on any
// machine.

#include <algorithm>

#include <headrace/toolkit/lines.hpp>

#include "filters/median/median_bit_planes.hpp"
#include "filters/median/median_tiles.hpp"
#include "selecting.hpp"
#include "support/dense.hpp"
#include "support/dice.hpp"

namespace headrace::test {
namespace {

using namespace kernels;
using Key = std::uint32_t;

template <class Body>
std::vector<int> after_all_threads(std::vector<int>& out, const Body& body) {
  std::ranges::fill(out, -1);
  for (std::int64_t thread = 0; thread < std::ssize(out); ++thread) body(thread);
  return out;
}

template <int Wires>
std::vector<int> after_all_blocks(std::vector<int>& out, const MedianWindows<Key>& windows) {
  using Tiles = MedianTiles<Key, Wires>;
  std::ranges::fill(out, -1);
  const Tiles tiles(windows);
  for (unsigned block = 0; block < tiles.blocks(); ++block) {
    typename Tiles::Tile tile{};
    std::vector<Key> apron(Tiles::max_apron);
    tiles.find(block, tile);
    bool met = false;
    for (int thread = 0; thread < Tiles::threads; ++thread)
      met |= tiles.load(tile, thread, apron.data());
    for (int thread = 0; thread < Tiles::threads; ++thread)
      tiles.select(tile, thread, apron.data(), met);
  }
  return out;
}

/// A warp's votes cannot run here, so each lane sorts the keys that its table marks as taps.
std::vector<int> after_all_warps(std::vector<int>& out, const MedianWindows<Key>& windows) {
  constexpr int lanes = BitPlaneTiles::lanes;
  std::ranges::fill(out, -1);
  const BitPlaneTiles tiles(windows.shape, windows.strides, windows.window);
  std::vector<BitPlaneTiles::Word> table(tiles.words() * lanes);
  for (int i = 0; i < std::ssize(table); ++i) table[i] = tiles.word_of(i / lanes, i % lanes);
  for (std::int64_t thread = 0; thread < tiles.tiles() * lanes; ++thread) {
    const BitPlaneTiles::Place place = tiles.place_of(thread / lanes, thread % lanes);
    std::vector<Key> taps;
    for (int i = 0; i < std::ssize(table); ++i) {
      const Key key = windows.keys.key_of(windows.in[tiles.element_for(place, table[i])]);
      if ((table[i - i % lanes + thread % lanes].taps >> i % lanes & 1) != 0) taps.push_back(key);
    }
    std::ranges::sort(taps);
    const auto nans = windows.keys.has_nan() ? std::ranges::count(taps, Keys<Key>::highest) : 0;
    if (place.inside) windows.out[place.out] = windows.keys.bits_of(taps[(taps.size() - nans) / 2]);
  }
  return out;
}

TEST(GpuThreads, FindTheMedianOfAWindowOfAnySizeLeavingNanOut) {
  // The bits of floats that are not negative sort as integers do.
  constexpr int nan_bits = 0x7fff'ffff;
  Dice dice(first_seed(1));
  for (int round = 0; round < 60; ++round) {
    const Shape window{dice.between(1, 5), dice.between(1, 5), dice.between(1, 5)};
    const Shape shape{dice.between(1, 12), dice.between(1, 20), dice.between(1, 70)};
    const DType dtype = round % 2 == 0 ? DType::int32 : DType::float32;
    const auto element = [&, nan_tenths = dice.between(1, 9)](const Index&) -> std::int64_t {
      if (dtype == DType::int32) return dice.between(-20, 20);
      return dice.between(0, 9) < nan_tenths ? nan_bits : dice.between(0, 40);
    };
    const auto in = Dense<int>::of(
        {window[0] + shape[0] - 1, window[1] + shape[1] - 1, window[2] + shape[2] - 1}, element);
    const auto expected =
        Dense<int>::of(shape, [&](const Index& at) {
          auto taps = Dense<int>::of(window, [&](const Index& tap) {
                        return in[{at[0] + tap[0], at[1] + tap[1], at[2] + tap[2]}];
                      }).values;
          std::ranges::sort(taps);
          return taps[(std::ssize(taps) - std::ranges::count(taps, nan_bits)) / 2];
        }).values;

    std::vector<int> out(expected.size());
    const MedianWindows<Key> windows(
        {std::as_bytes(std::span(in.values)).data(), dtype, Box::whole(in.shape)},
        {std::as_writable_bytes(std::span(out)).data(), dtype, Box::whole(shape)}, window,
        {static_cast<int>(window.product())});
    std::vector<std::int64_t> offsets(windows.taps);
    for (int tap = 0; tap < windows.taps; ++tap) offsets[tap] = windows.offset_of(tap, window);
    EXPECT_EQ(after_all_threads(out, MedianByBits<Key>{windows, offsets.data()}), expected)
        << window;
    EXPECT_EQ(after_all_warps(out, windows), expected) << window;
    if (windows.taps > 27) continue;
    EXPECT_EQ(after_all_blocks<27>(out, windows), expected) << window;
    if (windows.taps > 9) continue;
    EXPECT_EQ(after_all_blocks<9>(out, windows), expected) << window;
  }
}

TEST(GpuThreads, WalkWindowsThatSlideOrEndEarly) {
  Dice dice(first_seed(1));
  const auto in = Dense<int>::of({5, 7, 8}, [&](const Index&) { return dice.between(-99, 99); });
  for (int axis = 0; axis < 3; ++axis) {
    for (const int stride : {1, 3}) {
      Shape shape = in.shape;
      shape[axis] = stride == 1 ? shape[axis] - 2 : ceil_div(shape[axis], 3);
      const auto expected = Dense<int>::of(shape, [&](Index at) {
                              int most = -99;
                              const std::int64_t end =
                                  std::min(at[axis] * stride + 3, in.shape[axis]);
                              for (at[axis] *= stride; at[axis] < end; ++at[axis])
                                most = std::max(most, in[at]);
                              return most;
                            }).values;
      std::vector<int> out(expected.size());
      const HighestKey<Key> walk{Keys<Key>(DType::int32),
                                 reinterpret_cast<const Key*>(in.values.data()),
                                 reinterpret_cast<Key*>(out.data())};
      const toolkit::Lines lines(Box::whole(in.shape), Box::whole(shape), axis, stride, 3);
      EXPECT_EQ(after_all_threads(out, detail::WalkOneWindow<HighestKey<Key>>{lines, walk}),
                expected);
    }
  }
}

}  // namespace
}  // namespace headrace::test
