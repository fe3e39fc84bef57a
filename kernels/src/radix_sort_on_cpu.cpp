// Keys are dealt into buckets by their highest digit that varies, until a bucket fits a core's
// cache. There it is sorted from the lowest digit up.

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "radix_sort.hpp"

namespace headrace::kernels {
namespace {

constexpr int digit_bits = 8;
constexpr int digits = 1 << digit_bits;
constexpr std::int64_t cached_keys = 1 << 15;
/// Fewer keys than this are not worth a table of counts.
constexpr std::int64_t few_keys = 40;

using Places = std::array<std::uint32_t, digits>;

/// A range of the keys, which lie in one buffer and have the other to move to.
template <class Key>
struct Range {
  [[nodiscard]] Range part(std::int64_t first, std::int64_t end) const {
    const auto shifted = [first](KeyedNumbers<Key> buffer) {
      return KeyedNumbers<Key>{buffer.keys + first,
                               buffer.numbers ? buffer.numbers + first : nullptr};
    };
    return {shifted(from), shifted(to), end - first, is_home};
  }

  /// Says that the keys have moved.
  void flip() {
    std::swap(from, to);
    is_home = !is_home;
  }

  [[nodiscard]] Key bits_unlike(Key other) const {
    Key differences = 0;
    for (std::int64_t i = 0; i < count; ++i) differences |= from.keys[i] ^ other;
    return differences;
  }

  /// Calls `body(i, keys)` with an array of the keys from `i` on. Some CPUs hold a load back until
  /// the addresses of earlier stores are known, so a loop over single keys would take them one by
  /// one.
  template <class Body>
  void in_batches(const Body& body) const {
    const Key* keys = from.keys;
    const std::int64_t end = count;
    std::int64_t i = 0;
    for (; i + 8 <= end; i += 8) {
      const Key* at = keys + i;
      body(i, std::array{at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]});
    }
    for (; i < end; ++i) body(i, std::array{keys[i]});
  }

  [[nodiscard]] Places counts(int shift) const {
    Places found{};
    in_batches([&](std::int64_t /*first*/, const auto keys) {
      for (const Key key : keys) ++found[key >> shift & (digits - 1)];
    });
    return found;
  }

  void deal(Places places, int shift, KeyedNumbers<Key> into) const {
    const std::uint32_t* numbers = from.numbers;
    constexpr std::uint32_t keys_in_a_line = 64 / sizeof(Key);
    const bool is_past_cache = count > cached_keys;
    in_batches([&]<std::size_t Count>(std::int64_t first, const std::array<Key, Count> keys) {
      std::array<std::uint32_t, Count> taken;
      for (std::size_t i = 0; i < Count; ++i) taken[i] = places[keys[i] >> shift & (digits - 1)]++;
      for (std::size_t i = 0; i < Count; ++i) into.keys[taken[i]] = keys[i];
      // The CPU's own prefetcher does not follow so many streams.
      for (std::size_t i = 0; i < Count && is_past_cache; ++i)
        __builtin_prefetch(into.keys + taken[i] + keys_in_a_line, 1);
      for (std::size_t i = 0; i < Count && numbers; ++i)
        into.numbers[taken[i]] = numbers[first + i];
    });
  }

  void move_home() const {
    if (is_home) return;
    std::copy_n(from.keys, count, to.keys);
    if (from.numbers) std::copy_n(from.numbers, count, to.numbers);
  }

  KeyedNumbers<Key> from;
  KeyedNumbers<Key> to;
  std::int64_t count;
  bool is_home;  ///< Whether the keys lie in the buffer in which the result belongs.
};

template <class Key>
void sort_by_insertion(const Range<Key>& range) {
  const auto [keys, numbers] = range.from;
  for (std::int64_t next = 1; next < range.count; ++next) {
    for (std::int64_t i = next; i > 0 && keys[i - 1] > keys[i]; --i) {
      std::swap(keys[i - 1], keys[i]);
      if (numbers) std::swap(numbers[i - 1], numbers[i]);
    }
  }
}

template <class Key>
void sort_from_lowest_digit(Range<Key>& range, Key varying) {
  for (int shift = 0; std::cmp_less(shift, std::bit_width(varying)); shift += digit_bits) {
    if ((varying >> shift & (digits - 1)) == 0) continue;
    Places places = range.counts(shift);
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    range.deal(places, shift, range.to);
    range.flip();
  }
}

/// @param team is null if the calling thread is one of a team already.
template <class Body>
void for_each_part(const Chunk* team, std::int64_t count, const Body& body) {
  const auto loop = [&](std::int64_t part, std::int64_t end) {
    for (; part < end; ++part) body(part);
  };
  team&& count > 1 ? team->parallel_for(count, 1, loop) : loop(0, count);
}

template <class Key>
void sort_range(const Chunk* team, Range<Key> range) {
  if (range.count <= few_keys) {
    sort_by_insertion(range);
    return range.move_home();
  }
  const std::int64_t shares = team ? std::clamp<std::int64_t>(range.count >> 16, 1, 64) : 1;
  const auto share = [&](std::int64_t number) {
    return range.part(number * range.count / shares, (number + 1) * range.count / shares);
  };
  std::vector<Key> unlike(shares);
  for_each_part(team, shares,
                [&](auto i) { unlike[i] = share(i).bits_unlike(range.from.keys[0]); });
  const Key varying = std::reduce(unlike.begin(), unlike.end(), Key{0}, std::bit_or{});
  const auto bits = static_cast<int>(std::bit_width(varying));
  // Few keys of many bits are told apart by their highest digits long before the lowest.
  if (bits == 0 || (range.count <= cached_keys && bits <= 4 * digit_bits)) {
    sort_from_lowest_digit(range, varying);
    return range.move_home();
  }

  const int shift = std::max(bits - digit_bits, 0);
  std::vector<Places> places(shares);
  for_each_part(team, shares, [&](auto i) { places[i] = share(i).counts(shift); });
  std::array<std::uint32_t, digits + 1> starts{};
  for (int digit = 0; digit < digits; ++digit) {
    std::uint32_t& next = starts[digit + 1] = starts[digit];
    for (Places& own : places) next += std::exchange(own[digit], next);
  }
  for_each_part(team, shares, [&](auto i) { share(i).deal(places[i], shift, range.to); });
  range.flip();

  const auto bucket = [&](std::int64_t digit) {
    return range.part(starts[digit], starts[digit + 1]);
  };
  const auto needs_team = [&](std::int64_t digit) {
    return team && bucket(digit).count > std::max(range.count / 16, 32 * cached_keys);
  };
  for_each_part(team, digits, [&](auto digit) {
    if (!needs_team(digit)) sort_range(nullptr, bucket(digit));
  });
  for (int digit = 0; digit < digits; ++digit) {
    if (needs_team(digit)) sort_range(team, bucket(digit));
  }
}

}  // namespace

template <class Key>
KeyedNumbers<Key> sort_on_cpu(const Chunk& chunk, KeyedNumbers<Key> input, KeyedNumbers<Key> spare,
                              std::int64_t count) {
  sort_range<Key>(&chunk, {input, spare, count, true});
  return input;
}

using Narrow = KeyedNumbers<std::uint32_t>;
using Wide = KeyedNumbers<std::uint64_t>;
template Narrow sort_on_cpu(const Chunk&, Narrow, Narrow, std::int64_t);
template Wide sort_on_cpu(const Chunk&, Wide, Wide, std::int64_t);

}  // namespace headrace::kernels
