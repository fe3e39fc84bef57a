#pragma once

// How Headrace's small values are spelled in Python.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <headrace/dtype.hpp>
#include <headrace/index.hpp>
#include <headrace/per_axis.hpp>

namespace headrace::python {

namespace nb = nanobind;

using Integers = std::vector<std::int64_t>;

inline Integers integers_of(const Index& index) { return {index.begin(), index.end()}; }

/// One value for each axis, or values by the names of axes.
template <class T>
using ByAxis = std::variant<std::vector<T>, std::map<std::string, T>>;

template <class T>
PerAxis<T> per_axis(const ByAxis<T>& values) {
  return values.index() == 0 ? PerAxis<T>(std::get<0>(values)) : by_name(std::get<1>(values));
}

/// Takes NumPy's name, which may be that of complex numbers.
DType dtype_named(const std::string& name);

/// Names of files and attributes need not be UTF-8. These keep their bytes, as `os.fsdecode` does.
nb::str text_of(const std::string& bytes);
std::string bytes_of(const nb::str& text);

/// Lets C++ own an object. Any thread may drop the last reference, with or without the GIL.
std::shared_ptr<nb::object> shared(nb::object object);

}  // namespace headrace::python
