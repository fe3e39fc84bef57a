#include <cmath>

#include <headrace/convert.hpp>
#include <headrace/filters.hpp>
#include <headrace/for_each.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>

#include "constant.hpp"
#include "median_bit_planes.hpp"
#include "median_filter.hpp"
#include "median_tiles.hpp"

namespace headrace {
namespace {

using namespace kernels;

constexpr std::int64_t max_taps = 1 << 15;
constexpr int max_network_taps = 27;

std::int64_t scratch_for(std::int64_t taps) {
  const std::int64_t table = scratch_bytes<BitPlaneTiles::Word>(bit_plane_table_size);
  return std::max(scratch_bytes<std::int64_t>(taps), taps > max_network_taps ? table : 0);
}

/// @param in are the input, and the taps of any footprint.
std::span<const std::int64_t> offsets_for(Chunk& chunk, std::span<const ConstBlock> in,
                                          const Block& out, const Shape& window, int taps) {
  auto* offsets = chunk.scratch<std::int64_t>(taps);
  for_each(chunk, taps,
           SetOffset{{in[0].box, out.box, window},
                     in.size() > 1 ? in[1].view<std::int64_t>().data() : nullptr,
                     offsets});
  return {offsets, offsets + taps};
}

#ifdef __CUDACC__
template <class Key, int Wires, class Tiles = MedianTiles<Key, Wires>>
__global__ void __launch_bounds__(Tiles::threads)
    tile_kernel(const unsigned first_block, const __grid_constant__ Tiles tiles) {
  __shared__ typename Tiles::Tile tile;
  __shared__ Key apron[Tiles::max_apron];
  if (threadIdx.x == 0) tiles.find(first_block + blockIdx.x, tile);
  __syncthreads();
  const bool has_nan = __syncthreads_or(tiles.load(tile, threadIdx.x, apron));
  tiles.select(tile, threadIdx.x, apron, has_nan);
}

template <int Wires, class Key>
void filter_in_tiles(const Chunk& chunk, const MedianWindows<Key>& windows) {
  const MedianTiles<Key, Wires> tiles(windows);
  toolkit::launch_in_parts(chunk.stream(), tiles.blocks(), [&](unsigned first, unsigned count) {
    tile_kernel<Key, Wires><<<count, tiles.threads, 0, chunk.stream()>>>(first, tiles);
  });
}

template <class Key>
void filter_on_gpu(Chunk& chunk, std::span<const ConstBlock> in, const Block& out,
                   const Shape& window, const Rank& rank) {
  const MedianWindows<Key> windows(in[0], out, window, rank);
  if (in.size() == 1 && rank.is_median()) {
    if (rank.taps <= 9) return filter_in_tiles<9>(chunk, windows);
    if (rank.taps <= max_network_taps) return filter_in_tiles<max_network_taps>(chunk, windows);
    if (filter_by_bit_planes(chunk, windows)) return;
  }
  const std::int64_t* offsets = offsets_for(chunk, in, out, window, rank.taps).data();
  toolkit::for_each_on_gpu(chunk.stream(), windows.shape.product(),
                           MedianByBits<Key>{windows, offsets});
}
#endif

template <class T>
struct ReplaceOutlier {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const T value = values[i];
    const T median = medians[i];
    if constexpr (std::is_integral_v<T>) {
      const auto distance = static_cast<std::uint64_t>(value > median ? value : median) -
                            static_cast<std::uint64_t>(value > median ? median : value);
      out[i] = distance > whole_threshold ? median : value;
    } else {
      using Real = RealFor<T>;
      const Real number = convert<Real>(value);
      const Real distance = std::fabs(number - convert<Real>(median));
      out[i] = std::isnan(number) || distance > static_cast<Real>(threshold) ? median : value;
    }
  }

