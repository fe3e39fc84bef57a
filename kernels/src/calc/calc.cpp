// An expression becomes one program on real numbers. What must be exact on integers is a program of
// its own, whose result is an operand of the next.

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/format.h>

#include <headrace/align.hpp>
#include <headrace/calc.hpp>
#include <headrace/cast.hpp>
#include <headrace/convert.hpp>
#include <headrace/map_chunks.hpp>

#include "bounds.hpp"
#include "code.hpp"
#include "conversions.hpp"
#include "rewriting.hpp"

namespace headrace {
namespace kernels {
namespace {

/// What the exact machine computes with.
constexpr Interval exact_range{1 - 0x1p64L, 0x1p64L - 1};

/// A value that is an integer, as the exact machine would compute it.
struct ExactForm {
  Code code;
  Interval bounds;
  bool rounds;        ///< Whether the real machine may round the value, or one on the way to it.
  bool may_overflow;  ///< Whether the exact machine may overflow on the way to it.
};

/// A part of an expression.
struct Value {
  [[nodiscard]] bool is_literal() const { return !dtype; }
  [[nodiscard]] long double number() const { return code.program.constants[0]; }
  [[nodiscard]] bool is_integer() const { return dtype ? !is_real(*dtype) : whole; }
  [[nodiscard]] bool has_64_bits() const { return dtype == DType::int64 || dtype == DType::uint64; }
  /// Whether it is a literal that only a 64-bit integer holds.
  [[nodiscard]] bool is_long_literal() const {
    return is_literal() && whole && std::abs(number()) > 0x1p53L && exact_range.contains(number());
  }

  Code code{};
  std::optional<DType> dtype{};  ///< None for a literal, which takes the type of what it meets.
  bool whole = false;
  std::optional<ExactForm> exact{};  ///< The result of arithmetic on integers has it.
};

using Values = std::vector<Value>;

Value literal(long double number, bool whole) {
  return {.code = Code::constant(number), .whole = whole};
}

Value loaded(const AnyArray& array) { return {Code::load(array), array.dtype()}; }

bool is_among(Operation operation, Operation first, Operation last) {
  return operation >= first && operation <= last;
}

bool compares(Operation operation) {
  return is_among(operation, Operation::less, Operation::not_equal);
}

bool selects(Operation operation) {
  return operation == Operation::where || operation == Operation::minimum ||
         operation == Operation::maximum;
}

/// The arguments that decide a result's type, which a condition does not.
std::span<const Value> operands_of(Operation operation, const Values& arguments) {
  return std::span(arguments).subspan(operation == Operation::where ? 1 : 0);
}

/// The narrowest type that holds all values of some integers, if there is one.
std::optional<DType> common_integer(std::span<const Value> values) {
  for (auto dtype = DType::boolean; !is_real(dtype);
       dtype = static_cast<DType>(static_cast<int>(dtype) + 1)) {
    const auto holds = [range = range_of(dtype), dtype](const Value& value) {
      return value.dtype ? range.contains(range_of(*value.dtype))
                         : dtype != DType::boolean && range.contains(value.number());
    };
    if (std::ranges::all_of(values, holds)) return dtype;
  }
  return std::nullopt;
}

/// The type in which integers are compared or selected, if one holds them and no arithmetic has to
/// be exact first. A choice is among integers of which one at least is an array.
std::optional<DType> plain_integer_for(Operation operation, const Values& arguments) {
  const auto is_plain = [](const Value& value) {
    return value.is_integer() && !(value.exact && value.has_64_bits());
  };
  if (!std::ranges::all_of(arguments, is_plain)) return std::nullopt;
  if (compares(operation)) return common_integer(arguments);
  if (!selects(operation)) return std::nullopt;
  if (operation == Operation::where && arguments[0].dtype != DType::boolean) return std::nullopt;
  const std::span<const Value> choices = operands_of(operation, arguments);
  return std::ranges::all_of(choices, &Value::is_literal) ? std::nullopt : common_integer(choices);
}

/// A result is uint64 only if it cannot be negative, and int64 may not do.
DType integer_type_for(const Interval& bounds, std::span<const Value> operands) {
  const auto has = [&](DType dtype) {
    return std::ranges::any_of(operands, [&](const Value& value) { return value.dtype == dtype; });
  };
  if (bounds.low < 0) return DType::int64;
  if (has(DType::uint64)) return DType::uint64;
  const bool signed_does = has(DType::int64) || range_of(DType::int64).contains(bounds);
  return signed_does ? DType::int64 : DType::uint64;
}

/// Literals meet in the widest type, as Python's do.
Value folded(Operation operation, const Values& arguments) {
  std::vector<long double> row(arguments.size());
  std::ranges::transform(arguments, row.begin(), &Value::number);
  apply(operation, &row.back(), 1, 1);
  const auto is_exact = [](const Value& value) {
    return value.whole && std::abs(value.number()) <= 0x1p64L;
  };
  // What has been rounded on the way counts as an integer only while it stays past 64 bits.
  const bool whole = std::ranges::all_of(arguments, &Value::whole) &&
                     operation != Operation::divide && row[0] == std::trunc(row[0]) &&
                     (std::ranges::all_of(arguments, is_exact) || std::abs(row[0]) > 0x1p64L);
  return literal(whole ? row[0] : static_cast<double>(row[0]), whole);
}

/// A literal is compared with an array as one of its elements, however wide the arithmetic is.
void match_literal(Value& number, const Value& other, DType real) {
  if (!number.is_literal() || !other.dtype) return;
  if (other.has_64_bits() && std::abs(number.number()) >= 0x1p53L) number.whole = true;
  if (!other.code.only_loads() || !is_real(*other.dtype) || other.dtype == real) return;
  const double rounded = dispatch(*other.dtype, [&]<class T>(T) {
    return convert<double>(convert<T>(static_cast<double>(number.number())));
  });
  if (std::isfinite(rounded)) number = literal(rounded, false);
}

class Compiler {
 public:
  Compiler(std::string_view text, const Arrays& arrays) : text_(text), arrays_(arrays) {}

