// The key at each bucket's end is found a byte at a time: a pass counts, by binary search, the
// elements below each value that the byte could have. A last pass finds those keys in each run.

#include <headrace/for_each.hpp>
#include <headrace/reduction.hpp>

#include "cuts.hpp"
#include "keys.hpp"

namespace headrace::kernels {
namespace {

constexpr int digits = 256;

/// One for each bucket.
using Found = std::vector<std::uint64_t>;

/// The parts of the runs that lie in one chunk.
template <class Key>
struct RunParts {
  RunParts(const ConstBlock& block, const Merge& merge, const Found& so_far)
      : keys(block.dtype),
        data(bits_in<Key>(block)),
        begin(block.box.origin[0]),
        end(block.box.end(0)),
        run_length(merge.run_length) {
    std::ranges::copy(so_far, found);
  }

  /// The elements of a run's part whose keys are below the bound, or else not above it.
  [[nodiscard]] HEADRACE_HD std::int64_t count_in(std::int64_t run, std::uint64_t bound,
                                                  bool or_equal) const {
    const std::int64_t first = run * run_length > begin ? run * run_length : begin;
    std::int64_t low = first;
    for (std::int64_t high = (run + 1) * run_length < end ? (run + 1) * run_length : end;
         low < high;) {
      const std::int64_t middle = low + (high - low) / 2;
      const Key key = keys.key_of(data[middle - begin]);
      if (key < bound || (or_equal && key == bound)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low - first;
  }

  Keys<Key> keys;
  const Key* data;
  std::int64_t begin;
  std::int64_t end;
  std::int64_t run_length;
  std::uint64_t found[max_fan_in] = {};
};

template <class Key>
struct CountBelowDigit {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const std::uint64_t bound = parts.found[i / digits] | static_cast<std::uint64_t>(i % digits)
                                                              << shift;
    std::int64_t count = 0;
    for (std::int64_t run = parts.begin / parts.run_length; run * parts.run_length < parts.end;
         ++run)
      count += parts.count_in(run, bound, false);
    counts[i] = count;
  }

  RunParts<Key> parts;
  int shift;
  std::int64_t* counts;
};

/// By bucket, by run, and then for the beginning and the end of the equal keys.
template <class Key>
struct CountAroundKey {
  HEADRACE_HD void operator()(std::int64_t i) const {
    counts[i] = parts.count_in(i / 2 % runs, parts.found[i / 2 / runs], i % 2 == 1);
  }

  RunParts<Key> parts;
  int runs;
  std::int64_t* counts;
};

template <template <class> class Count>
Reduction<std::vector<std::int64_t>> counted(const AnyArray& runs, const Merge& merge,
                                             const std::function<Found()>& found,
                                             std::int64_t per_bucket, int parameter) {
  const std::int64_t count = merge.buckets() * per_bucket;
  // NOLINTNEXTLINE(readability-non-const-parameter): Count writes to it.
  const auto kernel = [=](Chunk& chunk, const ConstBlock& in, std::int64_t* counts) {
    dispatch_width(in.dtype, [&]<class Key>(Key) {
      for_each(chunk, count, Count<Key>{{in, merge, found()}, parameter, counts});
    });
  };
  return reduce_chunks(runs, count, std::int64_t{0},
                       {.name = "find buckets", .runs_on = compiled_for}, kernel, std::plus{});
}

}  // namespace

CutAfter cuts_from_devices(Passes& passes, const AnyArray& runs, const Merge& merge) {
  std::function<Found()> found = [merge] { return Found(merge.buckets()); };
  for (int shift = 8 * (static_cast<int>(size_of(runs.dtype())) - 1); shift >= 0; shift -= 8) {
    const auto narrowed = [=](const std::vector<std::int64_t>& below) {
      Found keys = found();
      for (std::int64_t bucket = 0; bucket < merge.buckets(); ++bucket) {
        const auto counts = std::span(below).subspan(bucket * digits, digits);
        const std::uint64_t digit =
            std::ranges::upper_bound(counts, merge.rank_after(bucket)) - counts.begin() - 1;
        keys[bucket] |= digit << shift;
      }
      return keys;
    };
    found = [result = passes.compute(
                 counted<CountBelowDigit>(runs, merge, found, digits, shift).then(narrowed))] {
      return result.get();
    };
  }

  const Cut starts = merge.starts_of(0);
  const auto count = static_cast<int>(starts.size());
  const auto around =
      passes.compute(counted<CountAroundKey>(runs, merge, found, 2 * std::ssize(starts), count));
  return [=](std::int64_t bucket, std::span<std::byte> /*scratch*/) {
    Cut begins = starts;
    Cut ends = starts;
    for (int run = 0; run < count; ++run) {
      begins[run] += around.get()[2 * (bucket * count + run)];
      ends[run] += around.get()[2 * (bucket * count + run) + 1];
    }
    return merge.dealt(bucket, std::move(begins), ends);
  };
}

}  // namespace headrace::kernels
