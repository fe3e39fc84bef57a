#pragma once

#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>

#include <gtest/gtest.h>

namespace headrace::test {

/// Unlike the standard's distributions, it gives the same numbers with every library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  int between(int low, std::int64_t high) {
    return low + static_cast<int>(random_() % (high - low + 1));
  }

  bool one_in(int times) { return between(1, times) == 1; }

 private:
  std::mt19937_64 random_;
};

/// The sanitizers of threads and of kernels are so slow that they get one in HEADRACE_THINNING of
/// a test's seeded cases.
inline std::uint64_t thinned(std::uint64_t cases) {
  const char* setting = std::getenv("HEADRACE_THINNING");
  const std::uint64_t thinning = setting ? std::stoull(setting) : 1;
  return (cases + thinning - 1) / thinning;
}

/// Each repeat under --gtest_shuffle gets new cases.
inline std::uint64_t first_seed(std::uint64_t cases) {
  return GTEST_FLAG_GET(shuffle) ? cases * testing::UnitTest::GetInstance()->random_seed() : 0;
}

}  // namespace headrace::test
