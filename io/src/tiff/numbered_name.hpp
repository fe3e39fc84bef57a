#pragma once

#include <cctype>
#include <cstdint>
#include <optional>
#include <string>

#include <fmt/format.h>

#include <headrace/toolkit/text.hpp>

namespace headrace::tiff {

/// A file name with a place for a number, as in `slice_%04d.tif`.
struct NumberedName {
  static std::optional<NumberedName> in(const std::string& name) {
    for (auto at = name.find('%'); at != std::string::npos; at = name.find('%', at + 1)) {
      const std::size_t end = name.find_first_not_of("0123456789", at + 1);
      // In a name such as `50%done.tif`, the sign is meant as itself.
      if (end == std::string::npos || name[end] != 'd' || end > at + 3 ||
          (end == at + 1 && std::isalpha(static_cast<unsigned char>(name[end + 1])) != 0))
        continue;
      return NumberedName{name.substr(0, at), name.substr(end + 1),
                          toolkit::to_integer(name.substr(at + 1, end - at - 1)).value_or(1)};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string with(std::int64_t number) const {
    return fmt::format("{}{:0{}}{}", before, number, digits, after);
  }

  [[nodiscard]] std::optional<std::int64_t> number_in(const std::string& name) const {
    if (name.size() <= before.size() + after.size()) return std::nullopt;
    const auto number =
        toolkit::to_integer(name.substr(before.size(), name.size() - before.size() - after.size()));
    return number && *number >= 0 && with(*number) == name ? number : std::nullopt;
  }

  std::string before;
  std::string after;
  std::int64_t digits;
};

}  // namespace headrace::tiff
