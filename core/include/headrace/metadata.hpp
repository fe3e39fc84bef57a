#pragma once

// What an array knows besides its values, in the same form for every file format.
//
// A Source supplies it, each step derives its result's from its input's, and a Sink is given it
// before a job is planned. A step says what it did by calling the functions below on a copy:
//
//   return result.with_metadata(input.metadata().bin(0, 5).compute(Meaning::same_quantity));

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/packing.hpp>
#include <headrace/variable.hpp>

namespace headrace {

/// How much of their meaning a step's values keep. Each level drops more attributes.
enum class Meaning : std::uint8_t {
  identical,      ///< They are the stored bits, so packing and fill values still hold.
  converted,      ///< They are the same numbers, so flags still hold.
  same_quantity,  ///< They estimate the same thing, as a mean does, so its names still hold.
  same_units,     ///< They are something else in the same units, as a sum is.
  changed,
};

struct Axis {
  std::int64_t length = 0;
  /// It is empty if the axis has none.
  std::string name{};
  /// Whether netCDF may append to it.
  bool unlimited = false;
  /// The distance between neighbours, by its unit: "um", or "" if the unit is not known.
  std::map<std::string, double> spacing{};
  /// What a format says about this axis alone.
  Attributes attributes{};
};

/// One member of the structs that are the rows of a table.
struct Column {
  std::string name;
  DType dtype;
  std::int64_t offset;  ///< It counts bytes from the start of a row.
};

/// It is a plain value. The functions that change it return it, so that calls can be chained.
struct Metadata {
  /// The conventions of the file that the array came from, which an output follows if it can.
  struct Conventions {
    bool netcdf = false;
    bool nexus = false;
    bool dimension_labels = false;  ///< HDF5's own labels named the axes.
    bool axes_attribute = false;    ///< An attribute such as `axes = "theta:y:x"` named them.
  };

  /// Makes metadata that says nothing about an array of this shape.
  explicit Metadata(const Shape& shape = {});

  [[nodiscard]] Shape shape() const;
  [[nodiscard]] int rank() const { return static_cast<int>(axes.size()); }

  [[nodiscard]] std::vector<std::string> axis_names() const;

  /// Returns the number of the axis that has this name, or whose coordinate has.
  /// @throws UsageError, which lists the names, unless there is exactly one.
  [[nodiscard]] int axis(std::string_view wanted) const;

  /// These return null if there is none.
  [[nodiscard]] const Variable* variable(std::string_view wanted) const;
  [[nodiscard]] const Variable* coordinate(int axis) const;

  /// Whether `note_labels` has said so, or the values are CF's flags.
  [[nodiscard]] bool holds_labels() const;

  /// Returns what the attributes and the masks say of values that are stored in this type.
  /// @throws IoError if a scale or an offset is not one number.
  [[nodiscard]] Packing packing(DType stored) const;

  // These say what a step does to the axes, and throw UsageError if the array has no such axis or
  // elements. An attribute that Headrace does not understand then gets the prefix `source_`.

  /// Keeps `count` evenly spaced elements. The step may be negative.
  Metadata& slice(int axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);
  /// Keeps the elements at some indices, in their order.
  Metadata& take(int axis, std::span<const std::int64_t> indices);
  /// Joins each `factor` neighbours, and drops the remainder. Coordinates become their means.
  Metadata& bin(int axis, std::int64_t factor);
  /// Removes an axis but for one element, whose coordinates stay as scalars.
  Metadata& pick(int axis, std::int64_t index);
  /// Removes an axis, with all variables that run along it.
  Metadata& drop(int axis);
  /// Adds an axis that has no name, before the one that has this number now.
  Metadata& insert(int axis, std::int64_t length);
  /// Reorders the axes, so that axis i is the former `order[i]`.
  Metadata& move(const std::vector<int>& order);
  /// Replaces all axes by ones that have no names.
  Metadata& reshape(const Shape& shape);

  // These say what a step does to the values.

  /// Drops the attributes that no longer hold, and prefixes those of which that is not known.
  Metadata& compute(Meaning meaning);
  /// Says that the packing, the missing values and the masks have been applied.
  Metadata& unpack();
  /// Says that the values number objects or classes, so that a mean of them means nothing.
  Metadata& note_labels();
  /// Adds CF's record of a statistic, such as `time: mean`, if the array came from netCDF.
  Metadata& note_cell_method(const std::vector<int>& along, const std::string& method);

  /// Sets an attribute as a user types it, or drops it if the text is empty. The text stays text,
  /// unless CF defines the attribute as numbers.
  /// @throws UsageError for a name that a format keeps for itself, or a number that does not fit.
  Metadata& set_attribute(const std::string& attribute, const std::string& text, DType stored);

  /// Drops references to variables that are absent, and then the variables that nothing refers to.
  Metadata& prune();

  /// Reads the variables into memory, but for very large ones, so that their file can be closed.
  /// @throws IoError
  Metadata& load();

  /// The name of the dataset that the array came from, without its groups.
  std::string name;
  std::vector<Axis> axes;
  std::vector<Variable> variables;
  Attributes attributes;
  /// The attributes of the whole file.
  Attributes global_attributes;
  /// What stands for a missing value although no attribute says so, as netCDF's defaults do.
  std::optional<long double> default_fill;
  Conventions conventions;
  /// A table has these, and one axis. They lie side by side in this order, and fill its rows.
  std::vector<Column> columns;
};

}  // namespace headrace
