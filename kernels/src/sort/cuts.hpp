#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <headrace/passes.hpp>

namespace headrace::kernels {

inline constexpr std::int64_t max_fan_in = 128;

/// For each run of a group, the place before which its elements come before some rank.
using Cut = std::vector<std::int64_t>;

/// Sorted runs that lie one after another, of which each `fan_in` are to become one, a bucket at a
/// time. The last run, the last group and the last bucket may be short.
struct Merge {
  std::int64_t size;
  std::int64_t run_length;
  std::int64_t fan_in;
  std::int64_t bucket_length;  ///< It divides the runs' length.

  [[nodiscard]] std::int64_t buckets() const { return ceil_div(size, bucket_length); }

  [[nodiscard]] Box group_of(std::int64_t bucket) const {
    const std::int64_t length = run_length * fan_in;
    const std::int64_t begin = bucket * bucket_length / length * length;
    return {{begin}, {std::min(length, size - begin)}};
  }

  /// Where the runs of a bucket's group begin.
  [[nodiscard]] Cut starts_of(std::int64_t bucket) const {
    const Box group = group_of(bucket);
    Cut starts;
    for (std::int64_t place = group.origin[0]; place < group.end(0); place += run_length)
      starts.push_back(place);
    return starts;
  }

  /// How many of its group's elements lie in a bucket or before it.
  [[nodiscard]] std::int64_t rank_after(std::int64_t bucket) const {
    const Box group = group_of(bucket);
    return std::min((bucket + 1) * bucket_length, group.end(0)) - group.origin[0];
  }

  /// The cut after a bucket, given where the key at its rank begins and ends in each run. Those
  /// equal elements are dealt out in the runs' order.
  [[nodiscard]] Cut dealt(std::int64_t bucket, Cut begins, const Cut& ends) const {
    const Cut starts = starts_of(bucket);
    std::int64_t lacking = rank_after(bucket);
    for (std::size_t run = 0; run < starts.size(); ++run) lacking -= begins[run] - starts[run];
    for (std::size_t run = 0; run < starts.size(); ++run) {
      const std::int64_t taken = std::min(lacking, ends[run] - begins[run]);
      begins[run] += taken;
      lacking -= taken;
    }
    return begins;
  }
};

/// Gives the cut after a bucket, to any number of threads at once.
using CutAfter = std::function<Cut(std::int64_t bucket, std::span<std::byte> scratch)>;

/// The I/O threads search the runs when they need a cut, and read little of them.
CutAfter cuts_from_host(const std::shared_ptr<const Source>& runs, const Merge& merge);

/// The devices search the runs that they hold for all cuts at once. There is one group.
CutAfter cuts_from_devices(Passes& passes, const AnyArray& runs, const Merge& merge);

}  // namespace headrace::kernels
