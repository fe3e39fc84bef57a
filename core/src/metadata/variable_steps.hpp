#pragma once

// What each kind of step makes of a variable. Nothing is read until the result is.

#include <headrace/variable.hpp>

namespace headrace::detail {

Variable sliced(Variable variable, int dimension, std::int64_t start, std::int64_t count,
                std::int64_t step);

Variable taken(const Variable& variable, int dimension, std::vector<std::int64_t> indices);

/// The result lacks the dimension.
Variable picked(const Variable& variable, int dimension, std::int64_t index);

/// Returns nothing for a variable whose elements cannot be joined, such as one of strings.
/// @param wraps says that its values are longitudes.
std::optional<Variable> binned(const Variable& variable, int dimension, std::int64_t factor,
                               bool wraps);

/// Puts the dimensions in the order of their axes, with the variable's own last.
Variable in_order_of_axes(Variable variable);

/// Returns a variable that reads from these values.
Variable holding(Variable variable, HostArray values);

}  // namespace headrace::detail
