#pragma once

// The steps of which a Fourier transform along one axis is made. Their arrays hold float32, float64
// or complex numbers of those, and each result has its input's precision.

#include <cstdint>

#include <headrace/array.hpp>

namespace headrace::kernels {

constexpr DType part_type(DType dtype) {
  if (!is_complex(dtype)) return real_for(dtype);
  return dtype == DType::complex64 ? DType::float32 : DType::float64;
}

constexpr DType complex_type(DType dtype) {
  return part_type(dtype) == DType::float32 ? DType::complex64 : DType::complex128;
}

/// What a step keeps of its results along the axis.
struct Kept {
  std::int64_t length;
  bool is_real = false;
};

AnyArray transform_whole_lines(const AnyArray& array, int axis, bool inverse, Kept kept,
                               std::int64_t batch_bytes);

/// Multiplies by complex128 factors that span the axes from `axis` on. Along that axis the array is
/// cut to the length that is kept, or padded with zeros.
AnyArray times_factors(const AnyArray& array, int axis, const AnyArray& factors, Kept kept);

/// Adds the negative frequencies to the spectrum of `length` real values.
AnyArray whole_spectrum(const AnyArray& half, int axis, std::int64_t length);

/// Only cuts the axis, or takes the real parts.
AnyArray kept_of(const AnyArray& array, int axis, Kept kept);

/// `scale * exp(sign * pi * i * k^2 / length)`, where k is the distance from the nearest multiple
/// of `period`, or 0 if that is `length` or more. It has `count` elements.
struct Chirp {
  std::int64_t length;
  std::int64_t period;
  std::int64_t count;
  double sign;
  double scale = 1;
};
AnyArray factors_of(const Chirp& chirp);

/// The matrix of `exp(sign * 2 * pi * i * row * column / (rows * columns))`.
AnyArray twiddle_factors(std::int64_t rows, std::int64_t columns, double sign);

}  // namespace headrace::kernels
