#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <headrace/calc.hpp>

#include "expression.hpp"

namespace headrace::kernels {

using Arrays = std::map<std::string, AnyArray>;

/// A number as two real terms. One that is real has no second.
struct Parts {
  Term re;
  std::optional<Term> im{};
};

/// Rewrites an expression with only what the machines have. Complex arithmetic becomes that of its
/// parts. A conversion, and a part that is used more than once, becomes an array of its own.
class Rewriter {
 public:
  /// Makes the array that a term without those stands for.
  using Evaluate = std::function<AnyArray(const Term&, const CalcOptions&)>;

  /// @param arrays are those that terms name. It adds to them, and they must outlive it.
  Rewriter(std::string_view text, Arrays& arrays, Evaluate evaluate)
      : text_(text), arrays_(arrays), evaluate_(std::move(evaluate)) {}

  /// @throws ExpressionError
  Parts rewritten(const Term& term);

  /// Says whether either part has an array that float32 does not hold.
  [[nodiscard]] bool is_wide(const Parts& parts) const;

 private:
  /// The condition of a `where` whose choices are being rewritten.
  struct Guard {
    Term condition;
    bool chosen_if;
  };

  Parts loaded(const Term& term);
  Parts converted(const Term& term, const Parts& argument);
  Parts with_complex(const Term& term, const std::vector<Parts>& arguments);
  Parts product(const Parts& a, const Parts& b);
  Parts quotient(const Parts& a, const Parts& b);
  Parts power(const Parts& base, const Parts& exponent);
  Parts exponential(const Parts& argument);
  Parts logarithm(const Parts& argument);

  /// Returns a term that loads an array.
  Term named(const AnyArray& array);
  /// Returns the same value as a term that may be repeated at no cost.
  Term shared(const Term& term);
  Parts shared(const Parts& parts);

  /// Parses a formula in which a, b, c and d stand for terms.
  [[nodiscard]] Term formula(std::string_view text, const std::vector<Term>& terms) const;
  [[nodiscard]] Term imaginary_part(const Parts& parts) const;
  [[nodiscard]] bool has_array(const Term& term, const std::function<bool(DType)>& wanted) const;

  std::string_view text_;
  Arrays& arrays_;
  Evaluate evaluate_;
  std::map<std::string, Parts> complex_arrays_;
  std::vector<Guard> guards_;
  std::size_t position_ = 0;  ///< Errors in formulas point here.
};

}  // namespace headrace::kernels
