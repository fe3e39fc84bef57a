#pragma once

// The bodies that `iterate` takes, besides a stencil's plain function.

#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include <headrace/step_options.hpp>
#include <headrace/window.hpp>

namespace headrace {

/// A stencil's function that replaces some of an iteration's fields. `update` makes one.
template <class Function, int... Field>
struct Update {
  Function function;
  std::optional<Reach> reach;
};

/// Has `function` replace the fields with these numbers, or all if none is given. It takes a window
/// of every field, and returns a value or a `std::tuple` for those that it replaces.
/// @param reach takes the place of the iteration's halo.
template <int... Field, class Function>
Update<Function, Field...> update(Function function, std::optional<Reach> reach = {}) {
  return {std::move(function), std::move(reach)};
}

/// How a chunk kernel runs in an iteration. The fields that `ChunkOptions` has too mean the same
/// here.
struct UpdateOptions {
  RunsOn runs_on{RunsOn::gpu};
  /// Takes the place of the iteration's halo.
  std::optional<Reach> reach{};
  /// It must not be larger for a smaller shape.
  ScratchSize scratch{};
  std::vector<AnyArray> tables{};
};

/// A chunk kernel that replaces some of an iteration's fields. `update_chunks` makes one.
template <class Kernel, int... Field>
struct ChunkUpdate {
  Kernel kernel;
  UpdateOptions options;
};

/// Is `update` for a chunk kernel. That takes `Chunk&`, a `PitchedView<const T, Rank>` of every
/// field and side array with its halo, a `View` of each table, and a `PitchedView<T, Rank>` of each
/// field that it replaces. It fills those, whose box is `Chunk::box`, and `Chunk::step` says for
/// which step.
template <int... Field, class Kernel>
ChunkUpdate<Kernel, Field...> update_chunks(UpdateOptions options, Kernel kernel) {
  return {std::move(kernel), std::move(options)};
}

/// Updates that together make one step. `substeps` makes these.
template <class... Updates>
struct Substeps {
  std::tuple<Updates...> updates;
};

/// Has each step apply these updates in turn, so that each sees what the ones before have written.
///
///     substeps(update<0, 1, 2>(Electric{}), update<3, 4, 5>(Magnetic{}))
template <class First, class... Rest>
Substeps<First, Rest...> substeps(First first, Rest... rest) {
  return {{std::move(first), std::move(rest)...}};
}

}  // namespace headrace
