#pragma once

#include <optional>
#include <vector>

#include <headrace/groups.hpp>

namespace headrace::kernels {

/// What a reduction runs along, and in which groups.
struct Grouping {
  /// @throws UsageError if the axes or the keys do not suit the array.
  Grouping(const AnyArray& array, const std::optional<std::vector<int>>& asked,
           const std::optional<Groups>& groups);

  /// Returns the array's other axes, in order.
  [[nodiscard]] std::vector<int> kept(int rank) const;

  std::vector<int> axes;  ///< They are sorted.
  /// They have the shape of those axes. Without them, all elements are one group.
  std::optional<AnyArray> keys;
  std::int64_t count = 1;
};

/// Returns numbers that go with an array, such as its weights, so that they broadcast to it by
/// position.
/// @throws UsageError that begins with their role.
AnyArray aligned_with(const std::string& role, const AnyArray& array, const AnyArray& other);

}  // namespace headrace::kernels
