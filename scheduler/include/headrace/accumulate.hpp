#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <headrace/map_chunks.hpp>

namespace headrace {

/// How an accumulating kernel runs. The fields that `ChunkOptions` has too mean the same here.
struct AccumulateOptions {
  std::string name{"accumulate"};
  RunsOn runs_on{RunsOn::gpu};
  /// The letters of the axes that the kernel always sees whole.
  std::string whole_axes{};
  /// It is given the shape of the kernel's box of totals.
  ScratchSize scratch{};
  std::string signature{};
  std::optional<toolkit::Fingerprint> fingerprint{};
  std::vector<AnyArray> tables{};
  std::optional<KeptState> state{};
};

/// Is `accumulate` for types and ranks that are run-time values.
AnyArray accumulate_blocks(const std::vector<AnyArray>& inputs, std::string_view axes, DType dtype,
                           const AccumulateOptions& options, BlockKernel kernel);

/// Gives an array of totals over an axis that only the inputs have, as a matrix product does.
/// `axes` has a letter for each axis, as in `numpy.einsum`: `"ik,kj->ij"`, or for forces between
/// all pairs `"i,j->i"`. The one letter that is neither in the result nor among the whole axes is
/// accumulated.
///
/// `kernel(Chunk&, View<const In, N>..., View<Total, M> totals)` adds what its boxes of the inputs
/// contribute. A box of totals starts as zeros, and stays on one device while the inputs pass in
/// the order of that axis, so one plan always gives the same bits. `Chunk::begins_run` and
/// `ends_run` mark the first call and the last. The devices share the result, so one that is small
/// beside the inputs is better made with `reduce_chunks`.
/// @throws UsageError if the letters do not suit the arrays, or those the kernel's parameters.
template <class Kernel>
auto accumulate(const std::vector<AnyArray>& inputs, std::string_view axes,
                AccumulateOptions options, Kernel kernel) {
  using Parameters = detail::ParametersOf<Kernel>;
  if constexpr (Parameters::end_with_outputs() && Parameters::others == 1) {
    using Totals = Parameters::template Other<0>;
    using Total = Totals::element_type;
    toolkit::take_fingerprint(options, kernel);
    detail::require_views(options.name, "input", detail::with_tables(inputs, options.tables),
                          Parameters::input_types());
    const AnyArray totals =
        accumulate_blocks(inputs, axes, named_dtype<Total>(), options,
                          [kernel = std::move(kernel)](Chunk& chunk, std::span<const ConstBlock> in,
                                                       const Block& out) {
                            Parameters::call(kernel, chunk, in, detail::view_as<Totals>(out));
                          });
    detail::require_views(options.name, "output", std::vector<AnyArray>{totals},
                          Parameters::output_types());
    return Array<Total>(totals);
  } else {
    static_assert(
        toolkit::dependent_false<Kernel>,
        "accumulate: the kernel takes Chunk&, a View<const T, Rank> of each input, and then one "
        "View<Total, Rank> of the totals, with no auto among them");
    return toolkit::Refused{};
  }
}

}  // namespace headrace