  const T* values;
  const T* medians;
  T* out;
  double threshold;
  std::uint64_t whole_threshold;  ///< Rounded down, to compare integers exactly.
};

AnyArray without_outliers(const AnyArray& array, const AnyArray& medians, long double threshold) {
  const auto whole = static_cast<std::uint64_t>(std::min(threshold, 0x1p64L - 1));
  return map_blocks(
      {array, medians}, array.dtype(),
      {.name = "threshold", .runs_on = compiled_for, .signature = signature_of(threshold)},
      [threshold, whole](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
        dispatch(out.dtype, [&]<class T>(T) {
          for_each(chunk, out.box.size(),
                   ReplaceOutlier<T>{in[0].view<T>().data(), in[1].view<T>().data(),
                                     out.view<T>().data(), static_cast<double>(threshold), whole});
        });
      });
}

}  // namespace

AnyArray kernels::select_rank(const std::string& step, const AnyArray& array,
                              const CheckedWindow& window, std::int64_t lower, bool skips_nan,
                              const Boundary& boundary) {
  if (window.count() > max_taps)
    throw UsageError(step + ": a window has at most " + std::to_string(max_taps) + " elements");
  const Shape shape = window.under.window;
  if (shape.product() == 1) return array;
  const Rank rank{static_cast<int>(window.count()), static_cast<int>(lower), skips_nan};
  const auto kernel = [shape, rank, comparators = network_for(rank, is_real(array.dtype()))](
                          Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
#ifdef __CUDACC__
    if (chunk.on_gpu()) {
      return dispatch_width(
          out.dtype, [&]<class Key>(Key) { filter_on_gpu<Key>(chunk, in, out, shape, rank); });
    }
#endif
    filter_on_cpu(chunk, in[0], out, shape, rank, offsets_for(chunk, in, out, shape, rank.taps),
                  comparators);
  };
  std::vector<AnyArray> tables;
  if (!window.taps.empty()) {
    const std::vector<long double> taps(window.taps.begin(), window.taps.end());
    tables.push_back(array_of("the footprint", HostArray(taps, DType::int64)));
  }
  return map_blocks({array}, array.dtype(),
                    {.name = step + " " + to_string(shape),
                     .runs_on = compiled_for,
                     .boundary = boundary,
                     .input_box = window.under,
                     .scratch = [rank](const Shape&) { return scratch_for(rank.taps); },
                     .signature = window.signature() +
                                  (rank.is_median() ? "" : signature_of(lower, skips_nan)),
                     .fingerprint = toolkit::by_signature(),
                     .tables = tables},
                    kernel)
      .with_metadata(array.metadata().compute(Meaning::same_quantity));
}

AnyArray median_filter(const AnyArray& array, const FilterWindow& window,
                       const MedianOptions& options) {
  toolkit::require_numbers("median", array);
  const CheckedWindow checked("median", window, array);
  if (!(options.threshold.value_or(0) >= 0)) throw UsageError("median: the threshold is 0 or more");
  require_constant_fits("median", options.boundary, array.dtype());
  AnyArray medians =
      select_rank("median", array, checked, checked.count() / 2, true, options.boundary);
  if (!options.threshold || medians.node() == array.node()) return medians;
  return without_outliers(array, medians, *options.threshold).with_metadata(medians.metadata());
}

AnyArray rank_filter(const AnyArray& array, std::int64_t rank, const FilterWindow& window,
                     Boundary boundary) {
  toolkit::require_numbers("rank", array);
  const CheckedWindow checked("rank", window, array);
  const std::int64_t count = checked.count();
  if (rank < -count || rank >= count) {
    throw UsageError("rank: a window of " + std::to_string(count) + " elements has no rank " +
                     std::to_string(rank));
  }
  require_constant_fits("rank", boundary, array.dtype());
  return select_rank("rank", array, checked, rank < 0 ? rank + count : rank, true, boundary);
}

AnyArray percentile_filter(const AnyArray& array, double percentile, const FilterWindow& window,
                           Boundary boundary) {
  if (!(std::fabs(percentile) <= 100)) throw UsageError("rank: a percentile is -100 to 100");
  const std::int64_t count = CheckedWindow("rank", window, array).count();
  const double place = static_cast<double>(count) * (percentile + (percentile < 0 ? 100 : 0)) / 100;
  return rank_filter(array, std::min(static_cast<std::int64_t>(place), count - 1), window,
                     boundary);
}

}  // namespace headrace
