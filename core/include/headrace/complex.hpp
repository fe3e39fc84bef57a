#pragma once

#include <cmath>
#include <complex>
#include <concepts>

#include <headrace/portable.hpp>

namespace headrace {

/// A complex number whose arithmetic runs on GPUs and on the CPU, which that of `std::complex` does
/// not. It has the layout of `std::complex` and of cuFFT's types, and converts to and from the
/// first.
template <std::floating_point T>
struct alignas(2 * sizeof(T)) Complex {
  using value_type = T;

  Complex() = default;
  HEADRACE_HD constexpr Complex(T real, T imaginary = 0) : re(real), im(imaginary) {}
  constexpr Complex(const std::complex<T>& other) : re(other.real()), im(other.imag()) {}
  template <class Other>
  HEADRACE_HD constexpr explicit Complex(Complex<Other> other)
      : re(static_cast<T>(other.re)), im(static_cast<T>(other.im)) {}

  constexpr operator std::complex<T>() const { return {re, im}; }

  /// Returns the number of this magnitude and angle.
  HEADRACE_HD static Complex polar(T magnitude, T angle) {
    return {magnitude * std::cos(angle), magnitude * std::sin(angle)};
  }

  [[nodiscard]] HEADRACE_HD constexpr T real() const { return re; }
  [[nodiscard]] HEADRACE_HD constexpr T imag() const { return im; }

  HEADRACE_HD constexpr Complex& operator+=(Complex other) { return *this = *this + other; }
  HEADRACE_HD constexpr Complex& operator-=(Complex other) { return *this = *this - other; }
  HEADRACE_HD constexpr Complex& operator*=(Complex other) { return *this = *this * other; }
  HEADRACE_HD Complex& operator/=(Complex other) { return *this = *this / other; }

  HEADRACE_HD friend constexpr bool operator==(Complex a, Complex b) {
    return a.re == b.re && a.im == b.im;
  }
  HEADRACE_HD friend constexpr Complex operator-(Complex a) { return {-a.re, -a.im}; }
  HEADRACE_HD friend constexpr Complex operator+(Complex a, Complex b) {
    return {a.re + b.re, a.im + b.im};
  }
  HEADRACE_HD friend constexpr Complex operator-(Complex a, Complex b) {
    return {a.re - b.re, a.im - b.im};
  }
  HEADRACE_HD friend constexpr Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  HEADRACE_HD friend constexpr Complex operator*(Complex a, T b) { return {a.re * b, a.im * b}; }
  HEADRACE_HD friend constexpr Complex operator*(T a, Complex b) { return b * a; }
  HEADRACE_HD friend constexpr Complex operator/(Complex a, T b) { return {a.re / b, a.im / b}; }

  /// The divisor is scaled first, so that its square neither overflows nor vanishes.
  HEADRACE_HD friend Complex operator/(Complex a, Complex b) {
    const T scale = std::fmax(std::fabs(b.re), std::fabs(b.im));
    const Complex unit = b / scale;
    return a / scale * conj(unit) / norm(unit);
  }

  HEADRACE_HD friend constexpr Complex conj(Complex a) { return {a.re, -a.im}; }
  /// Returns the square of the magnitude.
  HEADRACE_HD friend constexpr T norm(Complex a) { return a.re * a.re + a.im * a.im; }
  HEADRACE_HD friend T abs(Complex a) { return std::hypot(a.re, a.im); }
  HEADRACE_HD friend T arg(Complex a) { return std::atan2(a.im, a.re); }
  HEADRACE_HD friend Complex exp(Complex a) { return polar(std::exp(a.re), a.im); }

  T re;
  T im;
};

}  // namespace headrace
