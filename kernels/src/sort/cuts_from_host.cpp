#include <atomic>
#include <deque>
#include <mutex>
#include <numeric>

#include "cuts.hpp"
#include "keys.hpp"

namespace headrace::kernels {
namespace {

/// Searches one run, of which it reads a page at a time.
template <class Key>
class RunSearch {
 public:
  RunSearch(const Source& stored, std::int64_t begin, std::int64_t end)
      : low(begin), high(end), stored_(&stored), keys_(stored.dtype()) {}

  /// The first place from `low` to `high` whose key is not below the bound.
  std::int64_t place_of(Key bound, std::span<std::byte> scratch) {
    std::int64_t first = low;
    for (std::int64_t last = high; first < last;) {
      const std::int64_t middle = std::midpoint(first, last - 1);
      if (key_at(middle, scratch) < bound) {
        first = middle + 1;
      } else {
        last = middle;
      }
    }
    return first;
  }

  std::int64_t low;
  std::int64_t high;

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
/// shrinks.
template <class Key>
Cut cut_after(const Source& stored, const Merge& merge, std::int64_t bucket,
              std::span<std::byte> scratch) {
  const Cut starts = merge.starts_of(bucket);
  std::vector<RunSearch<Key>> runs;
  runs.reserve(starts.size());
  for (const std::int64_t start : starts)
    runs.emplace_back(stored, start, std::min(start + merge.run_length, merge.size));

  Cut cut(runs.size());
  Key found = 0;
  for (int bit = 8 * sizeof(Key) - 1; bit >= 0; --bit) {
    const auto candidate = static_cast<Key>(found | Key{1} << bit);
    std::ranges::transform(runs, cut.begin(),
                           [&](RunSearch<Key>& run) { return run.place_of(candidate, scratch); });
    const bool reached =
        std::transform_reduce(cut.begin(), cut.end(), starts.begin(), std::int64_t{0}, std::plus{},
                              std::minus{}) <= merge.rank_after(bucket);
    if (reached) found = candidate;
    for (std::size_t i = 0; i < runs.size(); ++i) (reached ? runs[i].low : runs[i].high) = cut[i];
  }

  Cut ends(runs.size());
  std::ranges::transform(runs, cut.begin(), &RunSearch<Key>::low);
  std::ranges::transform(runs, ends.begin(), &RunSearch<Key>::high);
  return merge.dealt(bucket, std::move(cut), ends);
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
