// A loop of jobs: conjugate gradients for -laplace(u) = source in any number of axes, with u zero
// outside the array, to a relative residual of 1e-5.

#include <cmath>
#include <iostream>

#include <headrace/headrace.hpp>

namespace hr = headrace;

namespace {

/// In float32, the rounding of u alone would leave a larger residual on all but small arrays.
using Vector = hr::Array<double>;

template <int Rank>
struct MinusLaplace {
  HEADRACE_HD double operator()(hr::Window<double, Rank> u) const {
    double sum = 2 * Rank * u.centre();
    for (int axis = 0; axis < Rank; ++axis) sum -= u.along(axis, -1) + u.along(axis, 1);
    return sum;
  }
};

template <int Rank = 1>
Vector minus_laplace(const Vector& u) {
  if constexpr (Rank < hr::max_rank) {
    if (u.rank() > Rank) return minus_laplace<Rank + 1>(u);
  }
  return hr::stencil(u, 1, hr::Boundary::constant(0), MinusLaplace<Rank>{});
}

struct AddScaled {
  HEADRACE_HD double operator()(double x, double y) const { return x + factor * y; }

  double factor;
};

hr::Reduction<double> dot(const Vector& x, const Vector& y) {
  return hr::reduce(std::tuple{x, y}, 0.0, std::multiplies{}, std::plus{});
}

Vector solve(hr::Runtime& runtime, const Vector& source) {
  Vector residual = runtime.persist(source);
  Vector direction = residual;
  Vector u = hr::map(residual, residual, AddScaled{-1});
  const double first = runtime.compute(dot(residual, residual));
  if (!std::isfinite(first)) throw hr::ValueError("the source has a value that is not finite");

  for (double squares = first, turn = 0; squares > 1e-10 * first;) {
    hr::Job search;
    const Vector turned = hr::map(residual, direction, AddScaled{turn});
    const Vector image = minus_laplace(turned);
    const auto kept_direction = search.persist(turned);
    const auto kept_image = search.persist(image);
    const auto curvature = search.compute(dot(turned, image));
    runtime.run(search);
    direction = kept_direction.get();

    hr::Job advance;
    const double length = squares / curvature.get();
    const Vector rest = hr::map(residual, kept_image.get(), AddScaled{-length});
    const auto kept_u = advance.persist(hr::map(u, direction, AddScaled{length}));
    const auto kept_rest = advance.persist(rest);
    const auto next = advance.compute(dot(rest, rest));
    runtime.run(advance);
    u = kept_u.get();
    residual = kept_rest.get();
    turn = next.get() / std::exchange(squares, next.get());
  }
  return u;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw hr::UsageError("usage: poisson SOURCE DESTINATION");
  hr::Runtime runtime;
  const auto source = hr::open<double>(argv[1]);
  const auto sink = hr::open_sink(argv[2]);
  std::cerr << runtime.measure([&] { runtime.write(solve(runtime, source), sink); }) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
