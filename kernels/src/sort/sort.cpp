// Blocks are sorted into runs. Each later pass gathers from many runs the buckets of a longer one,
// and sorts those.

#include <algorithm>
#include <bit>
#include <utility>

#include <headrace/join.hpp>
#include <headrace/metadata.hpp>
#include <headrace/passes.hpp>
#include <headrace/sort.hpp>
#include <headrace/units.hpp>

#include "blocks.hpp"
#include "buckets.hpp"

namespace headrace {
namespace {

using namespace kernels;

/// Blocks are no larger unless that saves a pass, since smaller ones overlap better.
constexpr std::int64_t ample_block_bytes = 32 * MiB;

AnyArray sorted(Passes& passes, const std::vector<AnyArray>& inputs) {
  const std::int64_t size = inputs[0].shape()[0];
  const std::int64_t item = std::max<std::int64_t>(size_of(inputs[0].dtype()), 4);
  const auto most = std::bit_floor<std::uint64_t>(std::min(passes.chunk_bytes(), GiB) / item);
  const std::int64_t runs_wanted = std::cmp_less_equal(size, most) ? 1 : max_fan_in;
  const auto enough =
      std::bit_ceil<std::uint64_t>(std::max(ceil_div(size, runs_wanted), ample_block_bytes / item));
  const auto block = static_cast<std::int64_t>(std::min(most, enough));
  // Finding a bucket takes a search of every run, which small buckets are not worth.
  const std::int64_t fan_in = std::clamp<std::int64_t>(block * item / (8 * KiB), 8, max_fan_in);

  AnyArray runs = sort_blocks(inputs[0], block);
  std::shared_ptr<const Source> stored;
  for (std::int64_t length = block; length < size; length *= fan_in) {
    const Merge merge{size, length, fan_in, block};
    const auto resident = merge.buckets() <= fan_in ? passes.store_on_devices(runs) : nullptr;
    if (const auto earlier = std::exchange(stored, resident ? resident : passes.store({runs})[0]))
      passes.release(earlier);
    const CutAfter cuts = resident ? cuts_from_devices(passes, AnyArray(stored), merge)
                                   : cuts_from_host(stored, merge);
    runs = sort_blocks(in_buckets(stored, merge, cuts), block);
  }
  return runs;
}

}  // namespace

AnyArray sort(const AnyArray& array) {
  toolkit::require_numbers("sort", array);
  const AnyArray line = flatten(array);
  return in_passes({line},
                   {.name = "sort",
                    .shape = line.shape(),
                    .dtype = line.dtype(),
                    .fingerprint = toolkit::by_signature()},
                   sorted)
      .with_metadata(array.metadata().reshape(line.shape()).compute(Meaning::converted));
}

}  // namespace headrace
