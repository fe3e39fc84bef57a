// The codecs' own libraries on all cores, with shuffled tiles of counts that are in memory already.

#include <atomic>
#include <chrono>
#include <future>

#include <libdeflate.h>
#include <zstd.h>

#include "setup.hpp"

namespace {

using Bytes = std::vector<std::uint8_t>;

constexpr std::int64_t side = 512;
constexpr std::size_t tile_bytes = 2 * side * side;
constexpr std::int64_t different_tiles = 128;

std::vector<Bytes> shuffled_tiles() {
  std::vector<std::uint16_t> counts(different_tiles * side * side);
  hr::Runtime({.devices = "cpu"})
      .write(hr::generate({different_tiles, side, side}, hr::Pattern::counts),
             hr::memory_sink(counts));
  std::vector<Bytes> tiles(different_tiles, Bytes(tile_bytes));
  for (std::int64_t i = 0; i < std::ssize(counts); ++i) {
    std::uint8_t* low = &tiles[i / (side * side)][i % (side * side)];
    low[0] = counts[i] % 256;
    low[side * side] = counts[i] / 256;
  }
  return tiles;
}

/// Calls `work(tile, room)`, which returns whether it succeeded, until an array's bytes are done.
template <class Work>
void time_on_all_cores(benchmark::State& state, const std::vector<Bytes>& tiles, const Work& work) {
  const std::int64_t count = setup().bytes() / std::int64_t{tile_bytes};
  for ([[maybe_unused]] auto run : state) {
    std::atomic<std::int64_t> next = 0;
    std::atomic<bool> failed = false;
    const auto begin = std::chrono::steady_clock::now();
    std::vector<std::future<void>> threads(std::thread::hardware_concurrency());
    for (auto& thread : threads) {
      thread = std::async(std::launch::async, [&] {
        Bytes room(2 * tile_bytes);
        for (std::int64_t i = next++; i < count; i = next++) {
          if (!work(tiles[i % different_tiles], room)) failed = true;
        }
      });
    }
    threads.clear();
    state.SetIterationTime(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count());
    if (failed) return state.SkipWithError("the codec failed");
  }
  state.SetBytesProcessed(count * std::int64_t{tile_bytes});
}

template <class State, class Free>
auto owned(State* state, Free* free) {
  return std::unique_ptr<State, Free*>(state, free);
}

std::vector<Bytes> deflated_tiles() {
  std::vector<Bytes> tiles = shuffled_tiles();
  const auto deflater = owned(libdeflate_alloc_compressor(4), libdeflate_free_compressor);
  for (Bytes& tile : tiles) {
    Bytes stored(2 * tile_bytes);
    stored.resize(libdeflate_zlib_compress(deflater.get(), tile.data(), tile.size(), stored.data(),
                                           stored.size()));
    tile = std::move(stored);
  }
  return tiles;
}

void inflating(benchmark::State& state) {
  static const std::vector<Bytes> tiles = deflated_tiles();
  time_on_all_cores(state, tiles, [](const Bytes& tile, Bytes& room) {
    thread_local const auto inflater =
        owned(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    return libdeflate_zlib_decompress(inflater.get(), tile.data(), tile.size(), room.data(),
                                      tile_bytes, nullptr) == LIBDEFLATE_SUCCESS;
  });
}

void encoding_zstd(benchmark::State& state) {
  static const std::vector<Bytes> tiles = shuffled_tiles();
  time_on_all_cores(state, tiles, [](const Bytes& tile, Bytes& room) {
    thread_local const auto encoder = owned(ZSTD_createCCtx(), ZSTD_freeCCtx);
    return ZSTD_isError(ZSTD_compressCCtx(encoder.get(), room.data(), room.size(), tile.data(),
                                          tile.size(), 1)) == 0;
  });
}

void ceiling(benchmark::State& state, void (*measure)(benchmark::State&)) { measure(state); }

HEADRACE_BENCHMARK(ceiling, inflating, inflating);
HEADRACE_BENCHMARK(ceiling, encoding_zstd, encoding_zstd);

}  // namespace
