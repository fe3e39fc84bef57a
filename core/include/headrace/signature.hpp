#pragma once

#include <limits>
#include <locale>
#include <sstream>
#include <string>
#include <type_traits>

namespace headrace {
namespace detail {

template <class T>
void sign(std::ostream& out, const T& value) {
  if constexpr (std::is_enum_v<T>) {
    out << static_cast<long long>(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    out << +value;
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    out << std::string_view(value).size() << ':' << std::string_view(value);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) sign(out, *value);
  } else if constexpr (requires { value.first; }) {
    sign(out, value.first);
    sign(out, value.second);
  } else {
    for (const auto& each : value) sign(out, each);
  }
  out << ';';
}

}  // namespace detail

/// Text that differs if any of the values does, by which a run that is resumed knows its job again.
/// It takes numbers, enumerations and strings, and optionals, pairs and ranges of those.
template <class... Values>
std::string signature_of(const Values&... values) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out.precision(std::numeric_limits<long double>::max_digits10);
  (detail::sign(out, values), ...);
  return out.str();
}

}  // namespace headrace
