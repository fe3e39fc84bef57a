#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include <headrace/detail/substep_kernels.hpp>
#include <headrace/job.hpp>

namespace headrace {

/// What is wanted of an iteration's state while it runs, such as a snapshot or its energy.
template <class State>
struct Every {
  /// It is wanted whenever the number of steps that have been taken is a multiple of this.
  std::int64_t steps;
  /// Adds that to a job of its own, which then runs and commits. The state means nothing outside
  /// that job, which cannot persist an array. It is called on a thread of the runtime's, once the
  /// job before has ended. A run that is resumed calls it for the steps after its checkpoint, of
  /// which an earlier run may have seen some.
  std::function<void(Job& job, const State& state, std::int64_t step)> observe;
};

/// How long an iteration goes on. It needs `steps`, `until` or both.
template <class State>
struct IterateOptions {
  /// Stands for the iteration in plans and errors.
  std::string name{"iterate"};
  /// How many steps to take, or with `until`, the most.
  std::optional<std::int64_t> steps{};
  /// The neighbours that an update needs, of the fields and of the side arrays alike.
  Halo halo{1};
  Boundary boundary{};
  /// Builds the test that ends the iteration, from the state before and after a step. It is called
  /// once, and its arrays mean nothing outside the reduction that it returns.
  std::function<Reduction<bool>(const State& before, const State& after)> until{};
  /// The test runs after each step whose number is a multiple of this.
  std::int64_t check_every{10};
  std::vector<Every<State>> every{};
  /// The axes that a chunk kernel always sees whole. One axis at least is not among them.
  std::vector<int> whole_axes{};
  /// Has what chunk kernels make with `Chunk::state` outlive a pass, and count towards the budget.
  std::optional<KeptState> state{};
  /// Differs if the kernel or the test would give other values. See `signature_of`.
  std::string signature{};
  /// The functions that take a kernel set this themselves.
  std::optional<toolkit::Fingerprint> fingerprint{};
};

namespace detail {

using Fields = std::vector<AnyArray>;

Fields iterate_blocks(const Fields& fields, const std::vector<AnyArray>& sides,
                      IterateOptions<Fields> options, Body body);

/// `Out` is the `Outputs` whose arrays make a `State`.
template <class Out, class State>
IterateOptions<Fields> without_types(const IterateOptions<State>& typed) {
  IterateOptions<Fields> options{.name = typed.name,
                                 .steps = typed.steps,
                                 .boundary = typed.boundary,
                                 .check_every = typed.check_every,
                                 .whole_axes = typed.whole_axes,
                                 .state = typed.state,
                                 .signature = typed.signature,
                                 .fingerprint = typed.fingerprint};
  for (const auto& [steps, observe] : typed.every) {
    Every<Fields>& every = options.every.emplace_back(Every<Fields>{steps, nullptr});
    if (!observe) continue;
    every.observe = [observe = observe](Job& job, const Fields& fields, std::int64_t step) {
      observe(job, Out::typed(fields), step);
    };
  }
  if (!typed.until) return options;
  options.until = [&typed](const Fields& before, const Fields& after) {
    return typed.until(Out::typed(before), Out::typed(after));
  };
  return options;
}

}  // namespace detail

inline namespace HEADRACE_COMPILER {

/// Updates several fields of one shape, step after step, and gives their last values. The body is
/// `substeps(...)`, one `update` or `update_chunks`, or a function as `stencil` takes it, which
/// replaces all fields. The side arrays broadcast to the fields' shape, and stay as they are.
///
/// The state stays on the devices if it fits there, and otherwise takes many steps on each chunk at
/// once (temporal blocking). The bits are the same. A result that an integer field cannot hold,
/// after rounding, fails the run with a ValueError.
/// @throws UsageError if an array has another rank or shape, or the options are out of range.
template <int Rank = any_rank, class... T, class Body, class... Side>
std::tuple<Array<T>...> iterate(
    const std::tuple<Array<T>...>& fields,
    const std::type_identity_t<IterateOptions<std::tuple<Array<T>...>>>& options, const Body& body,
    const Array<Side>&... sides) {
  using Out = toolkit::Outputs<std::tuple<T...>>;
  detail::BodyBuilder<Rank, sizeof...(T), T..., Side...> builder{{options.name, options.halo}};
  builder.add(body);
  return Out::typed(detail::iterate_blocks(detail::untyped(fields), detail::Fields{sides...},
                                           detail::without_types<Out>(options), builder.body));
}

/// The same for one field.
template <int Rank = any_rank, class T, class Body, class... Side>
Array<T> iterate(const Array<T>& state,
                 const std::type_identity_t<IterateOptions<Array<T>>>& options, const Body& body,
                 const Array<Side>&... sides) {
  using Out = toolkit::Outputs<T>;
  detail::BodyBuilder<Rank, 1, T, Side...> builder{{options.name, options.halo}};
  builder.add(body);
  return Out::typed(detail::iterate_blocks(detail::Fields{state}, detail::Fields{sides...},
                                           detail::without_types<Out>(options), builder.body));
}

}  // namespace HEADRACE_COMPILER
}  // namespace headrace
