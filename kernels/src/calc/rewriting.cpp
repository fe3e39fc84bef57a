#include "rewriting.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/cast.hpp>
#include <headrace/join.hpp>

#include "conversions.hpp"
#include "ranges.hpp"

namespace headrace::kernels {
namespace {

/// Up to this, a whole exponent is multiplied out, which is exact for small whole numbers.
constexpr int most_factors = 100;

bool is_wider_than_float(DType dtype) { return real_for(dtype) == DType::float64; }

/// Returns the value of a term that names no array.
double value_of_literal(const Term& term) {
  if (term.operation == Operation::constant) return static_cast<double>(term.value);
  std::vector<double> row(term.arguments.size());
  std::ranges::transform(term.arguments, row.begin(), value_of_literal);
  apply(term.operation, &row.back(), 1, 1);
  return row[0];
}

/// Says whether a term is made of literals, and has no bitwise operation.
bool is_arithmetic(const Term& term) {
  const bool is_bitwise =
      term.operation >= Operation::bitwise_and && term.operation <= Operation::right_shift;
  return term.operation != Operation::load && !is_bitwise &&
         std::ranges::all_of(term.arguments, is_arithmetic);
}

Term substituted(Term term, const std::vector<Term>& terms, std::size_t position) {
  if (term.operation == Operation::load) return terms.at(term.name[0] - 'a');
  term.position = position;
  for (Term& argument : term.arguments) argument = substituted(argument, terms, position);
  return term;
}

}  // namespace

Parts Rewriter::rewritten(const Term& term) {
  const Operation operation = term.operation;
  if (operation == Operation::load) return loaded(term);
  if (operation == Operation::constant)
    return term.imaginary ? Parts{formula("0.0", {}), term} : Parts{term};

  std::vector<Parts> arguments;
  for (const Term& argument : term.arguments) {
    const bool is_choice = operation == Operation::where && !arguments.empty();
    if (is_choice) guards_.push_back({arguments[0].re, arguments.size() == 1});
    arguments.push_back(rewritten(argument));
    if (is_choice) guards_.pop_back();
  }
  position_ = term.position;
  if (operation == Operation::convert) return converted(term, arguments[0]);
  const auto is_complex = [](const Parts& parts) { return parts.im.has_value(); };
  if (operation > Operation::convert || std::ranges::any_of(arguments, is_complex))
    return with_complex(term, arguments);
  Term real = term;
  std::ranges::transform(arguments, real.arguments.begin(), &Parts::re);
  return {real};
}

Parts Rewriter::loaded(const Term& term) {
  const auto found = arrays_.find(term.name);
  if (found == arrays_.end()) {
    if (is_function(term.name))
      throw_at(text_, term.position + term.name.size(),
               term.name + " is a function, and needs its arguments in brackets");
    std::vector<std::string> names;
    for (const auto& [name, array] : arrays_) {
      if (!is_reserved(name)) names.push_back(name);
    }
    throw_at(text_, term.position,
             fmt::format("there is no array {0}; there is {1}, and --with {0}=SOURCE adds one",
                         term.name, fmt::join(names, ", ")));
  }
  const AnyArray& array = found->second;
  if (!is_complex(array.dtype())) return {term};
  if (!complex_arrays_.contains(term.name)) {
    const DType part = array.dtype() == DType::complex64 ? DType::float32 : DType::float64;
    complex_arrays_.emplace(
        term.name, Parts{named(member(array, 0, part)), named(member(array, size_of(part), part))});
  }
  return complex_arrays_.at(term.name);
}

Parts Rewriter::converted(const Term& term, const Parts& argument) {
  const DType dtype = term.dtype;
  const auto value_of = [&](const Term& part, DType wanted) {
    // Arithmetic on integers must be exact. That on floats keeps their precision, as in NumPy.
    const bool has_floats = has_array(part, is_real);
    const DType wide = is_integer(wanted) && wanted != DType::uint64 ? DType::int64 : wanted;
    return evaluate_(part, {.wide_enough_for = has_floats ? std::nullopt : std::optional(wide)});
  };
  if (is_complex(dtype)) {
    const DType part = dtype == DType::complex64 ? DType::float32 : DType::float64;
    return {named(cast(value_of(argument.re, part), part)),
            named(cast(value_of(imaginary_part(argument), part), part))};
  }
  if (argument.im)
    throw_at(text_, position_,
             "this would drop the imaginary part; take real(), imag() or abs() first");
  AnyArray value = value_of(argument.re, dtype);
  for (const auto& [condition, chosen_if] : guards_) {
    if (!is_real(value.dtype()) || !is_integer(dtype)) break;
    value = evaluate_(
        formula(chosen_if ? "where(a, b, 0)" : "where(a, 0, b)", {condition, named(value)}), {});
  }
  return {named(as_type(value, dtype))};
}

Parts Rewriter::with_complex(const Term& term, const std::vector<Parts>& arguments) {
  const Parts& x = arguments[0];
  const Parts& y = arguments.back();
  const std::vector<Term> terms{x.re, imaginary_part(x), y.re, imaginary_part(y)};
  const auto of = [&](std::string_view text) { return formula(text, terms); };
  switch (term.operation) {
    case Operation::real: return {x.re};
    case Operation::imag: return {terms[1]};
    case Operation::conj: return x.im ? Parts{x.re, of("-b")} : x;
    case Operation::angle: return {of("arctan2(b, a)")};
    case Operation::abs: return {of("hypot(a, b)")};
    case Operation::negative: return {of("-a"), of("-b")};
    case Operation::add: return {of("a + c"), of("b + d")};
    case Operation::subtract: return {of("a - c"), of("b - d")};
    case Operation::multiply: return product(x, y);
    case Operation::square: return power(x, {of("2")});
    case Operation::divide: return quotient(x, y);
    case Operation::power: return power(x, y);
    case Operation::sqrt: return power(x, {of("0.5")});
    case Operation::exp: return exponential(x);
    case Operation::log: return logarithm(x);
    case Operation::equal: return {of("(a == c) & (b == d)")};
    case Operation::not_equal: return {of("(a != c) | (b != d)")};
    case Operation::isnan: return {of("isnan(a) | isnan(b)")};
    case Operation::isinf: return {of("isinf(a) | isinf(b)")};
    case Operation::isfinite: return {of("isfinite(a) & isfinite(b)")};
    default: break;
  }
  if (term.operation != Operation::where || x.im)
    throw_at(text_, position_,
             "this takes no complex numbers; take real(), imag(), abs() or angle() first");
  const Term condition = shared(x.re);
  return {formula("where(a, b, c)", {condition, arguments[1].re, y.re}),
          formula("where(a, b, c)", {condition, imaginary_part(arguments[1]), terms[3]})};
}

Parts Rewriter::product(const Parts& a, const Parts& b) {
  if (!a.im) return product(b, a);
  if (!b.im) {
    const Term factor = shared(b.re);
    return {formula("a * b", {a.re, factor}), formula("a * b", {*a.im, factor})};
  }
  const Parts x = shared(a);
  const Parts y = shared(b);
  const std::vector<Term> terms{x.re, imaginary_part(x), y.re, imaginary_part(y)};
  return {formula("a * c - b * d", terms), formula("a * d + b * c", terms)};
}

Parts Rewriter::quotient(const Parts& a, const Parts& b) {
  const Parts divisor = shared(b);
  const auto divided = [&](const Parts& parts, const Term& real) {
    return Parts{formula("a / b", {parts.re, real}),
                 formula("a / b", {imaginary_part(parts), real})};
  };
  if (!divisor.im) return divided(a, divisor.re);
  // The divisor is scaled first, so that its square neither overflows nor vanishes.
  const Term scale = shared(formula("maximum(abs(a), abs(b))", {divisor.re, *divisor.im}));
  const Parts unit = shared(divided({divisor.re, formula("-a", {*divisor.im})}, scale));
  return divided(product(a, unit),
                 shared(formula("(a * a + b * b) * c", {unit.re, imaginary_part(unit), scale})));
}

Parts Rewriter::power(const Parts& base, const Parts& exponent) {
  const Term& count = exponent.re;
  const bool is_small = !exponent.im && count.operation == Operation::constant &&
                        count.value >= 1 && count.value <= most_factors &&
                        count.value == std::trunc(count.value);
  if (!is_small) {
    // The logarithm of 0 is infinite, but its power of 0 is 1.
    const Parts factor = shared(exponent);
    const Term is_zero =
        shared(formula("(a == 0) & (b == 0)", {factor.re, imaginary_part(factor)}));
    const Parts logged = product(logarithm(base), factor);
    return exponential({formula("where(a, 0, b)", {is_zero, logged.re}),
                        formula("where(a, 0, b)", {is_zero, imaginary_part(logged)})});
  }
  std::optional<Parts> result;
  Parts factor = shared(base);
  for (auto left = static_cast<int>(count.value); left > 0; left /= 2) {
    if (left % 2 == 1) result = result ? product(*result, factor) : factor;
    if (left > 1) factor = shared(product(factor, factor));
  }
  return result.value_or(factor);
}

Parts Rewriter::exponential(const Parts& argument) {
  const std::vector<Term> terms{shared(formula("exp(a)", {argument.re})),
                                shared(imaginary_part(argument))};
  return {formula("where(a == 0, a, a * cos(b))", terms),
          formula("where(b == 0, b, where(a == 0, a, a * sin(b)))", terms)};
}

Parts Rewriter::logarithm(const Parts& argument) {
  const Parts z = shared(argument);
  const std::vector<Term> terms{z.re, imaginary_part(z)};
  return {formula("log(hypot(a, b))", terms), formula("arctan2(b, a)", terms)};
}

Term Rewriter::named(const AnyArray& array) {
  // No array of the user's can have such a name.
  const std::string name = fmt::format("#{}", arrays_.size());
  arrays_.emplace(name, array);
  return {.operation = Operation::load, .position = position_, .name = name};
}

Term Rewriter::shared(const Term& term) {
  if (term.arguments.empty()) return term;
  // A literal takes the type of what it meets, so it must not become an array.
  if (is_arithmetic(term))
    return {.operation = Operation::constant,
            .position = term.position,
            .value = value_of_literal(term)};
  return named(evaluate_(term, {}));
}

Parts Rewriter::shared(const Parts& parts) {
  return {shared(parts.re), parts.im ? std::optional(shared(*parts.im)) : std::nullopt};
}

Term Rewriter::formula(std::string_view text, const std::vector<Term>& terms) const {
  return substituted(parse_expression(text), terms, position_);
}

Term Rewriter::imaginary_part(const Parts& parts) const {
  return parts.im ? *parts.im : formula("0.0", {});
}

bool Rewriter::has_array(const Term& term, const std::function<bool(DType)>& wanted) const {
  if (term.operation == Operation::load) return wanted(arrays_.at(term.name).dtype());
  return std::ranges::any_of(term.arguments,
                             [&](const Term& each) { return has_array(each, wanted); });
}

bool Rewriter::is_wide(const Parts& parts) const {
  return has_array(parts.re, is_wider_than_float) ||
         has_array(imaginary_part(parts), is_wider_than_float);
}

}  // namespace headrace::kernels
