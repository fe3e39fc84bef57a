#include "skipping_nan.hpp"

#include <cmath>

#include <headrace/calc.hpp>
#include <headrace/metadata.hpp>

#include "sums.hpp"

namespace headrace::kernels {

AnyArray average_skipping_nan(const AnyArray& array, const Boundary& boundary,
                              const AveragingFilter& filter) {
  const bool is_known_outside = !std::isnan(boundary.value);
  if (!is_real(array.dtype()) && is_known_outside) return filter(array, boundary);

  const auto filtered = [&](const char* expression, long double outside) {
    Boundary own = boundary;
    own.value = is_known_outside ? outside : 0;
    return filter(calc(expression, {{"x", array}}, {real_for(array.dtype())}), own);
  };
  return calc("sum / weight", {{"sum", filtered("where(isnan(x), 0, x)", boundary.value)},
                               {"weight", filtered("x == x", 1)}})
      .with_metadata(array.metadata().compute(Meaning::same_quantity));
}

}  // namespace headrace::kernels
