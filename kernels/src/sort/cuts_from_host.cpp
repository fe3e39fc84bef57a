#include <atomic>
#include <deque>
#include <mutex>
#include <numeric>

#include "cuts.hpp"
#include "keys.hpp"

namespace headrace::kernels {
namespace {

/// Searches one run for the first place whose key is not below a bound. It reads a page at a time.
template <class Key>
class RunSearch {
 public:
  RunSearch(const Source& stored, std::int64_t begin, std::int64_t end)
      : low(begin), high(end), stored_(&stored), keys_(stored.dtype()) {}

  void begin_search() {
    first = low;
    last = high;
  }

  void halve(Key bound, std::span<std::byte> scratch) {
    if (first == last) return;
    const std::int64_t middle = std::midpoint(first, last - 1);
    if (key_at(middle, scratch) < bound) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }

  /// Keeps what may lie above the bound, or what may lie below it.
  void keep(bool above) {
    if (above) {
      low = first;
    } else {
      high = last;
    }
  }

  std::int64_t place_of(Key bound, std::span<std::byte> scratch) {
    for (begin_search(); first < last;) halve(bound, scratch);
    return first;
  }

  // The places of all bounds that are still to come lie from `low` to `high`, and that of the
  // current one from `first` to `last`.
  std::int64_t low;
  std::int64_t high;
  std::int64_t first = 0;
  std::int64_t last = 0;

 private:
  Key key_at(std::int64_t place, std::span<std::byte> scratch) {
    constexpr std::int64_t page = 1024 / sizeof(Key);
    if (place < page_begin_ || place >= page_begin_ + std::ssize(page_)) {
      page_begin_ = std::max(low, std::min(place - page / 2, high - page));
      page_.resize(std::min(page, high - page_begin_));
      stored_->read({reinterpret_cast<std::byte*>(page_.data()),
                     stored_->dtype(),
                     {{page_begin_}, {std::ssize(page_)}}},
                    scratch);
    }
    return keys_.key_of(page_[place - page_begin_]);
  }

  const Source* stored_;
  Keys<Key> keys_;
  std::int64_t page_begin_ = 0;
  std::vector<Key> page_;
};

/// Finds the key at the bucket's end one bit at a time, as each run's part that may hold it
/// shrinks. The runs are searched only until the bit is certain, which a few steps mostly make it.
template <class Key>
Cut cut_after(const Source& stored, const Merge& merge, std::int64_t bucket,
              std::span<std::byte> scratch) {
  const Cut starts = merge.starts_of(bucket);
  std::vector<RunSearch<Key>> runs;
  runs.reserve(starts.size());
  for (const std::int64_t start : starts)
    runs.emplace_back(stored, start, std::min(start + merge.run_length, merge.size));

  const auto is_within_rank = [&](std::int64_t RunSearch<Key>::* place) {
    return std::transform_reduce(runs.begin(), runs.end(), starts.begin(), std::int64_t{0},
                                 std::plus{}, [&](const RunSearch<Key>& run, std::int64_t start) {
                                   return run.*place - start;
                                 }) <= merge.rank_after(bucket);
  };
  Key found = 0;
  for (int bit = 8 * sizeof(Key) - 1; bit >= 0; --bit) {
    const auto candidate = static_cast<Key>(found | Key{1} << bit);
    std::ranges::for_each(runs, &RunSearch<Key>::begin_search);
    while (is_within_rank(&RunSearch<Key>::first) && !is_within_rank(&RunSearch<Key>::last)) {
      for (RunSearch<Key>& run : runs) run.halve(candidate, scratch);
    }
    const bool reached = is_within_rank(&RunSearch<Key>::last);
    if (reached) found = candidate;
    for (RunSearch<Key>& run : runs) run.keep(reached);
  }

  Cut begins;
  Cut ends;
  const bool is_highest = found == Keys<Key>::highest;
  for (RunSearch<Key>& run : runs) {
    begins.push_back(run.place_of(found, scratch));
    ends.push_back(is_highest ? run.high : run.place_of(found + 1, scratch));
  }
  return merge.dealt(bucket, std::move(begins), ends);
}

class KnownCuts {
 public:
  KnownCuts(std::shared_ptr<const Source> stored, const Merge& merge)
      : stored_(std::move(stored)), merge_(merge), entries_(merge.buckets()) {}

  const Cut& after(std::int64_t bucket, std::span<std::byte> scratch) {
    Entry& wanted = entries_[bucket];
    // All threads come to a bucket together. Rather than wait for one, they find later cuts.
    for (std::int64_t next = bucket; next < merge_.buckets() && !wanted.found; ++next) {
      if (const std::unique_lock lock(entries_[next].searching, std::try_to_lock); lock)
        find(next, scratch);
    }
    if (!wanted.found) {
      const std::scoped_lock lock(wanted.searching);
      find(bucket, scratch);
    }
    return wanted.cut;
  }

 private:
  struct Entry {
    std::mutex searching;
    std::atomic<bool> found;
    Cut cut;
  };

  void find(std::int64_t bucket, std::span<std::byte> scratch) {
    Entry& entry = entries_[bucket];
    if (entry.found) return;
    const auto search =
        dispatch_width(stored_->dtype(), []<class Key>(Key) { return cut_after<Key>; });
    entry.cut = search(*stored_, merge_, bucket, scratch);
    entry.found = true;
  }

  std::shared_ptr<const Source> stored_;
  Merge merge_;
  std::deque<Entry> entries_;
};

}  // namespace

CutAfter cuts_from_host(const std::shared_ptr<const Source>& runs, const Merge& merge) {
  return std::bind_front(&KnownCuts::after, std::make_shared<KnownCuts>(runs, merge));
}

}  // namespace headrace::kernels
