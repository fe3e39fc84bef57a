// The highest key of each stretch is found in vectors, and only the best stretch is searched for
// it.

#include "extreme_on_cpu.hpp"

#include <algorithm>

#include <headrace/toolkit/processors.hpp>

namespace headrace::kernels {
namespace {

template <class Key>
std::int64_t first_with_highest_key(const Keys<Key> keys, const Key* bits, std::int64_t begin,
                                    std::int64_t end) {
  constexpr std::int64_t stretch = 256 / sizeof(Key);
  const Key negative_zero = keys.has_nan() ? Keys<Key>::sign : 0;
  const auto key_at = [&](std::int64_t i) {
    return keys.key_of(bits[i] == negative_zero ? Key{0} : bits[i]);
  };
  Key best = 0;
  std::int64_t offset = begin;
  for (std::int64_t first = begin; first < end; first += stretch) {
    Key highest = 0;
    for (std::int64_t i = first; i < std::min(first + stretch, end); ++i)
      highest = std::max(highest, key_at(i));
    offset = highest > best ? first : offset;
    best = std::max(best, highest);
  }
  while (key_at(offset) != best) ++offset;
  return offset;
}

}  // namespace

HEADRACE_FOR_EACH_PROCESSOR std::int64_t offset_of_extreme(const ConstBlock& values, Order order,
                                                           std::int64_t begin, std::int64_t end) {
  return dispatch_width(values.dtype, [&]<class Key>(Key) {
    return first_with_highest_key(Keys<Key>(values.dtype, Nan::first, order), bits_in<Key>(values),
                                  begin, end);
  });
}

}  // namespace headrace::kernels
