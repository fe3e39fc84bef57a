// Expressions are parsed, compiled and run, on values at the edges of their types.

#include <array>
#include <limits>

#include <headrace/calc.hpp>

#include "target.hpp"

namespace headrace::test {
namespace {

template <class T>
AnyArray extremes() {
  using Limits = std::numeric_limits<T>;
  static const std::array<T, 6> values{Limits::lowest(),   Limits::max(), Limits::quiet_NaN(),
                                       Limits::infinity(), T(1),          static_cast<T>(-1)};
  return AnyArray(memory_source(std::as_bytes(std::span(values)), {6}, dtype_of<T>));
}

}  // namespace

void fuzz(std::string_view input) {
  const AnyArray result = calc(input, {{"x", extremes<float>()},
                                       {"d", extremes<double>()},
                                       {"b", extremes<bool>()},
                                       {"c", extremes<std::int8_t>()},
                                       {"i", extremes<std::int64_t>()},
                                       {"u", extremes<std::uint64_t>()}});
  require(result.shape() == Shape{6});
  std::vector<std::byte> values(size_of(result.shape(), result.dtype()));
  small_runtime().write(result, memory_sink(values, result.dtype()));
}

}  // namespace headrace::test
