#pragma once

#include <span>
#include <utility>
#include <vector>

#include <headrace/array.hpp>
#include <headrace/chunk.hpp>
#include <headrace/error.hpp>
#include <headrace/toolkit/call.hpp>
#include <headrace/toolkit/fingerprint.hpp>

namespace headrace {

/// A point kernel and a table that it reads. `with_table` makes one.
template <class Function, class T, int Rank>
struct WithTable {
  Function function;
  AnyArray table;
};

/// Gives a point kernel a small read-only array whole, as a last argument `View<const T, Rank>`.
/// The result takes the kernel's place in `map`, `stencil`, `iterate` or another `with_table`,
/// whose table then comes first.
///
///     map(counts, with_table(gains, [] HEADRACE_HD(int x, View<const float, 1> g) {
///       return g(x);
///     }))
/// @throws UsageError if the table has another rank.
template <int Rank = 1, class T, class Function>
WithTable<Function, T, Rank> with_table(const Array<T>& table, Function function) {
  try {
    detail::require_view(table.dtype(), table.rank(), table.dtype(), Rank);
  } catch (Error& error) {
    error.locate("with_table");
    throw;
  }
  return {std::move(function), table};
}

namespace toolkit {

/// A point kernel with its table in a device's memory.
template <class Function, class T, int Rank>
struct BoundTable {
  template <class... Arguments>
  HEADRACE_HD auto operator()(const Arguments&... arguments) const
      -> std::invoke_result_t<const Function&, const Arguments&..., const View<const T, Rank>&> {
    return call_kernel(function, arguments..., table);
  }

  Function function;
  View<const T, Rank> table;
};

/// Takes a point kernel apart into its tables and its function, and joins those on a device.
template <class Function>
struct Tables {
  using Bound = Function;

  static std::vector<AnyArray> of(const Function& /*kernel*/) { return {}; }
  // NOLINTBEGIN(bugprone-return-const-ref-from-parameter): a step owns its kernel.
  static const Function& function_of(const Function& kernel) { return kernel; }
  static const Bound& bind(const Function& kernel, std::span<const ConstBlock> /*blocks*/) {
    return kernel;
  }
  // NOLINTEND(bugprone-return-const-ref-from-parameter)
};

template <class Function, class T, int Rank>
struct Tables<WithTable<Function, T, Rank>> {
  using Kernel = WithTable<Function, T, Rank>;
  using Inner = Tables<Function>;
  using Bound = BoundTable<typename Inner::Bound, T, Rank>;

  static std::vector<AnyArray> of(const Kernel& kernel) {
    std::vector<AnyArray> tables = Inner::of(kernel.function);
    tables.push_back(kernel.table);
    return tables;
  }

  static const auto& function_of(const Kernel& kernel) {
    return Inner::function_of(kernel.function);
  }

  /// @param blocks end with the tables.
  static Bound bind(const Kernel& kernel, std::span<const ConstBlock> blocks) {
    return {Inner::bind(kernel.function, blocks.first(blocks.size() - 1)),
            blocks.back().view<T, Rank>()};
  }
};

/// Gives a step's options the tables and the fingerprint of a point kernel.
template <class Options, class Kernel>
void take_kernel(Options& options, const Kernel& kernel) {
  const auto& function = Tables<Kernel>::function_of(kernel);
  require_function_objects<std::remove_cvref_t<decltype(function)>>();
  take_fingerprint(options, function);
  options.tables = Tables<Kernel>::of(kernel);
}

}  // namespace toolkit
}  // namespace headrace
