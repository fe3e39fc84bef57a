#pragma once

#include <headrace/array.hpp>

namespace headrace::kernels {

/// NumPy's `astype` to a real type. To an integer it cuts the fraction off and keeps the low bits.
/// A float that no integer of 64 bits holds, for which NumPy defines nothing, is a ValueError.
AnyArray as_type(const AnyArray& array, DType dtype);

/// Both parts have one shape, and both are float32 or both float64.
AnyArray complex_of(const AnyArray& real, const AnyArray& imaginary);

}  // namespace headrace::kernels
