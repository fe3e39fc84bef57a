#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/dtype.hpp>

#include "operations.hpp"

namespace headrace::kernels {

/// A node of an expression's tree.
struct Term {
  Operation operation;
  std::size_t position;  ///< Where it stands in the text.
  std::vector<Term> arguments{};
  std::string name{};  ///< It names the array that is loaded.
  long double value = 0;
  bool whole = false;    ///< Whether a constant was written as an integer.
  bool inverts = false;  ///< Whether it is `~`, which is `^` with a mask that depends on the type.
  bool imaginary = false;  ///< Whether a constant was written as in `2j`.
  DType dtype{};           ///< It is what a conversion gives.
};

/// Parses with Python's precedence. Nothing in the text is ever run.
/// @throws ExpressionError
Term parse_expression(std::string_view text);

/// Whether a name is a constant's, or no name at all. A function is told from an array of the same
/// name by its brackets.
bool is_reserved(std::string_view name);

bool is_function(std::string_view name);

/// The sign or the name with which an arithmetic operation is written.
std::string_view spelling_of(Operation operation);

/// @throws ExpressionError
[[noreturn]] void throw_at(std::string_view text, std::size_t position, const std::string& problem);

}  // namespace headrace::kernels
