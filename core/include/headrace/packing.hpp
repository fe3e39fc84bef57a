#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include <headrace/dtype.hpp>

namespace headrace {

class Source;

/// How stored numbers stand for real ones, as netCDF's conventions have it.
struct Packing {
  struct Scaling {
    double scale = 1;
    double offset = 0;
    DType dtype = DType::float64;  ///< They are applied in this type: float32 or float64.

    friend bool operator==(const Scaling&, const Scaling&) = default;
  };

  /// A range of indices that has a packing of its own, as each file of a series may.
  struct Part {
    std::int64_t end;  ///< The range begins where the one before ends.
    std::shared_ptr<const Packing> packing;
  };

  /// Whether integers stored as signed are unsigned, or the reverse.
  bool flips_sign = false;
  /// Stored values that stand for NaN. The type holds every 64-bit integer exactly.
  std::vector<long double> missing{};
  std::optional<Scaling> scaling{};
  /// Values outside these limits are missing too. They count after `flips_sign`, and before
  /// scaling.
  long double valid_min = -std::numeric_limits<long double>::infinity();
  long double valid_max = std::numeric_limits<long double>::infinity();
  /// A source of bool that broadcasts against the array, and is true where an element is missing.
  std::shared_ptr<const Source> mask{};
  /// If there are any, they take the place of all above but the mask. They divide the axis
  /// `parted_axis`, before which all axes have length 1.
  std::vector<Part> parts{};
  int parted_axis = 0;
  /// Whether integers stand for bool, as xarray stores that. It yields to all of the above.
  bool is_bool = false;

  [[nodiscard]] bool has_valid_range() const {
    constexpr long double infinity = std::numeric_limits<long double>::infinity();
    return valid_min != -infinity || valid_max != infinity;
  }
  [[nodiscard]] bool has_missing() const { return !missing.empty() || has_valid_range() || mask; }
  [[nodiscard]] bool empty() const {
    return !flips_sign && !has_missing() && !scaling && parts.empty() && !is_bool;
  }

  /// Whether each stored value stands for the same number in both, masks and parts aside.
  [[nodiscard]] bool has_numbers_of(const Packing& other) const {
    return flips_sign == other.flips_sign && missing == other.missing && scaling == other.scaling &&
           valid_min == other.valid_min && valid_max == other.valid_max && is_bool == other.is_bool;
  }
};

}  // namespace headrace
