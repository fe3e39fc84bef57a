#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/array.hpp>
#include <headrace/error.hpp>

namespace headrace {

/// Its message ends with two lines: the expression, and a caret under the place.
class ExpressionError : public UsageError {
 public:
  using UsageError::UsageError;
};

struct CalcOptions {
  /// The type of the result, which is converted as by `cast`. The expression is computed wide
  /// enough for it.
  std::optional<DType> dtype{};
  /// It has the meaning of `CastOptions::saturate`.
  bool saturate{false};
  /// Widens the arithmetic as `dtype` does, for a result that is converted after further steps.
  std::optional<DType> wide_enough_for{};
};

/// A NumPy expression in named arrays, which are broadcast together whether it uses them or not:
/// by name if their axes have names, as `align` does.
///
/// Arithmetic on 64-bit integers is exact, and gives int64, or uint64 if one side is and the result
/// cannot be negative. An overflow or a division by zero in it fails the run with a ValueError,
/// unless `where` passes over it. Other arithmetic is in float32 if that holds every array in the
/// expression exactly, and otherwise in float64. Comparisons give bool, and are exact between
/// integers. `& | ^ ~` are logical on bool and bitwise on integers. `where`, `minimum`, `maximum`
/// and `clip` keep integers as they are, and `<<` loses the bits that leave their type. A type's
/// name converts as `astype` does. Complex arrays and literals such as `2j` take arithmetic, `abs`,
/// `exp`, `log`, `sqrt`, `real`, `imag`, `conj` and `angle`.
/// @throws ExpressionError, UsageError for a name that is taken or shapes that do not broadcast.
AnyArray calc(std::string_view expression, const std::map<std::string, AnyArray>& arrays,
              const CalcOptions& options = {});

/// Returns the names of the functions that an expression may call, in order.
std::vector<std::string> calc_functions();

}  // namespace headrace