  /// @param shape is by default the one to which the term's own arrays broadcast.
  AnyArray compile(const Term& root, const CalcOptions& options,
                   const std::optional<Shape>& shape = std::nullopt) {
    widen_for(root);
    Value value = value_of(root);
    if (const auto wanted = options.dtype ? options.dtype : options.wide_enough_for) {
      if (is_too_narrow(value, *wanted)) {
        real_ = DType::float64;
        value = value_of(root);
      }
      if (const auto exact = exact_result(value, *wanted, options, shape)) return *exact;
    }
    return evaluated(value.code, machine_for(real_), value.dtype.value_or(real_), shape);
  }

 private:
  /// The condition of a `where` whose choices are being compiled.
  struct Guard {
    Value condition;
    bool chosen_if;
  };

  void widen_for(const Term& term) {
    for (const Term& argument : term.arguments) widen_for(argument);
    if (term.operation == Operation::load)
      real_ = std::max(real_, real_for(arrays_.at(term.name).dtype()));
  }

  [[nodiscard]] bool is_too_narrow(const Value& result, DType wanted) const {
    if (real_ == DType::float64 || real_for(wanted) == DType::float32) return false;
    if (result.dtype && !is_real(*result.dtype)) return false;
    if (result.code.only_loads() && !result.exact) return false;
    const std::optional<ExactForm> exact = exact_form_of(result);
    return !exact || exact->rounds;
  }

  /// The whole expression on the exact machine, if an integer type is wanted that needs that.
  [[nodiscard]] std::optional<AnyArray> exact_result(const Value& result, DType wanted,
                                                     const CalcOptions& options,
                                                     const std::optional<Shape>& shape) const {
    if (!kernels::is_integer(wanted) || !(result.exact || result.is_literal())) return std::nullopt;
    std::optional<ExactForm> exact = exact_form_of(result);
    if (!exact || !(exact->rounds || result.has_64_bits())) return std::nullopt;
    if (exact->may_overflow && !result.has_64_bits() && size_of(wanted) < 8) return std::nullopt;
    exact->code.program.saturates = options.dtype && options.saturate;
    const DType own = integer_type_for(exact->bounds, std::span(&result, 1));
    return evaluated(exact->code, Machine::exact, options.dtype.value_or(own), shape);
  }

