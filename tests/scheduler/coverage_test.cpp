#include "execution/context/coverage.hpp"

#include "support/each_device.hpp"

namespace headrace::test {
namespace {

using detail::Clock;
using Parts = std::vector<std::pair<int, int>>;

TEST(Coverage, CountsEachMomentOnce) {
  detail::Coverage coverage;
  const auto fresh_parts = [&](int begin, int end) {
    const auto at = [](int ticks) { return Clock::time_point(Clock::duration(ticks)); };
    Parts parts;
    coverage.add({at(begin), at(end)}, [&](detail::Interval part) {
      parts.emplace_back((part.begin - at(0)).count(), (part.end - at(0)).count());
    });
    return parts;
  };
  EXPECT_EQ(fresh_parts(10, 20), (Parts{{10, 20}}));
  EXPECT_EQ(fresh_parts(30, 40), (Parts{{30, 40}}));
  EXPECT_EQ(fresh_parts(12, 18), Parts{});
  EXPECT_EQ(fresh_parts(35, 45), (Parts{{40, 45}}));
  EXPECT_EQ(fresh_parts(5, 50), (Parts{{5, 10}, {20, 30}, {45, 50}}));
  EXPECT_EQ(fresh_parts(0, 50), (Parts{{0, 5}}));
}

}  // namespace
}  // namespace headrace::test
