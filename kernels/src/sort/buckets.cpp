#include "buckets.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <numeric>
#include <vector>

#include "keys.hpp"

namespace headrace::kernels {
namespace {

/// For each run of a group, the place before which its elements come before some rank.
using Cut = std::vector<std::int64_t>;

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

/// Finds the key at a rank one bit at a time, as each run's part that may hold it shrinks.
template <class Key>
Cut cut_at(const Source& stored, const Cut& starts, std::int64_t end, std::int64_t rank,
           std::span<std::byte> scratch) {
  std::vector<RunSearch<Key>> runs;
  runs.reserve(starts.size());
  for (std::size_t i = 0; i < starts.size(); ++i)
    runs.emplace_back(stored, starts[i], i + 1 < starts.size() ? starts[i + 1] : end);

  Cut cut(runs.size());
  const auto elements_before = [&] {
    return std::transform_reduce(cut.begin(), cut.end(), starts.begin(), std::int64_t{0},
                                 std::plus{}, std::minus{});
  };
  Key found = 0;
  for (int bit = 8 * sizeof(Key) - 1; bit >= 0; --bit) {
    const auto candidate = static_cast<Key>(found | Key{1} << bit);
    std::ranges::transform(runs, cut.begin(),
                           [&](RunSearch<Key>& run) { return run.place_of(candidate, scratch); });
    const bool reached = elements_before() <= rank;
    if (reached) found = candidate;
    for (std::size_t i = 0; i < runs.size(); ++i) (reached ? runs[i].low : runs[i].high) = cut[i];
  }

  // What is left of the runs is equal to that key, and is dealt out in their order.
  std::ranges::transform(runs, cut.begin(), &RunSearch<Key>::low);
  std::int64_t lacking = rank - elements_before();
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::int64_t taken = std::min(lacking, runs[i].high - runs[i].low);
    cut[i] += taken;
    lacking -= taken;
  }
  return cut;
}

class Buckets final : public Source {
 public:
  Buckets(std::shared_ptr<const Source> stored, Runs runs, std::int64_t bucket)
      : Source("buckets of " + stored->name(), stored->shape(), stored->dtype()),
        stored_(std::move(stored)),
        runs_(runs),
        bucket_(bucket),
        ends_(ceil_div(shape()[0], bucket)) {}

  /// However it is stored, it is read in long runs.
  [[nodiscard]] Layout layout() const override {
    return {.storage_chunk = {bucket_}, .in_memory = true};
  }

  void read(const Block& piece, std::span<std::byte> scratch) const override {
    for (std::int64_t bucket = piece.box.origin[0] / bucket_; bucket * bucket_ < piece.box.end(0);
         ++bucket) {
      const bool opens_group = bucket * bucket_ == group_of(bucket).first;
      const Cut from = opens_group ? starts_of(bucket) : end_of(bucket - 1, scratch);
      const Cut& to = end_of(bucket, scratch);
      Box part{{bucket * bucket_}, {0}};
      for (std::size_t run = 0; run < from.size(); ++run) {
        part = {{part.end(0)}, {to[run] - from[run]}};
        const Box wanted = intersection(part, piece.box);
        if (wanted.empty()) continue;
        stored_->read({piece.address_of(wanted.origin),
                       dtype(),
                       {{from[run] + wanted.origin[0] - part.origin[0]}, wanted.shape}},
                      scratch);
      }
    }
  }

 private:
  struct End {
    std::mutex searching;
    std::atomic<bool> found;
    Cut cut;
  };

  [[nodiscard]] std::pair<std::int64_t, std::int64_t> group_of(std::int64_t bucket) const {
    const std::int64_t length = runs_.length * runs_.fan_in;
    const std::int64_t begin = bucket * bucket_ / length * length;
    return {begin, std::min(begin + length, shape()[0])};
  }

  [[nodiscard]] Cut starts_of(std::int64_t bucket) const {
    Cut starts;
    for (auto [place, end] = group_of(bucket); place < end; place += runs_.length)
      starts.push_back(place);
    return starts;
  }

  const Cut& end_of(std::int64_t bucket, std::span<std::byte> scratch) const {
    End& wanted = ends_[bucket];
    // All threads come to a bucket together. Rather than wait for one, they find later ends.
    for (std::int64_t next = bucket; next < std::ssize(ends_) && !wanted.found; ++next) {
      if (const std::unique_lock lock(ends_[next].searching, std::try_to_lock); lock) find_end(next, scratch);
    }
    if (!wanted.found) {
      const std::scoped_lock lock(wanted.searching);
      find_end(bucket, scratch);
    }
    return wanted.cut;
  }

  void find_end(std::int64_t bucket, std::span<std::byte> scratch) const {
    End& known = ends_[bucket];
    if (known.found) return;
    const auto [begin, end] = group_of(bucket);
    const auto search = dispatch_width(dtype(), []<class Key>(Key) { return cut_at<Key>; });
    known.cut = search(*stored_, starts_of(bucket), end,
                       std::min((bucket + 1) * bucket_, end) - begin, scratch);
    known.found = true;
  }

  std::shared_ptr<const Source> stored_;
  Runs runs_;
  std::int64_t bucket_;
  mutable std::deque<End> ends_;
};

}  // namespace

std::shared_ptr<const Source> in_buckets(std::shared_ptr<const Source> stored, Runs runs,
                                         std::int64_t bucket) {
  return std::make_shared<Buckets>(std::move(stored), runs, bucket);
}

}  // namespace headrace::kernels
