#pragma once

#include <string>

#include <headrace/array.hpp>
#include <headrace/runtime.hpp>

struct Scan {
  headrace::AnyArray transmission;  ///< It has a frame for each angle.
  headrace::Array<double> radians;
};

/// Opens a file of NeXus's NXtomo, or else of Data Exchange, and corrects its frames.
/// @throws UsageError if the angles have units other than degrees and radians.
Scan open_scan(headrace::Runtime& runtime, const std::string& file);
