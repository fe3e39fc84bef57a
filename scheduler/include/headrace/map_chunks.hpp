#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <headrace/array.hpp>
#include <headrace/chunk.hpp>
#include <headrace/detail/typed_views.hpp>
#include <headrace/step_options.hpp>

namespace headrace {

/// Fills `output` from `inputs`, all in the device's memory. Several devices call it at once.
using BlockKernel =
    std::function<void(Chunk& chunk, std::span<const ConstBlock> inputs, const Block& output)>;

/// The same for a step with several outputs, which all have one box.
using MultiBlockKernel = std::function<void(Chunk& chunk, std::span<const ConstBlock> inputs,
                                            std::span<const Block> outputs)>;

/// The step that all others are made of. It gives an array of each of the types, all of one shape,
/// and a pass that needs several of them calls the kernel once for each chunk.
/// @throws UsageError if the options do not suit the inputs.
std::vector<AnyArray> map_blocks_to_many(const std::vector<AnyArray>& inputs,
                                         const std::vector<DType>& dtypes,
                                         const ChunkOptions& options, MultiBlockKernel kernel);

/// A chunk kernel with one output, whose types and ranks are run-time values.
/// @throws UsageError if the options do not suit the inputs.
AnyArray map_blocks(const std::vector<AnyArray>& inputs, DType dtype, const ChunkOptions& options,
                    BlockKernel kernel);

/// The shape that arrays have when they are broadcast together, as in NumPy.
/// @throws UsageError if they do not broadcast.
Shape broadcast_shape(const std::vector<AnyArray>& arrays);

/// Repeats an array along the axes that it lacks or in which it has one element, as NumPy does.
/// @throws UsageError if it does not broadcast to the shape.
AnyArray broadcast_to(const AnyArray& array, const Shape& shape);

namespace detail {

template <class Parameters, class Kernel, std::size_t... Output>
auto map_views(const std::vector<AnyArray>& inputs, const ChunkOptions& options, Kernel kernel,
               std::index_sequence<Output...>) {
  using Results = std::tuple<typename Parameters::template Other<Output>::element_type...>;
  using Out = Outputs<
      std::conditional_t<sizeof...(Output) == 1, std::tuple_element_t<0, Results>, Results>>;
  require_views(options.name, "input", with_tables(inputs, options.tables),
                Parameters::input_types());
  const std::vector<AnyArray> outputs = map_blocks_to_many(
      inputs, Out::dtypes(), options,
      [kernel = std::function(std::move(kernel))](Chunk& chunk, std::span<const ConstBlock> in,
                                                  std::span<const Block> out) {
        Parameters::call(kernel, chunk, in,
                         view_as<typename Parameters::template Other<Output>>(out[Output])...);
      });
  require_views(options.name, "output", outputs, Parameters::output_types());
  return Out::typed(outputs);
}

}  // namespace detail

/// Applies `kernel(Chunk&, View<const In, N>..., View<Out, M>...)` to each chunk. It gives an
/// `Array<Out>`, or for several outputs a `std::tuple` of arrays, which have one shape. The kernel
/// runs on the host and launches what it likes on the chunk's stream.
/// @throws UsageError if the arrays' types or ranks are not those of the kernel's parameters.
template <class Kernel>
auto map_chunks(const std::vector<AnyArray>& inputs, ChunkOptions options, Kernel kernel) {
  using Parameters = detail::ParametersOf<Kernel>;
  if constexpr (Parameters::end_with_outputs()) {
    toolkit::take_fingerprint(options, kernel);
    return detail::map_views<Parameters>(inputs, options, std::move(kernel),
                                         std::make_index_sequence<Parameters::others>{});
  } else {
    static_assert(
        toolkit::dependent_false<Kernel>,
        "map_chunks: the kernel takes Chunk&, a View<const T, Rank> of each input, and then a "
        "View<T, Rank> of each output, with no auto among them");
    return toolkit::Refused{};
  }
}

/// The same for one input.
template <class T, class Kernel>
auto map_chunks(const Array<T>& input, ChunkOptions options, Kernel kernel) {
  return map_chunks(std::vector<AnyArray>{input}, std::move(options), std::move(kernel));
}

}  // namespace headrace
