#pragma once

// Turns the typed bodies of an iteration into the substeps that the scheduler runs.

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <headrace/detail/stencil_kernel.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/substeps.hpp>

namespace headrace::detail {

/// One update of some of an iteration's fields. Its kernel fills `Chunk::box` of its outputs, which
/// may be larger. It is given all fields, the side arrays, and its own tables.
struct Substep {
  std::vector<int> fields;
  Margins margins;
  MultiBlockKernel kernel;
  RunsOn runs_on;
  int rank;
  ScratchSize scratch{};
  std::vector<AnyArray> tables{};
};

/// What an iteration's bodies are turned into, one after another.
struct Body {
  /// @throws UsageError, naming the iteration.
  [[nodiscard]] Margins margins_for(const std::optional<Reach>& reach, int rank) const {
    return checked_margins(name, reach.value_or(Reach{halo, halo}), rank);
  }

  std::string name;
  Halo halo;
  std::vector<Substep> substeps{};
  Fingerprint fingerprint{};
};

/// Returns a view of a box in a block, which may be larger or broadcast. A table's is all of it.
template <class V, class Byte>
V view_within(const BasicBlock<Byte>& block, const Box& box) {
  using T = V::element_type;
  if constexpr (std::is_same_v<V, PitchedView<T, V::static_rank>>) {
    auto* first = const_cast<std::byte*>(broadcast_address(block, box.origin));
    return {reinterpret_cast<T*>(first), box, broadcast_strides(block.box)};
  } else {
    return view_as<V>(block);
  }
}

/// Says whether the numbers name each of so many fields at most once.
template <std::size_t Count, int... Field>
constexpr bool are_fields() {
  int uses[Count]{};
  return ((Field >= 0 && Field < static_cast<int>(Count) && uses[Field]++ == 0) && ...);
}

/// Says whether a function's result suits the fields that it replaces.
template <class Result, class... Out>
constexpr bool replaces(const Result* /*result*/, const Pointers<Out...>* /*fields*/) {
  return sizeof...(Out) == 1 &&
         ((Number<Out> ? Number<Result> : std::is_constructible_v<Out, Result>) && ...);
}

template <class... Result, class... Out>
constexpr bool replaces(const std::tuple<Result...>* /*result*/,
                        const Pointers<Out...>* /*fields*/) {
  if constexpr (sizeof...(Result) == sizeof...(Out)) {
    return (replaces(static_cast<Result*>(nullptr), static_cast<Pointers<Out>*>(nullptr)) && ...);
  } else {
    return false;
  }
}

inline namespace HEADRACE_COMPILER {

/// `In` are the types of the fields, of which there are `Fields`, and then of the side arrays.
template <int Rank, std::size_t Fields, class... In>
struct BodyBuilder {
  template <std::size_t Number>
  using Input = std::tuple_element_t<Number, std::tuple<In...>>;

  template <class... Updates>
  void add(const Substeps<Updates...>& substeps) {
    std::apply([this](const auto&... each) { (this->add(each), ...); }, substeps.updates);
  }

  template <class Function>
  void add(const Function& function) {
    add_to_fields(Update<Function>{function, {}}, std::integer_sequence<int>{});
  }

  template <class Function, int... Field>
  void add(const Update<Function, Field...>& update) {
    add_to_fields(update, std::integer_sequence<int, Field...>{});
  }

  template <class Kernel, int... Field>
  void add(const ChunkUpdate<Kernel, Field...>& update) {
    add_to_fields(update, std::integer_sequence<int, Field...>{});
  }

  template <class AnyUpdate, int... Field>
  void add_to_fields(const AnyUpdate& update, std::integer_sequence<int, Field...> fields) {
    if constexpr (sizeof...(Field) == 0) {
      add_to_fields(update, std::make_integer_sequence<int, Fields>{});
    } else if constexpr (!are_fields<Fields, Field...>()) {
      static_assert(dependent_false<AnyUpdate>,
                    "update: name each field at most once, counting from 0");
    } else if constexpr (requires { update.kernel; }) {
      add_chunk_kernel(update.kernel, update.options, fields);
    } else {
      add_stencil(update.function, update.reach, fields);
    }
  }

  template <class Kernel, int... Field>
  void add_stencil(const Kernel& kernel, const std::optional<Reach>& reach,
                   std::integer_sequence<int, Field...>) {
    using Bound = Tables<Kernel>::Bound;
    using Outs = Pointers<Input<Field>...>;
    constexpr int rank = WindowCall<Rank, Bound, In...>::rank;
    if constexpr (rank == 0) {
      static_assert(dependent_false<Kernel>, HEADRACE_TAKES_WINDOWS);
    } else if constexpr (!replaces(static_cast<WindowResult<rank, Bound, In...>::Type*>(nullptr),
                                   static_cast<Outs*>(nullptr))) {
      static_assert(dependent_false<Kernel>,
                    "iterate: the function returns a value for the field that it replaces, or a "
                    "std::tuple with one for each of several");
    } else {
      const auto& function = Tables<Kernel>::function_of(kernel);
      require_function_objects<std::remove_cvref_t<decltype(function)>>();
      body.fingerprint.add(function);
      const Margins margins = body.margins_for(reach, rank);
      body.substeps.push_back({{Field...},
                               margins,
                               StencilKernel<Kernel, rank, Outs, Fields, In...>{kernel, margins},
                               compiled_for,
                               rank,
                               {},
                               Tables<Kernel>::of(kernel)});
    }
  }

  template <class Parameters, int... Field, std::size_t... I, std::size_t... Output>
  static constexpr bool takes_pitched_views(std::index_sequence<I...>,
                                            std::index_sequence<Output...>) {
    if constexpr (Parameters::end_with_outputs() && Parameters::inputs >= sizeof...(In) &&
                  Parameters::others == sizeof...(Field)) {
      constexpr int rank = Parameters::template Input<0>::static_rank;
      return (std::is_same_v<typename Parameters::template Input<I>, PitchedView<const In, rank>> &&
              ...) &&
             (std::is_same_v<typename Parameters::template Other<Output>,
                             PitchedView<Input<Field>, rank>> &&
              ...);
    } else {
      return false;
    }
  }

  template <class Parameters, class Kernel, std::size_t... I, std::size_t... Output>
  static MultiBlockKernel with_views(const Kernel& kernel, const Margins& margins,
                                     std::index_sequence<I...>, std::index_sequence<Output...>) {
    return [kernel, margins](Chunk& chunk, std::span<const ConstBlock> in,
                             std::span<const Block> out) {
      const Box needed = with_margins(chunk.box(), margins);
      kernel(chunk,
             view_within<typename Parameters::template Input<I>>(
                 in[I], I < sizeof...(In) ? needed : in[I].box)...,
             view_within<typename Parameters::template Other<Output>>(out[Output], chunk.box())...);
    };
  }

  template <class Kernel, int... Field>
  void add_chunk_kernel(const Kernel& kernel, const UpdateOptions& options,
                        std::integer_sequence<int, Field...>) {
    using Parameters = ParametersOf<Kernel>;
    constexpr std::make_index_sequence<sizeof...(Field)> outputs;
    if constexpr (takes_pitched_views<Parameters, Field...>(std::index_sequence_for<In...>{},
                                                            outputs)) {
      constexpr int rank = Parameters::template Input<0>::static_rank;
      std::vector<ViewType> types = Parameters::input_types();
      types.erase(types.begin(), types.begin() + sizeof...(In));
      require_views(body.name, "table", options.tables, types);
      body.fingerprint.add(kernel);
      const Margins margins = body.margins_for(options.reach, rank);
      body.substeps.push_back(
          {{Field...},
           margins,
           with_views<Parameters>(kernel, margins, std::make_index_sequence<Parameters::inputs>{},
                                  outputs),
           options.runs_on,
           rank,
           options.scratch,
           options.tables});
    } else {
      static_assert(
          dependent_false<Kernel>,
          "update_chunks: the kernel takes Chunk&, a PitchedView<const T, Rank> of each field "
          "and side array, a View of each table, and a PitchedView<T, Rank> of each field that "
          "it replaces");
    }
  }

  Body body;
};

}  // namespace HEADRACE_COMPILER
}  // namespace headrace::detail
