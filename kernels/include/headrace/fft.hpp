#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <headrace/array.hpp>

namespace headrace {

struct FftOptions {
  /// By default they are all of the array's.
  std::optional<std::vector<int>> axes{};
  /// Whether the values on the other side of the spectrum are real. The spectrum then has only the
  /// frequencies from 0 up along the last of `axes`.
  bool real{false};
  bool inverse{false};
  /// How many values a real inverse gives along that axis, for a spectrum of m: 2m - 1, or by
  /// default 2m - 2.
  std::optional<std::int64_t> length{};
};

/// `numpy.fft.fftn`, `ifftn`, `rfftn` or `irfftn`, in single precision if that holds the input
/// exactly and else in double. Axes that a chunk cannot hold together take further passes, through
/// host memory or scratch files, and so does a single axis that is too long. A transformed axis
/// `x` becomes `freq_x`, with its frequencies in cycles per unit as coordinates.
///
/// A GPU needs cuFFT, which is loaded when the job runs. Without it, that fails with a DeviceError.
/// @throws UsageError for an axis that is absent, named twice or empty, for a real transform of
/// complex numbers, or for a length that does not suit.
AnyArray fft(const AnyArray& array, const FftOptions& options = {});

}  // namespace headrace
