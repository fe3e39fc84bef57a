#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <headrace/convert.hpp>
#include <headrace/detail/stencil_loops.hpp>
#include <headrace/toolkit/narrowing.hpp>
#include <headrace/toolkit/outputs.hpp>
#include <headrace/window.hpp>
#include <headrace/with_table.hpp>

namespace headrace::detail {

/// How a stencil's function is called. Its rank is 0 if it takes no windows of these types.
template <int Rank, class Function, class... In>
struct WindowCall {
  template <int Tried>
  static constexpr int find_rank() {
    if constexpr (Tried > max_rank) {
      return 0;
    } else if constexpr (std::disjunction_v<
                             std::is_invocable<const Function&, Window<In, Tried>...>,
                             std::is_invocable<const Function&, Point<Tried>,
                                               Window<In, Tried>...>>) {
      return Tried;
    } else {
      return find_rank<Rank == any_rank ? Tried + 1 : max_rank + 1>();
    }
  }

  static constexpr int rank = find_rank<Rank == any_rank ? 1 : Rank>();
};

/// The same once the rank is known.
template <int Rank, class Function, class... In>
struct WindowResult {
  static constexpr bool takes_point = !std::is_invocable_v<const Function&, Window<In, Rank>...>;
  using Type = std::decay_t<typename std::conditional_t<
      takes_point, std::invoke_result<const Function&, Point<Rank>, Window<In, Rank>...>,
      std::invoke_result<const Function&, Window<In, Rank>...>>::type>;
};

template <int Rank, class Function, class... In>
using WindowOutputs = Outputs<typename WindowResult<Rank, Function, In...>::Type>;

/// @throws UsageError, naming the step, if the reach does not suit the rank or is out of range.
Margins checked_margins(const std::string& step, const Reach& reach, int rank);

Box with_margins(Box box, const Margins& margins);

WindowLimits limits_of(const Margins& margins);

/// Returns a block's strides, with 0 along each axis in which it has one element. That is how a
/// side array is broadcast.
Index broadcast_strides(const Box& block);

/// Returns the element of a block, which may be broadcast, that stands at a position.
const std::byte* broadcast_address(const ConstBlock& block, Index position);

/// Makes a reporter that turns a read past these margins into a KernelError.
ErrorReporter<bool> overreach_reporter(const Executor& executor, const Margins& margins);

/// A result that an iteration's integer state cannot hold.
struct Misfit {
  std::int64_t offset;  ///< In the output, from the part's first element.
  double value;
  DType dtype;
};

/// Makes a reporter that turns a Misfit into a ValueError.
ErrorReporter<Misfit> misfit_reporter(const Executor& executor, const Box& output, const Box& part);

struct NoMisfits {};

/// Says whether any of a function's results may be too large for its output.
template <class Result, class... Out>
inline constexpr bool narrows = (may_not_fit<Out, Result> || ...);

template <class... Result, class... Out>
inline constexpr bool narrows<std::tuple<Result...>, Out...> = (may_not_fit<Out, Result> || ...);

template <class Function, int Rank, class Outs, std::size_t Fields, class Numbers, class... In>
struct Stencil;

/// A stencil's function, and the part of its outputs that it fills. The first inputs are the
/// fields, which have one box, and the rest are side arrays. The outputs have one box too.
template <class Function, int Rank, class... Out, std::size_t Fields, std::size_t... I, class... In>
struct Stencil<Function, Rank, Pointers<Out...>, Fields, std::index_sequence<I...>, In...> {
  using Result = WindowResult<Rank, Function, In...>;

  static constexpr int rank = Rank;
  static constexpr bool may_misfit = narrows<typename Result::Type, Out...>;

  /// The fields share the first layout, and each side array has its own.
  static constexpr std::size_t layouts = 1 + sizeof...(In) - Fields;

  /// How far an element lies from the part's first. The compiler drops what a function does not
  /// use.
  struct Offsets {
    std::int64_t in[layouts];
    std::int64_t out;
    std::int64_t along[Rank];
  };

  static auto misfits_of(const Executor& executor, const Box& output, const Box& part) {
    if constexpr (may_misfit) {
      return misfit_reporter(executor, output, part);
    } else {
      return NoMisfits{};
    }
  }

  static Stencil of(const Function& function, const Margins& margins,
                    std::span<const ConstBlock> inputs, std::span<const Block> outputs,
                    const Box& part, const Executor& executor = {}, std::int64_t step = 0) {
    Stencil stencil{function,
                    part.shape,
                    part.origin,
                    step,
                    {broadcast_address(inputs[I], part.origin)...},
                    {row_major_strides(inputs[0].box.shape)},
                    limits_of(margins),
                    Pointers<Out...>::to(outputs, part.origin),
                    row_major_strides(outputs[0].box.shape),
                    misfits_of(executor, outputs[0].box, part)};
    for (std::size_t layout = 1; layout < layouts; ++layout)
      stencil.strides[layout] = broadcast_strides(inputs[Fields + layout - 1].box);
    return stencil;
  }

