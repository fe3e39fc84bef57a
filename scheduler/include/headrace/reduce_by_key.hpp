#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <tuple>
#include <vector>

#ifdef __CUDACC__
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#endif

#include <headrace/align.hpp>
#include <headrace/error_reporter.hpp>
#include <headrace/for_each.hpp>
#include <headrace/reduce.hpp>

namespace headrace {

/// No reduction has more keys. Each chunk has a total for every one.
inline constexpr std::int64_t max_keys = 1 << 24;

namespace detail {

inline constexpr int by_key_threads = 256;
inline constexpr int by_key_items = 8;
inline constexpr int by_key_tile = by_key_threads * by_key_items;

/// Each share of a chunk adds to a table of totals of its own, so that no atomic operation leaves
/// the order to chance. Together the tables have at most half as many entries as the chunk.
constexpr std::int64_t table_count(std::int64_t count, std::int64_t keys) {
  return std::clamp<std::int64_t>(count / (2 * std::max<std::int64_t>(keys, by_key_tile)), 1, 1024);
}

/// The elements of a chunk, and the tables that its shares add them to.
template <class T, class KeyAt, class ValueAt, class Combine>
struct KeyedTables {
  /// An element that has no total gets the key after the last.
  [[nodiscard]] HEADRACE_HD unsigned key_of(std::int64_t i) const {
    const auto key = call_kernel(key_at, i);
    if constexpr (std::is_signed_v<decltype(key)>) {
      if (key < 0) return keys;
    }
    if (static_cast<std::uint64_t>(key) < keys) return static_cast<unsigned>(key);
    too_large.report(i, i);
    return keys;
  }

  [[nodiscard]] HEADRACE_HD T* table(std::int64_t share) const { return tables + share * keys; }

  void add_on_cpu(std::int64_t share) const {
    T* totals = table(share);
    std::fill_n(totals, keys, identity);
    const std::int64_t length = ceil_div(count, shares);
    for (std::int64_t i = share * length; i < std::min(count, (share + 1) * length); ++i) {
      if (const unsigned key = key_of(i); key < keys)
        totals[key] = combine(totals[key], value_at(i));
    }
  }

  /// Adds up one key's totals.
  HEADRACE_HD void operator()(std::int64_t key) const {
    T total = results[key];
    HEADRACE_UNROLL_BY(8)
    for (std::int64_t share = 0; share < shares; ++share)
      total = combine_totals<Combine, T>(combine, total, table(share)[key]);
    results[key] = total;
  }

  std::int64_t count;
  unsigned keys;
  T identity;
  KeyAt key_at;
  ValueAt value_at;
  Combine combine;
  ErrorReporter<std::int64_t> too_large;
  std::int64_t shares;
  T* tables;
  T* results;
};

#ifdef __CUDACC__

/// The total of a run of equal keys, as far as it has come.
template <class T>
struct KeyedTotal {
  unsigned key;
  T total;
};

template <class T, class Combine>
struct ExtendRun {
  __device__ KeyedTotal<T> operator()(const KeyedTotal<T>& a, const KeyedTotal<T>& b) const {
    if (a.key != b.key) return b;
    return {b.key, combine_totals<Combine, T>(combine, a.total, b.total)};
  }

