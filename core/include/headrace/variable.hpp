#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <headrace/attributes.hpp>

namespace headrace {

/// An array that describes another one, such as its coordinates along an axis. The values stay in
/// their file until `read` asks for a box of them, so a variable is cheap to copy at any size.
struct Variable {
  enum class Role : std::uint8_t {
    coordinate,  ///< It labels the elements of one axis.
    auxiliary,   ///< It labels any number of axes, as a map of latitudes or a single time does.
    bounds,      ///< It has the corners of a coordinate's cells along a dimension of its own.
    measure,     ///< It has the area or the volume of each cell.
    mask,        ///< It has NeXus's flags for each pixel. Any of the low 16 marks it as missing.
    other,       ///< It is a grid mapping, or a term of a formula.
  };

  struct Dimension {
    std::int64_t length = 0;
    /// The axis of the described array that it runs along, unless it is the variable's own.
    std::optional<int> axis{};
    /// Only a dimension of the variable's own has a name here.
    std::string name{};
  };

  /// Makes the coordinates of an axis from a list.
  /// @throws UsageError unless the values have one axis.
  static Variable coordinate(std::string name, int axis, HostArray values);

  [[nodiscard]] Shape shape() const;

  /// Returns which of its dimensions runs along an axis of the described array, if any does.
  [[nodiscard]] std::optional<int> dimension_along(int axis) const;

  std::string name;
  Role role = Role::other;
  std::vector<Dimension> dimensions{};
  /// Strings have none.
  std::optional<DType> dtype{};
  /// Returns a box of the values as they are stored. Any thread may call it. It throws IoError.
  std::function<HostArray(const Box&)> read{};
  Attributes attributes{};
  /// Whether a coordinate has the edges of bins, and so one element more than its axis.
  bool holds_edges = false;
  /// The bytes of each string, or 0 if they have lengths of their own.
  std::int64_t text_width = 0;
};

/// Returns the numbers that a variable's stored ones stand for, with NaN for those that are
/// missing.
Variable unpacked(const Variable& variable);

/// Says whether its units are degrees east, whose values repeat every 360.
bool is_longitude(const Variable& variable);

/// Returns the centres of the bins if a coordinate holds their edges, and else the variable itself.
Variable centres_of(const Variable& variable);

/// Returns a box of a variable as text for people. Times are written as dates.
std::vector<std::string> spelled(const Variable& variable, const Box& box);

/// Returns boxes that tile a shape in row-major order, and are each small enough to read at once.
std::vector<Box> blocks_of(const Shape& shape);

}  // namespace headrace
