// The names of a series: patterns, the natural order, and the search for a gap.

#include <algorithm>

#include <headrace/toolkit/text.hpp>

#include "series/pattern.hpp"
#include "target.hpp"

namespace headrace::test {

/// The input is a pattern, and then a name on each line.
void fuzz(std::string_view input) {
  const std::vector<std::string_view> lines = toolkit::split(input, '\n');
  std::vector<std::string> names(lines.begin() + 1, lines.end());
  if (std::ranges::count(lines[0], '/') < 3)
    series::matches_of(std::string(lines[0]), [&](const std::string& /*folder*/) { return names; });

  std::ranges::sort(names, series::is_naturally_before);
  for (std::size_t i = 1; i < names.size(); ++i) {
    require(series::is_naturally_before(names[i - 1], names[i]) || names[i - 1] == names[i]);
    require(!series::is_naturally_before(names[i], names[0]));
  }
  if (const auto missing = series::first_missing(names))
    require(std::ranges::count(names, *missing) == 0);
}

}  // namespace headrace::test
