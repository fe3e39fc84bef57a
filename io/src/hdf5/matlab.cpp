#include "matlab.hpp"

#include <algorithm>
#include <string>

#include <headrace/error.hpp>

#include "attributes.hpp"

namespace headrace::hdf5 {
namespace {

bool has_matlab_flag(hid_t dataset, const char* name) {
  const std::vector<long double> numbers = Attribute(dataset, name).numbers();
  return numbers.size() == 1 && numbers[0] != 0;
}

std::string matlab_class_of(hid_t dataset) {
  return Attribute(dataset, "MATLAB_class").text().value_or("double");
}

/// The type in which MATLAB stores arrays of a class that do have elements.
DType dtype_of_matlab_class(const std::string& name) {
  if (name == "single") return DType::float32;
  if (name == "logical") return DType::uint8;
  if (name == "char") return DType::uint16;
  for (int number = 0; number < dtype_count; ++number) {
    if (const auto dtype = static_cast<DType>(number); name == to_string(dtype)) return dtype;
  }
  return DType::float64;
}

}  // namespace

std::optional<EmptyArray> matlab_empty_array(hid_t dataset) {
  if (!has_matlab_flag(dataset, "MATLAB_empty")) return std::nullopt;
  const Handle space(H5Dget_space(dataset), "read the dataset's shape");
  const hssize_t rank = H5Sget_simple_extent_npoints(space);
  if (rank < 1 || rank > H5S_MAX_RANK) return std::nullopt;
  std::vector<std::int64_t> extents(rank);
  check(H5Dread(dataset, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, extents.data()),
        "read the shape of MATLAB's empty array");
  if (std::ranges::min(extents) != 0) return std::nullopt;
  std::ranges::reverse(extents);
  return EmptyArray{extents, dtype_of_matlab_class(matlab_class_of(dataset))};
}

void require_no_matlab_object(hid_t dataset) {
  if (!has_matlab_flag(dataset, "MATLAB_object_decode")) return;
  throw IoError("it is a MATLAB object of the class " + matlab_class_of(dataset) +
                ", and only arrays of numbers can be read");
}

}  // namespace headrace::hdf5
