#include <cmath>

#include <headrace/cast.hpp>
#include <headrace/heat.hpp>
#include <headrace/iterate.hpp>
#include <headrace/map.hpp>
#include <headrace/reduce.hpp>

namespace headrace {
namespace {

template <class Real, int Rank>
struct Diffuse {
  Real alpha;

  HEADRACE_HD Real operator()(Window<Real, Rank> u) const {
    const Real centre = u.centre();
    Real laplace = 0;
    HEADRACE_UNROLL
    for (int axis = 0; axis < Rank; ++axis) {
      laplace += u.along(axis, -1) + u.along(axis, 1) - 2 * centre;
    }
    return centre + alpha * laplace;
  }
};

template <class Real>
struct ChangesMoreThan {
  double tolerance;

  HEADRACE_HD bool operator()(Real before, Real after) const {
    return std::abs(after - before) > tolerance;
  }
};

struct Either {
  HEADRACE_HD bool operator()(bool a, bool b) const { return a || b; }
};

template <class Real, int Rank = 1>
AnyArray diffuse(const Array<Real>& u, const IterateOptions<Array<Real>>& options, Real alpha) {
  if constexpr (Rank < max_rank) {
    if (u.rank() > Rank) return diffuse<Real, Rank + 1>(u, options, alpha);
  }
  return iterate<Rank>(u, options, Diffuse<Real, Rank>{alpha});
}

template <class Real>
AnyArray heat_in(const AnyArray& array, const HeatOptions& options) {
  IterateOptions<Array<Real>> iteration{
      .name = "heat",
      .steps = options.steps,
      .boundary = options.boundary,
      .check_every = options.check_every,
      .signature = signature_of(options.alpha, options.tolerance)};
  if (options.tolerance) {
    const ChangesMoreThan<Real> changes{*options.tolerance};
    iteration.until = [changes](const Array<Real>& before, const Array<Real>& after) {
      return reduce(map(before, after, changes), false, Either{}).then(std::logical_not{});
    };
  }
  return diffuse(cast<Real>(array), iteration, static_cast<Real>(options.alpha));
}

}  // namespace

AnyArray heat(const AnyArray& array, const HeatOptions& options) {
  if (!options.steps && !options.tolerance) {
    throw UsageError("heat: it would never end; give a number of steps, or a tolerance");
  }
  if (!std::isfinite(options.alpha)) throw UsageError("heat: alpha must be finite");
  if (!(options.tolerance.value_or(0) >= 0)) {
    throw UsageError("heat: the tolerance must be 0 or more");
  }
  if (array.rank() == 0) return cast(array, real_for(array.dtype()));
  return real_for(array.dtype()) == DType::float32 ? heat_in<float>(array, options)
                                                   : heat_in<double>(array, options);
}

}  // namespace headrace