  Value value_of(const Term& term) {
    const Operation operation = term.operation;
    if (operation == Operation::load) return loaded(arrays_.at(term.name));
    if (operation == Operation::constant) return literal(term.value, term.whole);
    Values arguments = arguments_of(term);

    if (is_among(operation, Operation::bitwise_and, Operation::right_shift))
      return bitwise(term, arguments);
    const bool gives_bool =
        compares(operation) || is_among(operation, Operation::isnan, Operation::isfinite);
    if (!gives_bool && std::ranges::all_of(arguments, &Value::is_literal))
      return folded(operation, arguments);
    if (compares(operation)) {
      match_literal(arguments[0], arguments[1], real_);
      match_literal(arguments[1], arguments[0], real_);
    }
    if (const auto common = plain_integer_for(operation, arguments)) {
      const DType dtype = gives_bool ? DType::boolean : *common;
      const bool real_does = gives_bool ? size_of(*common) < 8 : dtype == DType::boolean;
      if (!real_does) return on_integers(term, arguments, *common, dtype);
      if (!gives_bool) return {combined(term, operation, arguments), dtype};
    }

    const std::optional<ExactForm> exact = exact_form_for(term, arguments);
    if (const auto dtype = exact ? exact_type_for(operation, arguments, *exact) : std::nullopt) {
      Value value = loaded(evaluated(guarded(term, exact->code), Machine::exact, *dtype));
      if (!gives_bool) value.exact = exact;
      return value;
    }
    if (gives_bool) return {combined(term, operation, arguments), DType::boolean};
    const bool squares =
        operation == Operation::power && arguments[1].is_literal() && arguments[1].number() == 2;
    return {squares ? combined(term, Operation::square, {arguments[0]})
                    : combined(term, operation, arguments),
            real_, false, exact};
  }

  Values arguments_of(const Term& term) {
    Values arguments;
    for (const Term& argument : term.arguments) {
      const bool is_choice = term.operation == Operation::where && !arguments.empty();
      if (is_choice) guards_.push_back({arguments[0], arguments.size() == 1});
      arguments.push_back(value_of(argument));
      if (is_choice) guards_.pop_back();
    }
    return arguments;
  }

  [[nodiscard]] bool real_holds(const Interval& bounds) const {
    return bounds.magnitude() <= (real_ == DType::float32 ? 0x1p24L : 0x1p53L);
  }

  [[nodiscard]] std::optional<ExactForm> exact_form_of(const Value& value) const {
    if (value.exact || !value.is_integer()) return value.exact;
    if (!value.dtype) {
      // Past 64 bits, all that matters is that it lies beyond every element.
      const long double number = std::clamp(value.number(), -0x1p64L, 0x1p64L);
      return ExactForm{Code::constant(number),
                       {number, number},
                       !real_holds({number, number}),
                       !exact_range.contains(number)};
    }
    const Interval range = range_of(*value.dtype);
    return ExactForm{Code::load(evaluated(value.code, machine_for(real_), *value.dtype)), range,
                     !real_holds(range), false};
  }

  /// Makes any value the condition of a `where` on the exact machine.
  [[nodiscard]] ExactForm condition_of(const Term& term, const Value& value) const {
    const Code test = value.dtype == DType::boolean
                          ? value.code
                          : combined(term, Operation::not_equal, {value, literal(0, true)});
    return {Code::load(evaluated(test, machine_for(real_), DType::boolean)), {0, 1}, false, false};
  }

  /// An operation as the exact machine would do it, if its arguments and its result are integers.
  [[nodiscard]] std::optional<ExactForm> exact_form_for(const Term& term,
                                                        const Values& arguments) const {
    const Operation operation = term.operation;
    const std::span<const Value> operands = operands_of(operation, arguments);
    const bool has_64_bits = std::ranges::any_of(operands, &Value::has_64_bits);
    std::vector<ExactForm> forms;
    for (const Value& operand : operands) {
      if (const auto form = exact_form_of(operand)) forms.push_back(*form);
    }
    if (forms.size() < operands.size()) return std::nullopt;
    if (operation == Operation::where)
      forms.insert(forms.begin(), condition_of(term, arguments[0]));
    if (operation == Operation::power && forms[1].bounds.low < 0 && !has_64_bits)
      return std::nullopt;

    std::vector<Interval> intervals(forms.size());
    std::ranges::transform(forms, intervals.begin(), &ExactForm::bounds);
    const std::optional<Interval> bounds = bounds_of(operation, intervals);
    if (!bounds) return std::nullopt;
    const bool only_orders =
        compares(operation) || operation == Operation::minimum || operation == Operation::maximum;
    const auto is_held = [](const Interval& each) { return exact_range.contains(each); };
    if (!only_orders && !std::ranges::all_of(intervals, is_held)) {
      if (!has_64_bits) return std::nullopt;
      throw_at(text_, term.position,
               "an integer in this overflows 64 bits; write it as a float, such as 1e20");
    }

    std::vector<Code> codes(forms.size());
    std::ranges::transform(forms, codes.begin(), &ExactForm::code);
    const Code code = Code::of(operation, codes);
    if (!code.is_within_limits() && !has_64_bits) return std::nullopt;
    const auto limited = [](long double end) {
      return std::clamp(end, exact_range.low, exact_range.high);
    };
    return ExactForm{checked(term, code),
                     {limited(bounds->low), limited(bounds->high)},
                     !real_holds(*bounds) || std::ranges::any_of(forms, &ExactForm::rounds),
                     !is_held(*bounds) || std::ranges::any_of(forms, &ExactForm::may_overflow)};
  }

