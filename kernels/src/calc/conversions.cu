#include <headrace/cast.hpp>
#include <headrace/complex.hpp>
#include <headrace/error_reporter.hpp>
#include <headrace/for_each.hpp>
#include <headrace/map_chunks.hpp>

#include "conversions.hpp"
#include "elements.hpp"
#include "keys.hpp"
#include "ranges.hpp"

namespace headrace::kernels {
namespace {

using Blocks = std::span<const ConstBlock>;

struct Unconvertible {
  std::int64_t offset;
  double value;
};

template <class Word>
struct KeepLowBits {
  [[nodiscard]] HEADRACE_HD std::uint64_t bits_at(std::int64_t i) const {
    if (number == DType::uint64) return in.at<std::uint64_t>(i);
    if (number == DType::int64) return in.at<std::int64_t>(i);
    const auto value = in.at<double>(i);
    if (value >= 0 && value < 0x1p64) return static_cast<std::uint64_t>(value);
    if (value < 0 && value >= -0x1p63) return static_cast<std::int64_t>(value);
    failures.report(i, {i, value});
    return 0;
  }

  HEADRACE_HD void operator()(std::int64_t i) const { out[i] = static_cast<Word>(bits_at(i)); }

  Elements in;
  DType number;
  Word* out;
  ErrorReporter<Unconvertible> failures;
};

template <class Real>
struct JoinParts {
  HEADRACE_HD void operator()(std::int64_t i) const { out[i] = {real[i], imaginary[i]}; }

  const Real* real;
  const Real* imaginary;
  Complex<Real>* out;
};

}  // namespace

AnyArray as_type(const AnyArray& array, DType dtype) {
  if (!is_integer(dtype) || range_of(dtype).contains(range_of(array.dtype())))
    return cast(array, dtype);
  const auto kernel = [](Chunk& chunk, Blocks in, const Block& out) {
    const ErrorReporter<Unconvertible> failures(chunk, [out](const Unconvertible& failed) {
      throw ValueError("the value " + text_of(failed.value) + " at " +
                       to_string(position_in(out.box, failed.offset)) +
                       " has no integer; leave such elements out with where()");
    });
    dispatch_width(out.dtype, [&]<class Word>(Word) {
      for_each(
          chunk, out.box.size(),
          KeepLowBits<Word>{Elements(in[0]), sum_type(in[0].dtype), bits_in<Word>(out), failures});
    });
  };
  return map_blocks({array}, dtype,
                    {.name = to_string(dtype) + "()",
                     .runs_on = compiled_for,
                     .fingerprint = toolkit::by_signature()},
                    kernel);
}

AnyArray complex_of(const AnyArray& real, const AnyArray& imaginary) {
  const bool is_narrow = real.dtype() == DType::float32;
  const auto kernel = [is_narrow](Chunk& chunk, Blocks in, const Block& out) {
    const auto join = [&]<class Real>(Real) {
      for_each(
          chunk, out.box.size(),
          JoinParts<Real>{bits_in<Real>(in[0]), bits_in<Real>(in[1]), bits_in<Complex<Real>>(out)});
    };
    is_narrow ? join(float{}) : join(double{});
  };
  return map_blocks(
      {real, imaginary}, is_narrow ? DType::complex64 : DType::complex128,
      {.name = "complex", .runs_on = compiled_for, .fingerprint = toolkit::by_signature()}, kernel);
}

}  // namespace headrace::kernels
