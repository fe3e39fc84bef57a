#include "expression.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <limits>
#include <map>
#include <numbers>
#include <optional>

#include <fmt/format.h>

#include <headrace/calc.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace::kernels {
namespace {

constexpr std::size_t max_length = 4096;
constexpr int max_nesting = 64;
constexpr int max_operators = 256;
constexpr const char* decimal_advice = "write a decimal with a point, as in 0.5";

struct Function {
  Operation operation;
  std::size_t arity;
  DType dtype{};
};

using Functions = std::map<std::string, Function, std::less<>>;

Functions with_conversions(Functions table) {
  for (int number = 0; number <= static_cast<int>(DType::complex128); ++number) {
    const auto dtype = static_cast<DType>(number);
    table.emplace(to_string(dtype), Function{Operation::convert, 1, dtype});
  }
  return table;
}

const Functions& functions() {
#define HEADRACE_ONE(name, spelling, value) {spelling, {Operation::name, 1}},
#define HEADRACE_TWO(name, spelling, value) {spelling, {Operation::name, 2}},
  static const Functions table = with_conversions({
      {"where", {Operation::where, 3}},
      {"clip", {Operation::minimum, 3}},
      {"deg2rad", {Operation::multiply, 1}},
      {"rad2deg", {Operation::multiply, 1}},
      {"absolute", {Operation::abs, 1}},
      {"round", {Operation::rint, 1}},
      {"power", {Operation::power, 2}},
      {"real", {Operation::real, 1}},
      {"imag", {Operation::imag, 1}},
      {"conj", {Operation::conj, 1}},
      {"conjugate", {Operation::conj, 1}},
      {"angle", {Operation::angle, 1}},
      // clang-format off
      HEADRACE_COMPARISONS(HEADRACE_TWO)
      HEADRACE_BITWISE(HEADRACE_TWO)
      HEADRACE_REAL_BINARY(HEADRACE_TWO)
      HEADRACE_TESTS(HEADRACE_ONE)
      HEADRACE_REAL_UNARY(HEADRACE_ONE)
      // clang-format on
  });
#undef HEADRACE_ONE
#undef HEADRACE_TWO
  return table;
}

std::optional<double> constant_named(std::string_view name) {
  if (name == "pi") return std::numbers::pi;
  if (name == "e") return std::numbers::e;
  if (name == "inf" || name == "Inf") return std::numeric_limits<double>::infinity();
  if (name == "nan" || name == "NaN") return std::numeric_limits<double>::quiet_NaN();
  return std::nullopt;
}

bool is_digit(unsigned char letter) { return std::isdigit(letter) != 0; }
bool is_in_names(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// Says what to write for a function that other languages have, or that may be mistyped.
std::string advice_for(std::string_view typed) {
  std::string name = toolkit::lower_case(typed);
  if (name.starts_with("nan") && name != "nan_to_num") name.erase(0, 3);
  static const std::map<std::string_view, std::string_view> others{
      {"acos", "arccos(x)"},     {"asin", "arcsin(x)"},
      {"atan", "arctan(x)"},     {"atan2", "arctan2(y, x)"},
      {"fabs", "abs(x)"},        {"if", "where(test, a, b)"},
      {"lg", "log10(x)"},        {"ln", "log(x)"},
      {"mod", "a % b"},          {"nan_to_num", "where(isnan(x), 0, x)"},
      {"pow", "a ** b"},         {"radians", "deg2rad(x)"},
      {"degrees", "rad2deg(x)"}, {"int", "int64(x)"},
      {"float", "float64(x)"},   {"double", "float64(x)"},
      {"arg", "angle(x)"}};
  if (const auto other = others.find(name); other != others.end())
    return fmt::format("; write {}", other->second);
  if (name == "min" || name == "max") {
    return fmt::format("; write {0}imum(a, b), or use the step 'reduce --op {0}' along axes", name);
  }
  if (name == "average") name = "mean";
  if (name == "sum" || name == "mean" || name == "std" || name == "median") {
    return fmt::format(
        ", since calc takes one element at a time; use the step 'reduce --op {}', "
        "and give its result to calc with --with",
        name);
  }
  const std::string suggestion = toolkit::suggestion_for(typed, calc_functions());
  return suggestion.empty() ? "; headrace calc --help lists them" : suggestion;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Term all() {
    if (text_.size() > max_length)
      throw UsageError(fmt::format("calc: an expression has at most {} characters", max_length));
    Term term = comparison();
    if (skip_spaces() < text_.size()) fail(unexpected());
    return term;
  }

 private:
  Term comparison() {
    const std::vector<std::string_view> signs{"<=", ">=", "==", "!=", "<", ">"};
    Term term = binary(0);
    const auto sign = take(signs);
    if (!sign) return term;
    term = joined(*sign, std::move(term), [&] { return binary(0); });
    if (const auto second = take(signs)) {
      throw_at(text_, at_ - second->size(),
               "comparisons do not chain, and & binds tighter; write (0 < x) & (x < 1)");
    }
    return term;
  }

  Term binary(std::size_t level) {
    static const std::array<std::vector<std::string_view>, 6> levels{
        {{"|"}, {"^"}, {"&"}, {"<<", ">>"}, {"+", "-"}, {"*", "//", "/", "%"}}};
    if (level == levels.size()) return unary();
    Term term = binary(level + 1);
    while (const auto sign = take(levels.at(level)))
      term = joined(*sign, std::move(term), [&] { return binary(level + 1); });
    return term;
  }

  Term unary() {
    if (++nesting_ > max_nesting) fail(fmt::format("it is nested more than {} deep", max_nesting));
    const std::size_t position = skip_spaces();
    Term term{};
    if (take("+")) {
      term = unary();
    } else if (take("-")) {
      term = {Operation::negative, position, {unary()}};
    } else if (take("~")) {
      term = {.operation = Operation::bitwise_xor,
              .position = position,
              .arguments = {unary()},
              .inverts = true};
    } else {
      term = atom();
      if (take("**")) term = joined("**", std::move(term), [&] { return unary(); });
    }
    --nesting_;
    return term;
  }

  Term atom() {
    const std::size_t position = skip_spaces();
    if (take("(")) {
      Term term = comparison();
      close();
      return term;
    }
    if (position == text_.size()) fail("a value is missing");
    if (is_digit(text_[at_]) || text_[at_] == '.') return number();
    std::string_view name = word();
    if ((name == "np" || name == "numpy") && take(".")) name = word();
    if (name.empty()) fail(unexpected());
    if (take("(")) return call(name, position);
    if (const auto value = constant_named(name))
      return {.operation = Operation::constant, .position = position, .value = *value};
    return {.operation = Operation::load, .position = position, .name = std::string(name)};
  }

  Term call(std::string_view name, std::size_t position) {
    const auto known = functions().find(name);
    if (known == functions().end()) {
      throw_at(text_, position, fmt::format("there is no function {}{}", name, advice_for(name)));
    }
    const auto [operation, arity, dtype] = known->second;
    Term term{operation, position, {comparison()}};
    term.dtype = dtype;
    bool has_decimal_comma = false;
    while (take(",")) {
      has_decimal_comma = has_decimal_comma || is_decimal_comma(at_ - 1);
      term.arguments.push_back(comparison());
    }
    close();
    if (term.arguments.size() != arity) {
      const bool advises = has_decimal_comma && term.arguments.size() > arity;
      throw_at(text_, position,
               fmt::format("{} takes {} argument{}{}", name, arity, arity == 1 ? "" : "s",
                           advises ? std::string("; ") + decimal_advice : ""));
    }
    if (name == "deg2rad" || name == "rad2deg") {
      const double factor = name == "deg2rad" ? std::numbers::pi / 180 : 180 / std::numbers::pi;
      term.arguments.push_back(
          {.operation = Operation::constant, .position = position, .value = factor});
    }
    if (name != "clip") return term;
    return {operation,
            position,
            {{Operation::maximum, position, {term.arguments[0], term.arguments[1]}},
             term.arguments[2]}};
  }

  Term number() {
    Term term{Operation::constant, at_};
    const char* begin = text_.data() + at_;
    const char* end = text_.data() + text_.size();
    const bool hexadecimal = text_.substr(at_).starts_with("0x");
    std::uint64_t whole = 0;
    double real = 0;
    const auto as_whole = hexadecimal ? std::from_chars(begin + 2, end, whole, 16)
                                      : std::from_chars(begin, end, whole);
    const auto as_real = std::from_chars(begin, end, real);
    term.whole = as_whole.ec == std::errc{} && as_whole.ptr >= as_real.ptr;
    if (!term.whole && as_real.ec != std::errc{}) fail("this is no number that float64 holds");
    term.value = term.whole ? static_cast<long double>(whole) : real;
    at_ += (term.whole ? as_whole.ptr : as_real.ptr) - begin;
    // An integer past 64 bits is rounded, but must not turn exact arithmetic into that of floats.
    term.whole = term.whole || (!hexadecimal && as_whole.ptr == as_real.ptr);
    if (text_.substr(at_).starts_with('j')) {
      ++at_;
      std::tie(term.imaginary, term.whole) = std::pair(true, false);
    }
    return term;
  }

  template <class Right>
  Term joined(std::string_view sign, Term left, const Right& right) {
    Term term{functions().at(std::string(sign)).operation, at_ - sign.size()};
    if (++operators_ > max_operators)
      fail(fmt::format("it has more than {} operators", max_operators));
    term.arguments.push_back(std::move(left));
    term.arguments.push_back(right());
    return term;
  }

  std::string_view word() {
    const std::size_t begin = skip_spaces();
    while (at_ < text_.size() && is_in_names(text_[at_])) ++at_;
    return text_.substr(begin, at_ - begin);
  }

  void close() {
    if (!take(")")) fail(at_ == text_.size() ? "a bracket is not closed" : unexpected());
  }

  [[nodiscard]] std::string unexpected() const {
    const std::string_view name = Parser(text_.substr(at_)).word();
    if (name == "and" || name == "or" || name == "not" || name == "if")
      return "write & | ~ or where() for this";
    if (!name.empty()) return "an operator is missing";
    if (is_decimal_comma(at_)) return decimal_advice;
    const std::string_view rest = text_.substr(at_);
    const char before = at_ > 0 ? text_[at_ - 1] : ' ';
    if ((before == '&' || before == '|') && rest.starts_with(before))
      return fmt::format("write one {0}, with brackets around comparisons: (x > 0) {0} (x < 1)",
                         before);
    if (rest.starts_with(".^")) return "write ** for a power, as in x**2";
    if (rest.starts_with(".*") || rest.starts_with("./"))
      return "leave the dot out, since all operators take one element at a time";
    if (rest.starts_with("~=") || (before == '<' && rest.starts_with('>')))
      return "write != for this";
    if (rest.starts_with('!')) return "write ~ for this";
    if (rest.starts_with('=')) return "write == to compare";
    if (rest.starts_with('[')) return "slice the source instead, as in 'scan.h5[0]'";
    if (rest.starts_with('.') && is_in_names(before))
      return "arrays have no methods here; write float32(x) or real(x), and for a sum or a mean, "
             "use the step 'reduce'";
    return "this cannot stand here";
  }

  [[nodiscard]] bool is_decimal_comma(std::size_t place) const {
    return place > 0 && place + 1 < text_.size() && text_[place] == ',' &&
           is_digit(text_[place - 1]) && is_digit(text_[place + 1]);
  }

  bool take(std::string_view sign) {
    if (!text_.substr(skip_spaces()).starts_with(sign)) return false;
    at_ += sign.size();
    return true;
  }

  std::optional<std::string_view> take(const std::vector<std::string_view>& signs) {
    const auto found =
        std::ranges::find_if(signs, [&](std::string_view sign) { return take(sign); });
    return found == signs.end() ? std::nullopt : std::optional(*found);
  }

  std::size_t skip_spaces() {
    return at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
  }

  [[noreturn]] void fail(const std::string& problem) const { throw_at(text_, at_, problem); }

  std::string_view text_;
  std::size_t at_ = 0;
  int nesting_ = 0;
  int operators_ = 0;
};

}  // namespace

Term parse_expression(std::string_view text) { return Parser(text).all(); }

bool is_reserved(std::string_view name) {
  return name.empty() || is_digit(name[0]) || !std::ranges::all_of(name, is_in_names) ||
         constant_named(name);
}

bool is_function(std::string_view name) { return functions().contains(name); }

std::string_view spelling_of(Operation operation) {
#define HEADRACE_CASE(name, spelling, value) \
  case Operation::name: return spelling;
  switch (operation) {
    HEADRACE_REAL_BINARY(HEADRACE_CASE)
    HEADRACE_REAL_UNARY(HEADRACE_CASE)
    default: return "where";
  }
#undef HEADRACE_CASE
}

void throw_at(std::string_view text, std::size_t position, const std::string& problem) {
  std::string line(text);
  std::ranges::replace_if(line, [](unsigned char letter) { return letter < ' '; }, ' ');
  throw ExpressionError(fmt::format("calc: {}\n  {}\n  {:>{}}", problem, line, '^', position + 1));
}

}  // namespace headrace::kernels

std::vector<std::string> headrace::calc_functions() {
  std::vector<std::string> names;
  for (const auto& [name, function] : kernels::functions()) {
    if (kernels::is_in_names(name[0])) names.emplace_back(name);
  }
  return names;
}
