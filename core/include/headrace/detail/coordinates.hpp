#pragma once

#include <cstdint>

#include <headrace/variable.hpp>

namespace headrace::detail {

enum class Agreement : std::uint8_t { equal, reversed, different };

/// Equal numbers in different units are different places. Times can be converted, and so their
/// units never count as different.
bool have_other_units(const Variable& one, const Variable& other);

/// Compares two coordinates of one shape at the narrower precision.
/// Times are compared as instants, whatever their units.
/// @throws IoError
Agreement compare_coordinates(const Variable& one, const Variable& other);

}  // namespace headrace::detail
