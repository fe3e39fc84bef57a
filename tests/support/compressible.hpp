#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "dice.hpp"

namespace headrace::test {

/// Stretches of noise, of a few symbols, of symbols that grow ever rarer, of long runs, and of
/// repeats at the shortest and the longest distances that the formats have.
inline std::vector<std::byte> compressible(Dice& dice, std::size_t bytes) {
  std::vector<std::byte> data;
  const int longest = std::array{20, 700, 70'000}.at(dice.between(0, 2));
  while (data.size() < bytes) {
    const int kind = dice.between(0, 5);
    const int value = dice.between(0, 255);
    const auto distance = static_cast<std::size_t>(
        std::array{1, 2, 3, 8, 17, dice.between(1, 5000), 32'506, 32'768, 65'535, 150'000}.at(
            dice.between(0, 9)));
    for (int left = dice.between(1, longest); left > 0; --left) {
      int next = value;
      if (kind == 0) next = dice.between(0, 255);
      if (kind == 1) next += dice.between(0, 2);
      while (kind == 2 && !dice.one_in(3)) ++next;
      data.push_back(kind >= 4 && distance <= data.size() ? data[data.size() - distance]
                                                          : static_cast<std::byte>(next));
    }
  }
  data.resize(bytes);
  return data;
}

}  // namespace headrace::test
