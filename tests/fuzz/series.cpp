// The names of a series: patterns, the natural order, and the search for a gap.

#include <algorithm>

#include <headrace/toolkit/text.hpp>

#include "series/numbering.hpp"
#include "series/pattern.hpp"
#include "target.hpp"

namespace headrace::test {

/// The input is a pattern, and then a name on each line.
void fuzz(std::string_view input) {
  const std::vector<std::string_view> lines = toolkit::split(input, '\n');
  std::vector<std::string> names(lines.begin() + 1, lines.end());
  if (std::ranges::count(lines[0], '/') < 3)
    series::matches_of(std::string(lines[0]), [&](const std::string& /*folder*/) { return names; });

  std::vector<std::string> sorted;
  for (const std::size_t place : series::natural_order(names)) sorted.push_back(names.at(place));
  require(std::ranges::is_permutation(sorted, names));
  require(std::ranges::is_sorted(series::natural_order(sorted)));
  if (const auto missing = series::first_missing(sorted))
    require(std::ranges::count(names, *missing) == 0);
}

}  // namespace headrace::test
