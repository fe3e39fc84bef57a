#pragma once

#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <headrace/detail/stencil_kernel.hpp>
#include <headrace/map_chunks.hpp>

namespace headrace {
inline namespace HEADRACE_COMPILER {

/// `function(Window<Field, Rank>..., Window<Side, Rank>...)` around every element of several
/// fields, which have one shape. The side arrays broadcast to that, as `map` has it, and along an
/// axis that one lacks, its neighbours equal its centre, unless the fields have the length 1 there.
/// The function may take a `Point<Rank>` first. One that returns a `std::tuple` gives a tuple of
/// arrays.
///
/// `Rank` is read from the function's parameters; a generic lambda needs it spelled out, as
/// `stencil<3>(...)`. A read past the halo fails the job with a KernelError.
/// @throws UsageError if an array has another rank or shape, or the halo is negative.
template <int Rank = any_rank, class... Field, class Function, class... Side>
auto stencil(const std::tuple<Array<Field>...>& fields, const Halo& halo, Boundary boundary,
             Function function, const Array<Side>&... sides) {
  using Bound = toolkit::Tables<Function>::Bound;
  constexpr int rank = detail::WindowCall<Rank, Bound, Field..., Side...>::rank;
  if constexpr (rank == 0) {
    static_assert(toolkit::dependent_false<Function>, HEADRACE_TAKES_WINDOWS);
    return toolkit::Refused{};
  } else if constexpr (!detail::WindowOutputs<rank, Bound, Field..., Side...>::are_elements) {
    static_assert(toolkit::dependent_false<Function>, HEADRACE_RETURNS_ELEMENTS);
    return toolkit::Refused{};
  } else {
    using Out = detail::WindowOutputs<rank, Bound, Field..., Side...>;
    ChunkOptions options{
        .name = "stencil", .runs_on = compiled_for, .halo = halo, .boundary = boundary};
    toolkit::take_kernel(options, function);
    const std::vector<AnyArray> inputs = detail::fields_and_sides(
        options.name, detail::untyped(fields), std::vector<AnyArray>{sides...}, rank);
    const detail::StencilKernel<Function, rank, typename Out::Pointers, sizeof...(Field), Field...,
                                Side...>
        kernel{function, detail::checked_margins(options.name, {halo, halo}, rank)};
    return Out::typed(map_blocks_to_many(inputs, Out::dtypes(), options, kernel));
  }
}

/// The same for one field.
template <int Rank = any_rank, class T, class Function, class... Side>
auto stencil(const Array<T>& input, const Halo& halo, Boundary boundary, Function function,
             const Array<Side>&... sides) {
  return headrace::stencil<Rank>(std::tuple(input), halo, boundary, std::move(function), sides...);
}

}  // namespace HEADRACE_COMPILER
}  // namespace headrace
