#pragma once

#include <bit>
#include <cmath>
#include <string>

#include <headrace/error_reporter.hpp>
#include <headrace/for_each.hpp>

#include "elements.hpp"
#include "radix_sort.hpp"
#include "ranges.hpp"

namespace headrace::kernels {

struct WrongKey {
  std::int64_t offset;
  double key;
};

/// An element that is left out gets the key after the last.
struct ReadKey {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const auto key = keys.at<double>(first + i);
    const bool is_group = key >= 0 && key < groups && key == static_cast<std::uint32_t>(key);
    if (key >= 0 && !is_group) wrong.report(first + i, {first + i, key});
    to.keys[i] = is_group ? static_cast<std::uint32_t>(key) : groups;
    to.numbers[i] = static_cast<std::uint32_t>(i);
  }

  Elements keys;
  std::int64_t first;
  std::uint32_t groups;
  KeyedNumbers<std::uint32_t> to;
  ErrorReporter<WrongKey> wrong;
};

/// Sorts the positions of ranges of a block by their keys, in the chunk's scratch.
class KeySorter {
 public:
  static std::int64_t scratch(std::int64_t capacity) {
    if (capacity >= std::int64_t{1} << 31)
      throw UsageError("reduce: so many keys cannot be sorted at once; reshape their axes to one");
    return RadixSort<std::uint32_t>::scratch(capacity, true);
  }

  KeySorter(Chunk& chunk, const ConstBlock& keys, std::int64_t groups, std::int64_t capacity)
      : chunk_(chunk),
        sort_(chunk, capacity, true),
        read_{Elements(keys), 0, static_cast<std::uint32_t>(groups), sort_.input(),
              ErrorReporter<WrongKey>(chunk, [box = keys.box, groups](const WrongKey& wrong) {
                throw ValueError("the key " + text_of(wrong.key) + " at " +
                                 to_string(position_in(box, wrong.offset)) +
                                 " is no whole number below " + std::to_string(groups));
              })} {}

  /// The positions count from `first`.
  KeyedNumbers<std::uint32_t> sorted(std::int64_t first, std::int64_t count) {
    read_.first = first;
    for_each(chunk_, count, read_);
    return sort_.sorted(count, static_cast<int>(std::bit_width(read_.groups)));
  }

 private:
  Chunk& chunk_;
  RadixSort<std::uint32_t> sort_;
  ReadKey read_;
};

}  // namespace headrace::kernels
