#pragma once

#include <concepts>
#include <tuple>
#include <utility>

#include <headrace/toolkit/pointwise.hpp>

namespace headrace {
inline namespace HEADRACE_COMPILER {

/// `map(a, b, ..., function)` is `function(a[i], b[i], ...)` for every element, with the arrays
/// broadcast together: by name if their axes have names, and else as in NumPy. To run on GPUs the
/// function is `HEADRACE_HD`, in a `.cu` file. One that returns a `std::tuple` gives a tuple of
/// arrays.
/// @throws UsageError if the arrays do not broadcast.
template <class... Rest>
auto map(const std::derived_from<AnyArray> auto& first, const Rest&... rest) {
  return toolkit::map_last_over_others<false>(std::tie(first, rest...),
                                              std::index_sequence_for<Rest...>{});
}

/// As `map`, but the function's first argument is the element's `Index` in the whole array.
template <class... Rest>
auto map_indexed(const std::derived_from<AnyArray> auto& first, const Rest&... rest) {
  return toolkit::map_last_over_others<true>(std::tie(first, rest...),
                                             std::index_sequence_for<Rest...>{});
}

/// An array whose element at each `Index` is `function(index)`.
template <class Function>
auto from_function(const Shape& shape, const Function& function) {
  return toolkit::map_points<true>({.name = "from_function", .shape = shape}, function);
}

}  // namespace HEADRACE_COMPILER
}  // namespace headrace