  /// The type of an operation's result, if it must be computed on the exact machine.
  [[nodiscard]] std::optional<DType> exact_type_for(Operation operation, const Values& arguments,
                                                    const ExactForm& exact) const {
    const std::span<const Value> operands = operands_of(operation, arguments);
    const bool is_long =
        std::ranges::any_of(operands, &Value::has_64_bits) ||
        (std::ranges::any_of(operands, &Value::is_long_literal) && !exact.may_overflow);
    // These turn the least rounding of an argument into a result that is simply wrong.
    const bool is_sensitive = compares(operation) || operation == Operation::floor_divide ||
                              operation == Operation::remainder;
    if (!is_long && !(is_sensitive && exact.rounds && !exact.may_overflow)) return std::nullopt;
    if (compares(operation)) return DType::boolean;
    return is_long ? integer_type_for(exact.bounds, operands) : real_;
  }

  /// Code that gives 0, and no fault, for the elements that the enclosing `where`s pass over.
  [[nodiscard]] Code guarded(const Term& term, Code code) const {
    for (const auto& [condition, chosen_if] : guards_) {
      std::vector<Code> arguments{condition_of(term, condition).code, code, Code::constant(0)};
      if (!chosen_if) std::swap(arguments[1], arguments[2]);
      code = checked(term, Code::of(Operation::where, arguments));
    }
    return code;
  }

  Value bitwise(const Term& term, Values arguments) {
    if (!std::ranges::all_of(arguments, &Value::is_integer)) {
      throw_at(
          text_, term.position,
          "this takes only integers and bool; it binds tighter than a comparison, so write (x "
          "> 0) & (x < 1), and ** for a power; arithmetic gives floats unless it is on int64(x); "
          "integers with missing values are floats unless "
          "--no-decode is given");
    }
    if (term.operation > Operation::bitwise_xor) return shifted(term, arguments);
    const std::optional<DType> first = arguments[0].dtype;
    if (std::ranges::all_of(arguments,
                            [](const Value& value) { return value.dtype == DType::boolean; })) {
      if (term.inverts) arguments.push_back(literal(1, true));
      const std::array logical{Operation::minimum, Operation::maximum, Operation::not_equal};
      const int which = static_cast<int>(term.operation) - static_cast<int>(Operation::bitwise_and);
      return {combined(term, logical.at(which), arguments), DType::boolean};
    }
    if (term.inverts && !first) return literal(-1 - arguments[0].number(), true);
    if (term.inverts && first)
      arguments.push_back(
          literal(sum_type(*first) == DType::uint64 ? range_of(*first).high : -1, true));
    const auto common = common_integer(arguments);
    if (!common) throw_at(text_, term.position, "no integer type holds both sides of this");
    return on_integers(term, arguments, *common, *common);
  }

  /// As in NumPy, the bits that leave the type are lost, and a literal takes the other side's type.
  Value shifted(const Term& term, const Values& arguments) {
    const Value& count = arguments[1];
    if (count.is_literal() && !(count.number() >= 0 && count.number() <= 64))
      throw_at(text_, term.position, "a shift is by 0 to 64 bits");
    if (std::ranges::all_of(arguments, &Value::is_literal)) {
      const auto bits = static_cast<int>(count.number());
      return literal(std::floor(std::ldexp(arguments[0].number(),
                                           term.operation == Operation::left_shift ? bits : -bits)),
                     true);
    }
    const auto common = common_integer(arguments);
    if (!common) throw_at(text_, term.position, "no integer type holds both sides of this");
    const DType dtype = std::max(*common, DType::int8);
    const Value wide =
        on_integers(term, arguments, dtype, dtype == DType::uint64 ? dtype : DType::int64);
    return loaded(as_type(wide.code.program.operands[0], dtype));
  }

