#include <algorithm>

#include <headrace/boundary.hpp>
#include <headrace/error.hpp>

namespace headrace {

Boundary Boundary::for_each_axis(const std::vector<Mode>& modes, long double value) {
  if (std::ssize(modes) > max_rank)
    throw UsageError("an array has at most " + std::to_string(max_rank) + " axes");
  if (modes.empty()) return {.value = value};
  if (std::ranges::count(modes, modes[0]) == std::ssize(modes)) return {modes[0], value};
  Modes all{};
  std::ranges::copy(modes, all.begin());
  return {.value = value, .per_axis = all, .rank = static_cast<int>(modes.size())};
}

}  // namespace headrace
