#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <headrace/align.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/toolkit/call.hpp>
#include <headrace/toolkit/outputs.hpp>
#include <headrace/toolkit/tabulate.hpp>
#include <headrace/with_table.hpp>

namespace headrace::toolkit {

/// An input as the output sees it: with a stride of zero along each axis that is broadcast.
struct Operand {
  const void* data;
  Index strides;
  std::int64_t step;  ///< The last of the strides.

  static Operand of(const ConstBlock& block, int output_rank);

  [[nodiscard]] HEADRACE_HD std::int64_t offset_of(const Index& start) const {
    std::int64_t offset = 0;
    HEADRACE_UNROLL
    for (int axis = 0; axis < max_rank; ++axis) offset += start[axis] * strides[axis];
    return offset;
  }

  template <class T>
  [[nodiscard]] HEADRACE_HD const T* row(const Index& start) const {
    return static_cast<const T*>(data) + offset_of(start);
  }
};

/// `origin + start`, moved by `x` along the last axis.
HEADRACE_HD inline Index position_of(Index origin, const Index& start, std::int64_t x) {
  HEADRACE_UNROLL
  for (int axis = 0; axis < max_rank; ++axis) {
    origin[axis] += start[axis] + (axis == origin.rank() - 1 ? x : 0);
  }
  return origin;
}

template <bool Indexed, class Function, class Out, class Numbers, class... In>
struct Pointwise;

/// A point kernel and its arrays, as a table for `tabulate`.
template <bool Indexed, class Function, class Out, std::size_t... I, class... In>
struct Pointwise<Indexed, Function, Out, std::index_sequence<I...>, In...> {
  static constexpr std::size_t slots = sizeof...(In) == 0 ? 1 : sizeof...(In);

  struct Row {
    Outputs<Out>::Pointers out;
    const Pointwise& table;
    Index start;
    const void* in[slots];

    HEADRACE_HD Out operator()(std::int64_t x) const {
      if constexpr (Indexed) {
        return call_kernel(table.function, position_of(table.origin, start, x),
                           static_cast<const In*>(in[I])[x * table.inputs[I].step]...);
      } else {
        return call_kernel(table.function,
                           static_cast<const In*>(in[I])[x * table.inputs[I].step]...);
      }
    }
  };

  [[nodiscard]] HEADRACE_HD Row row(const Index& start) const {
    return {
        outputs + output.offset_of(start), *this, start, {inputs[I].template row<In>(start)...}};
  }

  static Pointwise of(const Function& function, [[maybe_unused]] std::span<const ConstBlock> in,
                      std::span<const Block> out) {
    const Box& box = out[0].box;
    return {function,
            box.origin,
            Outputs<Out>::Pointers::to(out, box.origin),
            Operand::of(out[0], box.rank()),
            {Operand::of(in[I], box.rank())...}};
  }

  Function function;
  Index origin;
  Outputs<Out>::Pointers outputs;
  Operand output;
  Operand inputs[slots];
};

/// Makes the blocks one long row, if none is broadcast. Rows then cost nothing however short.
void flatten(std::span<ConstBlock> inputs, std::span<Block> outputs);

template <bool Indexed, class Function, class... In>
using PointResult = std::conditional_t<Indexed, std::invoke_result<const Function&, Index, In...>,
                                       std::invoke_result<const Function&, In...>>;

template <class T>
concept TypedArray = std::derived_from<T, Array<typename T::value_type>>;

inline namespace HEADRACE_COMPILER {

template <bool Indexed, class Out, class Kernel, class... In>
auto map_points_to(ChunkOptions options, const Kernel& kernel, const Array<In>&... inputs) {
  using Table = Pointwise<Indexed, typename Tables<Kernel>::Bound, Out,
                          std::index_sequence_for<In...>, In...>;
  options.runs_on = compiled_for;
  take_kernel(options, kernel);
  const std::vector<AnyArray> aligned = align({inputs...});
  std::vector<AnyArray> results = map_blocks_to_many(
      aligned, Outputs<Out>::dtypes(), options,
      [kernel](Chunk& chunk, std::span<const ConstBlock> blocks, std::span<const Block> outputs) {
        std::vector in(blocks.begin(), blocks.begin() + sizeof...(In));
        std::vector out(outputs.begin(), outputs.end());
        if constexpr (!Indexed) flatten(in, out);
        tabulate(chunk.executor(), out[0].box.shape,
                 Table::of(Tables<Kernel>::bind(kernel, blocks), in, out));
      });
  for (AnyArray& result : results) result = with_broadcast_metadata(result, aligned);
  return Outputs<Out>::typed(results);
}

/// Is `map`, or `map_indexed`, with a step's options.
template <bool Indexed, class Kernel, class... In>
auto map_points(const ChunkOptions& options, const Kernel& kernel, const Array<In>&... inputs) {
  using Result = PointResult<Indexed, typename Tables<Kernel>::Bound, In...>;
  if constexpr (!requires { typename Result::type; }) {
    static_assert(dependent_false<Kernel>,
                  "map: the function takes one element of each array, in their order, and its "
                  "operator() is const; for map_indexed and from_function an Index comes first");
    return Refused{};
  } else if constexpr (!Outputs<typename Result::type>::are_elements) {
    static_assert(dependent_false<Kernel>, HEADRACE_RETURNS_ELEMENTS);
    return Refused{};
  } else {
    return map_points_to<Indexed, typename Result::type>(options, kernel, inputs...);
  }
}

template <bool Indexed, class... Arguments, std::size_t... Input>
auto map_last_over_others(const std::tuple<const Arguments&...>& arguments,
                          std::index_sequence<Input...>) {
  if constexpr (sizeof...(Input) > 0 &&
                (TypedArray<std::tuple_element_t<Input, std::tuple<Arguments...>>> && ...)) {
    return map_points<Indexed>({.name = Indexed ? "map_indexed" : "map"},
                               std::get<sizeof...(Input)>(arguments),
                               std::get<Input>(arguments)...);
  } else {
    static_assert(
        dependent_false<Arguments...>,
        "map: it takes arrays and then a function; give an AnyArray its type with cast<T>(array)");
    return Refused{};
  }
}

}  // namespace HEADRACE_COMPILER
}  // namespace headrace::toolkit
