#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include <headrace/index.hpp>

namespace headrace {

/// What lies beyond an array's edge, with SciPy's names and meanings.
struct Boundary {
  enum class Mode : std::uint8_t {
    reflect,   ///< `c b a | a b c`
    mirror,    ///< `d c b | a b c`
    nearest,   ///< `a a a | a b c`
    wrap,      ///< `x y z | a b c`
    constant,  ///< `k k k | a b c`
  };

  using Modes = std::array<Mode, max_rank>;

  Mode mode = Mode::reflect;
  /// Only `constant` uses it. It is converted to the array's type, and holds every 64-bit integer
  /// exactly.
  long double value = 0;
  /// If it is set, it has a mode for each axis in place of `mode`. `for_each_axis` sets it.
  std::optional<Modes> per_axis{};
  std::optional<int> rank{};  ///< It says how many of those modes were given.

  /// Makes one with a mode for each axis. It needs as many as the array has axes.
  /// @throws UsageError past `max_rank`.
  static Boundary for_each_axis(const std::vector<Mode>& modes, long double value = 0);

  [[nodiscard]] constexpr Mode along(int axis) const { return per_axis ? (*per_axis)[axis] : mode; }

  [[nodiscard]] constexpr Modes modes() const {
    Modes all{};
    for (int axis = 0; axis < max_rank; ++axis) all[axis] = along(axis);
    return all;
  }

  [[nodiscard]] constexpr bool has_constant() const {
    bool found = false;
    for (const Mode each : modes()) found = found || each == Mode::constant;
    return found;
  }

  static const Boundary reflect, mirror, nearest, wrap;
  static constexpr Boundary constant(long double value = 0) { return {Mode::constant, value}; }
};

inline constexpr Boundary Boundary::reflect{Mode::reflect};
inline constexpr Boundary Boundary::mirror{Mode::mirror};
inline constexpr Boundary Boundary::nearest{Mode::nearest};
inline constexpr Boundary Boundary::wrap{Mode::wrap};

namespace toolkit {

inline constexpr std::int64_t outside = -1;

HEADRACE_HD constexpr std::int64_t modulo(std::int64_t position, std::int64_t period) {
  const std::int64_t remainder = position % period;
  return remainder < 0 ? remainder + period : remainder;
}

/// The element of an axis that stands at `position`, however far out, or `outside`.
HEADRACE_HD constexpr std::int64_t fold(std::int64_t position, std::int64_t extent,
                                        Boundary::Mode mode) {
  using Mode = Boundary::Mode;
  if (position >= 0 && position < extent) return position;
  if (mode == Mode::constant) return outside;
  if (mode == Mode::nearest || extent == 1) return position < 0 ? 0 : extent - 1;
  if (mode == Mode::wrap) return modulo(position, extent);

  const bool repeats_edge = mode == Mode::reflect;
  const std::int64_t period = repeats_edge ? 2 * extent : 2 * extent - 2;
  const std::int64_t phase = modulo(position, period);
  return phase < extent ? phase : period - phase - (repeats_edge ? 1 : 0);
}

}  // namespace toolkit
}  // namespace headrace
