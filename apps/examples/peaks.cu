// A result whose length the data decides: the indices, in row-major order, of the values above a
// threshold that equal the maximum of their 3x3x3 neighbourhood.

#include <iostream>
#include <string>

#include <headrace/headrace.hpp>
#include <headrace/toolkit/text.hpp>

namespace hr = headrace;

namespace {

template <class T>
struct IsPeak {
  HEADRACE_HD bool operator()(hr::Window<T, 3> u) const {
    const T centre = u.centre();
    bool is_peak = static_cast<double>(centre) > threshold;
    // Most values are no candidates. A neighbour that is NaN hides no peak.
    for (int z = -1; z <= 1 && is_peak; ++z) {
      for (int y = -1; y <= 1; ++y) {
        for (int x = -1; x <= 1; ++x) is_peak &= !(u(z, y, x) > centre);
      }
    }
    return is_peak;
  }

  double threshold;
};

template <class T>
hr::AnyList peaks_as(const hr::AnyArray& volume, double threshold) {
  return hr::argwhere(
      hr::stencil(hr::cast<T>(volume), 1, hr::Boundary::nearest, IsPeak<T>{threshold}));
}

/// Values are compared in a type that holds them exactly.
hr::AnyList peaks_of(const hr::AnyArray& volume, double threshold) {
  if (volume.dtype() == hr::DType::int64) return peaks_as<std::int64_t>(volume, threshold);
  if (volume.dtype() == hr::DType::uint64) return peaks_as<std::uint64_t>(volume, threshold);
  if (hr::real_for(volume.dtype()) == hr::DType::float64)
    return peaks_as<double>(volume, threshold);
  // A float32 that prints as the threshold does is not above it, as in NumPy.
  return peaks_as<float>(
      volume, volume.dtype() == hr::DType::float32 ? static_cast<float>(threshold) : threshold);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw hr::UsageError("usage: peaks SOURCE THRESHOLD DESTINATION");
  const auto threshold = hr::toolkit::to_number(argv[2]);
  if (!threshold) throw hr::UsageError(std::string("the threshold is no number: ") + argv[2]);
  hr::Runtime runtime({.cluster = hr::Cluster::join()});
  std::cerr << runtime.write(peaks_of(hr::open(argv[1]), static_cast<double>(*threshold)),
                             hr::open_sink(argv[3]))
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
