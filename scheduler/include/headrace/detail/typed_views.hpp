#pragma once

// Reads the types and ranks of a step's arrays from the parameters of its chunk kernel.

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <headrace/chunk.hpp>
#include <headrace/toolkit/outputs.hpp>

namespace headrace::detail {

template <class V>
concept AnyView = requires {
  V::static_rank;
  requires Element<typename V::element_type>;
};

template <class V>
concept InputView = AnyView<V> && std::is_const_v<typename V::element_type>;

template <class V>
concept OutputView = AnyView<V> && !InputView<V>;

/// What a kernel says of one of its arrays.
struct ViewType {
  template <class V>
  static ViewType of() {
    return {named_dtype<std::remove_const_t<typename V::element_type>>(), V::static_rank};
  }

  DType dtype;
  int rank;
};

/// @param role is "input" or "output".
/// @throws UsageError, naming the step and the array, unless the arrays are of these types.
void require_views(const std::string& step, const char* role, const std::vector<AnyArray>& arrays,
                   const std::vector<ViewType>& views);

/// Returns a step's inputs and then its tables.
std::vector<AnyArray> with_tables(std::vector<AnyArray> inputs,
                                  const std::vector<AnyArray>& tables);

template <class... T>
std::vector<AnyArray> untyped(const std::tuple<Array<T>...>& arrays) {
  return std::apply([](const auto&... each) { return std::vector<AnyArray>{each...}; }, arrays);
}

template <class V, class Byte>
V view_as(const BasicBlock<Byte>& block) {
  return block.template view<std::remove_const_t<typename V::element_type>, V::static_rank>();
}

/// The parameters that follow a kernel's `Chunk&`: views of its inputs, and then the rest.
template <class... Parameters>
struct KernelParameters {
  static constexpr std::size_t inputs = (std::size_t{InputView<Parameters>} + ... + 0);
  static constexpr std::size_t others = sizeof...(Parameters) - inputs;

  template <std::size_t Number>
  using Input = std::tuple_element_t<Number, std::tuple<Parameters...>>;

  template <std::size_t Number>
  using Other = Input<inputs + Number>;

  /// Says whether all the rest are views of outputs, of which there is one at least.
  static constexpr bool end_with_outputs() {
    [[maybe_unused]] std::size_t place = 0;
    return others > 0 &&
           ((place++ < inputs ? InputView<Parameters> : OutputView<Parameters>) && ...);
  }

  /// Says whether the rest is one parameter of this type.
  template <class Last>
  static constexpr bool end_with() {
    [[maybe_unused]] std::size_t place = 0;
    return others == 1 &&
           ((place++ < inputs ? InputView<Parameters> : std::is_same_v<Parameters, Last>) && ...);
  }

  static std::vector<ViewType> input_types() {
    return types_from<0>(std::make_index_sequence<inputs>{});
  }

  static std::vector<ViewType> output_types() {
    return types_from<inputs>(std::make_index_sequence<others>{});
  }

  /// Calls `kernel(chunk, views of the inputs..., rest...)`.
  template <class Kernel, class... Rest>
  static void call(const Kernel& kernel, Chunk& chunk, std::span<const ConstBlock> in,
                   Rest... rest) {
    call_with(std::make_index_sequence<inputs>{}, kernel, chunk, in, rest...);
  }

 private:
  template <std::size_t First, std::size_t... Number>
  static std::vector<ViewType> types_from(std::index_sequence<Number...>) {
    return {ViewType::of<Input<First + Number>>()...};
  }

  template <std::size_t... Number, class Kernel, class... Rest>
  static void call_with(std::index_sequence<Number...>, const Kernel& kernel, Chunk& chunk,
                        [[maybe_unused]] std::span<const ConstBlock> in, Rest... rest) {
    kernel(chunk, view_as<Input<Number>>(in[Number])..., rest...);
  }
};

template <class Result, class... Parameters>
KernelParameters<std::remove_cvref_t<Parameters>...> parameters_in(
    const std::function<Result(Chunk&, Parameters...)>& kernel);

/// A kernel with one signature, which begins with `Chunk&`.
template <class Kernel>
concept ChunkKernel = requires(Kernel kernel) { parameters_in(std::function(kernel)); };

/// It has no parameters unless the kernel is a `ChunkKernel`.
template <class Kernel>
constexpr auto find_parameters() {
  if constexpr (ChunkKernel<Kernel>) {
    return decltype(parameters_in(std::function(std::declval<Kernel>()))){};
  } else {
    return KernelParameters<>{};
  }
}

template <class Kernel>
using ParametersOf = decltype(find_parameters<Kernel>());

}  // namespace headrace::detail