  const Combine& combine;
};

/// A block takes one share, a tile at a time. It sorts the tile by key and sums each run with a
/// scan, so that only the thread with a run's last element touches that key's total.
template <class T, class KeyAt, class ValueAt, class Combine>
__global__ void __launch_bounds__(by_key_threads)
    by_key_kernel(const __grid_constant__ KeyedTables<T, KeyAt, ValueAt, Combine> job,
                  const unsigned first_share, const int key_bits) {
  using Sort = cub::BlockRadixSort<unsigned, by_key_threads, by_key_items, unsigned short>;
  using Scan = cub::BlockScan<KeyedTotal<T>, by_key_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Sort::TempStorage sorting;
  __shared__ typename Scan::TempStorage scanning;
  __shared__ unsigned first_keys[by_key_threads];

  const std::int64_t share = first_share + blockIdx.x;
  T* totals = job.table(share);
  for (unsigned key = threadIdx.x; key < job.keys; key += by_key_threads)
    totals[key] = job.identity;

  for (std::int64_t tile = share * by_key_tile; tile < job.count;
       tile += job.shares * by_key_tile) {
    unsigned keys[by_key_items];
    unsigned short places[by_key_items];
#pragma unroll
    for (int i = 0; i < by_key_items; ++i) {
      places[i] = threadIdx.x * by_key_items + i;
      keys[i] = tile + places[i] < job.count ? job.key_of(tile + places[i]) : job.keys;
    }
    Sort(sorting).Sort(keys, places, 0, key_bits);
    first_keys[threadIdx.x] = keys[0];

    KeyedTotal<T> runs[by_key_items];
#pragma unroll
    for (int i = 0; i < by_key_items; ++i)
      runs[i] = {keys[i], keys[i] < job.keys ? job.value_at(tile + places[i]) : job.identity};
    Scan(scanning).InclusiveScan(runs, runs, ExtendRun<T, Combine>{job.combine});
    __syncthreads();

    const unsigned following =
        threadIdx.x + 1 < by_key_threads ? first_keys[threadIdx.x + 1] : job.keys;
#pragma unroll
    for (int i = 0; i < by_key_items; ++i) {
      const unsigned key = keys[i];
      if (key != (i + 1 < by_key_items ? keys[i + 1] : following) && key < job.keys)
        totals[key] = combine_totals<Combine, T>(job.combine, totals[key], runs[i].total);
    }
    __syncthreads();
  }
}

#endif

/// @throws UsageError past `max_keys`.
void require_key_count(std::int64_t keys);

/// Makes a reporter that turns the offset of a key which is too large into a ValueError.
ErrorReporter<std::int64_t> key_reporter(const Chunk& chunk, std::int64_t keys);

}  // namespace detail

/// The scratch to declare for `transform_reduce_by_key`, which gives it back before it returns.
template <class T>
constexpr std::int64_t by_key_scratch_bytes(std::int64_t count, std::int64_t keys) {
  return scratch_bytes<T>(detail::table_count(count, keys) * keys);
}

inline namespace HEADRACE_COMPILER {

/// Combines `value_at(i)` into `results[key_at(i)]` for the offset i of each element in the chunk's
/// box. An element with a negative key is left out, and a key of `keys` or more fails the job with
/// a ValueError. The order is the same on every run.
template <class T, class KeyAt, class ValueAt, class Combine>
void transform_reduce_by_key(Chunk& chunk, std::int64_t keys, const T& identity,
                             const KeyAt& key_at, const ValueAt& value_at, const Combine& combine,
                             T* results) {
  toolkit::require_function_objects<KeyAt, ValueAt, Combine>();
  detail::require_key_count(keys);
  const std::int64_t count = chunk.box().size();
  const std::int64_t shares = detail::table_count(count, keys);
  const detail::KeyedTables<T, KeyAt, ValueAt, Combine> job{count,
                                                            static_cast<unsigned>(keys),
                                                            identity,
                                                            key_at,
                                                            value_at,
                                                            combine,
                                                            detail::key_reporter(chunk, keys),
                                                            shares,
                                                            chunk.scratch<T>(shares * keys),
                                                            results};
  if (chunk.on_gpu()) {
#ifdef __CUDACC__
    toolkit::launch_in_parts(chunk.stream(), shares, [&](unsigned first, unsigned blocks) {
      detail::by_key_kernel<<<blocks, detail::by_key_threads, 0, chunk.stream()>>>(
          job, first, static_cast<int>(std::bit_width(job.keys)));
    });
#endif
  } else {
    chunk.parallel_for(shares, 8, [&](std::int64_t share, std::int64_t end) {
      for (; share < end; ++share) job.add_on_cpu(share);
    });
  }
  headrace::for_each(chunk, keys, job);
  chunk.release(job.tables);
}

/// Gives a total for each of the keys from 0 up to `count`: `lift(a[i], b[i], ...)` combined over
/// the elements that have that key. The keys and the arrays are broadcast together. An element with
/// a negative key is left out, and a key of `count` or more fails the job with a ValueError. One
/// plan always gives the same bits.
/// @throws UsageError if the arrays do not broadcast, or `count` is not 1 to `max_keys`.
template <std::integral Key, class... T, class Total, class Lift, class Combine>
Reduction<std::vector<Total>> reduce_by_key(const Array<Key>& keys, std::int64_t count,
                                            const std::tuple<Array<T>...>& values, Total identity,
                                            Lift lift, Combine combine) {
  if constexpr (detail::can_reduce<Total, Lift, Combine, T...>()) {
    detail::require_key_count(count);
    const auto scratch = [count](const Shape& shape) {
      return by_key_scratch_bytes<Total>(shape.product(), count);
    };
    const auto kernel = [count, identity, lift, combine](
                            Chunk& chunk, std::span<const ConstBlock> in, Total* totals) {
      using ValueAt = detail::LiftedAt<Total, Lift, std::index_sequence_for<T...>, T...>;
      transform_reduce_by_key(chunk, count, identity,
                              detail::ElementAt<Key>{in.back().view<Key>().data()},
                              ValueAt::of(lift, in), combine, totals);
    };
    return reduce_blocks(
        detail::broadcast_together(
            "reduce_by_key",
            detail::with_tables(detail::untyped(values), std::vector<AnyArray>{keys})),
        count, identity, {.name = "reduce_by_key", .runs_on = compiled_for, .scratch = scratch},
        kernel, combine);
  } else {
    return Reduction<std::vector<Total>>(nullptr);
  }
}

/// The same for one array.
template <std::integral Key, class T, class Total, class Lift, class Combine>
Reduction<std::vector<Total>> reduce_by_key(const Array<Key>& keys, std::int64_t count,
                                            const Array<T>& values, Total identity, Lift lift,
                                            Combine combine) {
  return headrace::reduce_by_key(keys, count, std::tuple(values), identity, lift, combine);
}

/// Combines the elements themselves: `reduce_by_key(rings, 100, image, 0.0, std::plus{})`.
template <std::integral Key, class T, class Total, class Combine>
Reduction<std::vector<Total>> reduce_by_key(const Array<Key>& keys, std::int64_t count,
                                            const Array<T>& values, Total identity,
                                            Combine combine) {
  return headrace::reduce_by_key(keys, count, values, identity, detail::ConvertTo<Total>{},
                                 combine);
}

}  // namespace HEADRACE_COMPILER
}  // namespace headrace