  HEADRACE_HD void advance(Offsets& offsets, int axis, std::int64_t distance) const {
    const bool is_last = axis == Rank - 1;
    HEADRACE_UNROLL
    for (std::size_t layout = 0; layout < layouts; ++layout)
      offsets.in[layout] += distance * (is_last && layout == 0 ? 1 : strides[layout][axis]);
    offsets.out += distance * (is_last ? 1 : out_strides[axis]);
    offsets.along[axis] += distance;
  }

  [[nodiscard]] HEADRACE_HD Offsets along_row(Offsets offsets, std::int64_t distance) const {
    advance(offsets, Rank - 1, distance);
    return offsets;
  }

  template <std::size_t Input>
  static constexpr std::size_t layout_of = Input < Fields ? 0 : 1 + Input - Fields;

  template <std::size_t Input, class T>
  HEADRACE_HD Window<T, Rank> window(const Offsets& at, bool& overreach) const {
    constexpr std::size_t layout = layout_of<Input>;
    return {static_cast<const T*>(in[Input]) + at.in[layout], strides[layout],
            layout == 0 ? 1 : strides[layout][Rank - 1], limits, overreach};
  }

  HEADRACE_HD auto value(const Offsets& at, bool& overreach) const {
    if constexpr (Result::takes_point) {
      Point<Rank> point{step, {}};
      HEADRACE_UNROLL
      for (int axis = 0; axis < Rank; ++axis) point.indices[axis] = origin[axis] + at.along[axis];
      return call_kernel(function, point, window<I, In>(at, overreach)...);
    } else {
      return call_kernel(function, window<I, In>(at, overreach)...);
    }
  }

  template <class T, class Value>
  HEADRACE_HD void put(T* output, std::int64_t offset, const Value& value) const {
    if constexpr (may_not_fit<T, Value>) {
      if (!fits<T>(value)) misfits.report(offset, {offset, convert<double>(value), dtype_of<T>});
    }
    if constexpr (Number<T>) {
      output[offset] = convert<T>(value);
    } else {
      output[offset] = static_cast<T>(value);
    }
  }

  template <std::size_t... Output>
  HEADRACE_HD void compute(const Offsets& at, bool& overreach,
                           std::index_sequence<Output...>) const {
    const auto result = value(at, overreach);
    (put(out.template get<Output>(), at.out, output_of<Output>(result)), ...);
  }

  HEADRACE_HD void compute(const Offsets& at, bool& overreach) const {
    compute(at, overreach, std::index_sequence_for<Out...>{});
  }

  /// Tries one element before a loop over many. Where the distances are constants, the compiler
  /// keeps of this only a comparison for each axis, and then drops all checks from the loop.
  [[nodiscard]] HEADRACE_HD bool overreaches(const Offsets& at) const {
    bool overreach = false;
    static_cast<void>(value(at, overreach));
    return overreach;
  }

  HEADRACE_HD void prefetch([[maybe_unused]] const Offsets& at) const {
#ifdef __CUDA_ARCH__
    const void* addresses[]{static_cast<const In*>(in[I]) + at.in[layout_of<I>]...};
    for (const void* address : addresses) asm volatile("prefetch.L2 [%0];" ::"l"(address));
#endif
  }

  Function function;
  Shape shape;
  Index origin;
  std::int64_t step;
  const void* in[sizeof...(In)];
  Index strides[layouts];
  WindowLimits limits;
  Pointers<Out...> out;
  Index out_strides;
  std::conditional_t<may_misfit, ErrorReporter<Misfit>, NoMisfits> misfits;
};

/// Returns the fields, and then the side arrays lined up with them by name and given their rank.
/// @throws UsageError, naming the step, unless the fields have this rank and one shape, to which
/// the side arrays broadcast.
std::vector<AnyArray> fields_and_sides(const std::string& step, std::vector<AnyArray> fields,
                                       const std::vector<AnyArray>& sides, int rank);

inline namespace HEADRACE_COMPILER {

/// Fills the chunk's box of the outputs, around which the inputs hold their halos.
template <class Kernel, int Rank, class Outs, std::size_t Fields, class... In>
struct StencilKernel {
  using Table = Stencil<typename Tables<Kernel>::Bound, Rank, Outs, Fields,
                        std::index_sequence_for<In...>, In...>;

  void operator()(Chunk& chunk, std::span<const ConstBlock> inputs,
                  std::span<const Block> outputs) const {
    const Executor& executor = chunk.executor();
    const ErrorReporter<bool> reporter = overreach_reporter(executor, margins);
    const Table table = Table::of(Tables<Kernel>::bind(kernel, inputs), margins, inputs, outputs,
                                  chunk.box(), executor, chunk.step());
#ifdef __CUDACC__
    if (executor.on_gpu()) {
      const Columns columns(table, column_depth(table.shape));
      return for_each_on_gpu(executor.stream, columns.threads(),
                             ColumnOfThread<Table>{columns, reporter});
    }
#endif
    stencil_on_cpu(executor, table, reporter);
  }

  Kernel kernel;
  Margins margins;
};

}  // namespace HEADRACE_COMPILER
}  // namespace headrace::detail

// C++20 takes only a literal as the message of a static_assert.
#define HEADRACE_TAKES_WINDOWS                                                                     \
  "a stencil's function takes a Window<T, Rank> of each field and then of each side array, after " \
  "a "                                                                                             \
  "Point<Rank> if it wants one, and its operator() is const"
