#pragma once

#include <headrace/toolkit/lines.hpp>

#include "keys.hpp"

namespace headrace::kernels {

/// The element with the highest key in each window, for `walk_windows`.
template <class Key>
struct HighestKey {
  [[nodiscard]] HEADRACE_HD Key start(std::int64_t /*window*/) const { return 0; }
  [[nodiscard]] HEADRACE_HD Key add(Key most, std::int64_t element) const {
    const Key key = keys.key_of(in[element]);
    return key > most ? key : most;
  }
  HEADRACE_HD void finish(std::int64_t window, Key most) const { out[window] = keys.bits_of(most); }

  Keys<Key> keys;
  const Key* in;
  Key* out;
};

/// Gives each window its highest element in an order. A NaN that comes first is thus selected only
/// where there is nothing else.
void select_highest(Chunk& chunk, const toolkit::Lines& lines, const ConstBlock& in,
                    const Block& out, Order order, Nan nan);

}  // namespace headrace::kernels
