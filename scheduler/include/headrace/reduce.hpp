#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include <headrace/reduction.hpp>
#include <headrace/toolkit/call.hpp>
#include <headrace/transform_reduce.hpp>

namespace headrace {
namespace detail {

template <class Total>
struct ConvertTo {
  template <class T>
  HEADRACE_CALLS_KERNEL Total operator()(T value) const {
    return static_cast<Total>(value);
  }
};

/// A total has the type of its identity, so `reduce(floats, 0, std::plus{})` would drop fractions.
template <class Total, class Value>
constexpr void require_total_for() {
  constexpr bool is_float = std::is_floating_point_v<Value> || std::is_same_v<Value, Float16> ||
                            std::is_same_v<Value, BFloat16>;
  static_assert(!is_float || !std::is_same_v<Total, int>,
                "an identity of type int would cut floats to integers; write 0.0 instead of 0");
}

template <class Total, class Lift, class Numbers, class... T>
struct LiftedAt;

template <class Total, class Lift, std::size_t... I, class... T>
struct LiftedAt<Total, Lift, std::index_sequence<I...>, T...> {
  static LiftedAt of(const Lift& lift, std::span<const ConstBlock> blocks) {
    return {{blocks[I].data...}, lift};
  }

  HEADRACE_HD Total operator()(std::int64_t i) const {
    return call_kernel(lift, static_cast<const T*>(data[I])[i]...);
  }

  const void* data[sizeof...(T)];
  Lift lift;
};

/// Says whether the functions of a reduction suit its arrays, and fails a static_assert if not.
template <class Total, class Lift, class Combine, class... T>
constexpr bool can_reduce() {
  if constexpr (!std::is_invocable_r_v<Total, const Lift&, const T&...>) {
    static_assert(
        dependent_false<Lift>,
        "reduce: lift takes one element of each array and returns the identity's type, and "
        "its operator() is const");
    return false;
  } else if constexpr (!std::is_invocable_r_v<Total, const Combine&, const Total&, const Total&>) {
    static_assert(
        dependent_false<Combine>,
        "reduce: combine takes two totals of the identity's type and returns one, and its "
        "operator() is const");
    return false;
  } else {
    require_function_objects<Lift, Combine>();
    if constexpr (std::is_same_v<Lift, ConvertTo<Total>>) {
      require_total_for<Total, T...>();
    } else {
      require_total_for<Total, std::invoke_result_t<const Lift&, const T&...>>();
    }
    return true;
  }
}

}  // namespace detail

inline namespace HEADRACE_COMPILER {

/// Combines `lift(a[i], b[i], ...)` over arrays that are broadcast together, in the type of
/// `identity`. `combine` is associative and commutative. To run on GPUs both are `HEADRACE_HD`, in
/// a `.cu` file.
/// @throws UsageError if the arrays do not broadcast.
template <class... T, class Total, class Lift, class Combine>
Reduction<Total> reduce(const std::tuple<Array<T>...>& inputs, Total identity, Lift lift,
                        Combine combine) {
  if constexpr (detail::can_reduce<Total, Lift, Combine, T...>()) {
    const auto scratch = [](const Shape& shape) {
      return reduce_scratch_bytes<Total>(shape.product());
    };
    const auto kernel = [identity, lift, combine](Chunk& chunk, std::span<const ConstBlock> in,
                                                  Total* result) {
      using ValueAt = detail::LiftedAt<Total, Lift, std::index_sequence_for<T...>, T...>;
      transform_reduce(chunk, chunk.box().size(), identity, ValueAt::of(lift, in), combine, result);
    };
    return reduce_blocks(detail::broadcast_together("reduce", detail::untyped(inputs)), 1, identity,
                         {.name = "reduce", .runs_on = compiled_for, .scratch = scratch}, kernel,
                         combine)
        .then([](const std::vector<Total>& totals) -> Total { return totals[0]; });
  } else {
    return Reduction<Total>(nullptr);
  }
}

/// The same for one array.
template <class T, class Total, class Lift, class Combine>
Reduction<Total> reduce(const Array<T>& input, Total identity, Lift lift, Combine combine) {
  return headrace::reduce(std::tuple(input), identity, lift, combine);
}

/// Combines the elements themselves: `reduce(array, 0.0, std::plus{})` sums in float64.
template <class T, class Total, class Combine>
Reduction<Total> reduce(const Array<T>& input, Total identity, Combine combine) {
  return headrace::reduce(input, identity, detail::ConvertTo<Total>{}, combine);
}

}  // namespace HEADRACE_COMPILER
}  // namespace headrace