  Value on_integers(const Term& term, Values arguments, DType common, DType result) {
    for (Value& argument : arguments) {
      if (argument.dtype)
        argument = loaded(evaluated(argument.code, machine_for(real_), *argument.dtype));
    }
    return loaded(
        evaluated(combined(term, term.operation, arguments), machine_for(common), result));
  }

  [[nodiscard]] Code combined(const Term& term, Operation operation,
                              const Values& arguments) const {
    std::vector<Code> codes(arguments.size());
    std::ranges::transform(arguments, codes.begin(), &Value::code);
    return checked(term, Code::of(operation, codes));
  }

  [[nodiscard]] Code checked(const Term& term, Code code) const {
    if (code.is_within_limits()) return code;
    throw_at(text_, term.position,
             fmt::format("it is past the limit of {} terms, {} arrays or {} values that wait at "
                         "once; divide it between two steps",
                         max_instructions, max_operands, max_stack));
  }

  [[nodiscard]] AnyArray evaluated(Code code, Machine machine, DType dtype,
                                   const std::optional<Shape>& shape = std::nullopt) const {
    Program& program = code.program;
    const Shape own = broadcast_shape(program.operands);
    if (code.only_loads() && shape.value_or(own) == own) return program.operands[0];
    program.machine = code.only_loads() && !is_real(dtype) ? machine_for(dtype) : machine;
    return run_program(fmt::format("calc {}", text_), program, shape.value_or(own), dtype);
  }

  std::string_view text_;
  const Arrays& arrays_;
  DType real_ = DType::float32;
  std::vector<Guard> guards_;
};

AnyArray evaluate(std::string_view text, Arrays arrays, const Shape& shape,
                  const CalcOptions& options) {
  Rewriter rewriter(text, arrays, [&](const Term& term, const CalcOptions& own) {
    return Compiler(text, arrays).compile(term, own);
  });
  const Parts parts = rewriter.rewritten(parse_expression(text));
  if (!parts.im) {
    const AnyArray result = Compiler(text, arrays).compile(parts.re, options, shape);
    return cast(result, options.dtype.value_or(result.dtype()), {options.saturate});
  }
  if (options.dtype) {
    throw UsageError(
        fmt::format("calc: the result is complex, and not {}; take its real(), imag() or abs(), or "
                    "convert it with complex64() or complex128()",
                    to_string(*options.dtype)));
  }
  const DType real = rewriter.is_wide(parts) ? DType::float64 : DType::float32;
  const auto part = [&](const Term& term) {
    return cast(Compiler(text, arrays).compile(term, {.wide_enough_for = real}, shape), real);
  };
  return complex_of(part(parts.re), part(*parts.im));
}

}  // namespace
}  // namespace kernels

AnyArray calc(std::string_view expression, const std::map<std::string, AnyArray>& arrays,
              const CalcOptions& options) {
  for (const auto& [name, array] : arrays) {
    if (!is_complex(array.dtype())) toolkit::require_numbers("calc", array);
  }
  for (const auto& [name, array] : arrays) {
    if (!kernels::is_reserved(name)) continue;
    throw UsageError(fmt::format(
        "calc: '{}' cannot name an array; use letters, digits and _, and no constant's name",
        name));
  }
  // The result takes after `x`, if there is one.
  std::vector<std::string> names;
  for (const auto& [name, array] : arrays)
    names.insert(name == "x" ? names.begin() : names.end(), name);
  std::vector<AnyArray> inputs;
  inputs.reserve(names.size());
  for (const std::string& name : names) inputs.push_back(arrays.at(name));
  inputs = align(std::move(inputs));

  kernels::Arrays operands;
  for (std::size_t i = 0; i < names.size(); ++i) operands.emplace(names[i], inputs[i]);
  return with_broadcast_metadata(
      kernels::evaluate(expression, std::move(operands), broadcast_shape(inputs), options), inputs);
}

}  // namespace headrace
