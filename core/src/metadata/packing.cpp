#include "packing.hpp"

#include <cmath>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace::detail {
namespace {

bool is_signed_integer(DType dtype) { return short_name(dtype)[0] == 'i'; }
bool is_unsigned_integer(DType dtype) { return short_name(dtype)[0] == 'u'; }

/// Some writers store a number as its text.
std::vector<long double> numbers_in(const Attributes& attributes, const std::string& name) {
  const std::optional<std::string> text = attributes.text(name);
  if (!text) return attributes.numbers(name);
  return to_numbers(*text).value_or(std::vector<long double>{});
}

double only_number(const Attributes& attributes, const std::string& name, double absent) {
  if (!attributes.contains(name)) return absent;
  const std::vector<long double> numbers = attributes.numbers(name);
  if (numbers.size() == 1) return static_cast<double>(numbers[0]);
  throw IoError("its " + name +
                " is not one number; --no-decode reads the values as they are stored");
}

std::optional<Packing::Scaling> scaling_in(const Attributes& attributes, DType stored) {
  const Attributes::Value* scale = attributes.find("scale_factor");
  const Attributes::Value* offset = attributes.find("add_offset");
  if (!scale && !offset) return std::nullopt;
  const auto is_float32 = [](const Attributes::Value* value) {
    return value != nullptr && value->array.dtype() == DType::float32;
  };
  const bool too_wide = stored == DType::int32 || stored == DType::uint32;
  const bool single = is_float32(scale) && (offset == nullptr || (is_float32(offset) && !too_wide));
  return {{only_number(attributes, "scale_factor", 1), only_number(attributes, "add_offset", 0),
           single ? DType::float32 : DType::float64}};
}

/// Older files, such as those of NCEP's reanalysis, give the limits of packed integers as floats in
/// the unpacked units. Other writers mean stored values by floats, but their limits then lie far
/// outside what can be packed.
std::vector<long double> stored_limits(const Attributes& attributes, const std::string& name,
                                       const Packing& packing, DType stored) {
  std::vector<long double> given = attributes.numbers(name);
  if (given.empty() || !packing.scaling || packing.scaling->scale <= 0 ||
      holds_exactly(stored, 0.5) ||
      !holds_exactly(attributes.find(name)->array.dtype().value_or(stored), 0.5))
    return given;
  std::vector<long double> packed;
  for (const long double limit : given) {
    packed.push_back(std::round((limit - packing.scaling->offset) / packing.scaling->scale));
    if (!holds_exactly(stored, packed.back())) return given;
  }
  return packed;
}

/// A limit that the stored type cannot hold is in other units, and netCDF4 ignores it too.
void add_valid_range(Packing& packing, const Attributes& attributes, DType stored) {
  const auto limits = [&](const std::string& name, std::size_t count) {
    std::vector<long double> numbers = stored_limits(attributes, name, packing, stored);
    for (long double& number : numbers) {
      if (std::isnan(number) || !holds_exactly(stored, number)) return std::vector<long double>{};
      if (packing.flips_sign) number = with_other_sign(number, stored);
    }
    return numbers.size() == count ? numbers : std::vector<long double>{};
  };
  if (const auto range = limits("valid_range", 2); !range.empty()) {
    packing.valid_min = range[0];
    packing.valid_max = range[1];
    return;
  }
  for (const long double limit : limits("valid_min", 1)) packing.valid_min = limit;
  for (const long double limit : limits("valid_max", 1)) packing.valid_max = limit;
}

}  // namespace

Packing packing_in(const Attributes& attributes, DType stored) {
  if (stored == DType::boolean) return {};
  // Only a scale matters to other elements than real numbers, since it must not be passed over.
  if (!is_number(stored)) return {.scaling = scaling_in(attributes, stored)};
  Packing packing{.scaling = scaling_in(attributes, stored)};
  const std::string is_unsigned = lower_case(attributes.text("_Unsigned").value_or(""));
  packing.flips_sign = (is_signed_integer(stored) && is_unsigned == "true") ||
                       (is_unsigned_integer(stored) && is_unsigned == "false");
  for (const char* name : {"_FillValue", "missing_value"}) {
    for (const long double value : numbers_in(attributes, name)) {
      if (!std::isnan(value)) packing.missing.push_back(value);
    }
  }
  add_valid_range(packing, attributes, stored);
  packing.is_bool = stored == DType::int8 && attributes.text("dtype") == "bool";
  return packing;
}

long double with_other_sign(long double value, DType stored) {
  const long double count = std::ldexp(1.0L, 8 * static_cast<int>(size_of(stored)));
  if (is_signed_integer(stored)) return value < 0 ? value + count : value;
  return value >= count / 2 ? value - count : value;
}

bool holds_exactly(DType dtype, long double value) {
  const long double held = HostArray(std::vector{value}, dtype).number(0);
  return held == value || (std::isnan(held) && std::isnan(value));
}

}  // namespace headrace::detail
