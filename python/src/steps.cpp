// The built-in steps.

#include <headrace/headrace.hpp>

#include "module.hpp"

namespace headrace::python {
namespace {

using In = const AnyArray&;
using Axes = std::optional<std::vector<int>>;
using Sizes = ByAxis<std::int64_t>;

std::optional<DType> dtype_if(const std::optional<std::string>& name) {
  return name ? std::optional(dtype_named(*name)) : std::nullopt;
}

Boundary boundary_of(const std::vector<Boundary::Mode>& modes,
                     const std::variant<std::int64_t, std::uint64_t, double>& constant) {
  const long double value = std::visit([](auto given) -> long double { return given; }, constant);
  return modes.size() == 1 ? Boundary{modes[0], value} : Boundary::for_each_axis(modes, value);
}

void bind_options(nb::module_& module) {
  nb::enum_<Boundary::Mode>(module, "Mode")
      .value("reflect", Boundary::Mode::reflect)
      .value("mirror", Boundary::Mode::mirror)
      .value("nearest", Boundary::Mode::nearest)
      .value("wrap", Boundary::Mode::wrap)
      .value("constant", Boundary::Mode::constant);
  nb::class_<Boundary>(module, "Boundary").def_static("of", boundary_of);
  nb::class_<FilterWindow>(module, "Window")
      .def_static("of_size",
                  [](const Integers& size, const Integers& origin) {
                    return FilterWindow(size).with_origin(origin);
                  })
      .def_static("of_footprint", [](const HostArray& numbers, const Integers& origin) {
        return FilterWindow::of_footprint(numbers).with_origin(origin);
      });
  nb::enum_<Statistic>(module, "Statistic")
      .value("sum", Statistic::sum)
      .value("mean", Statistic::mean)
      .value("min", Statistic::min)
      .value("max", Statistic::max)
      .value("var", Statistic::var)
      .value("std", Statistic::std)
      .value("median", Statistic::median)
      .value("count", Statistic::count)
      .value("argmin", Statistic::argmin)
      .value("argmax", Statistic::argmax)
      .value("percentile", Statistic::percentile);
  nb::enum_<Period>(module, "Period")
      .value("year", Period::year)
      .value("month", Period::month)
      .value("day", Period::day)
      .value("dayofyear", Period::day_of_year)
      .value("hour", Period::hour);
  nb::class_<Groups>(module, "Groups")
      .def_static("of_keys", [](In keys, std::int64_t count) { return Groups{keys, count}; })
      .def_static("of_dates", [](In array, const std::string& coordinate, Period period) {
        return calendar_groups(array, coordinate, period);
      });
  const nb::class_<AnyList> list(module, "List");
}

void bind_moving(nb::module_& module) {
  module.def("slice",
             [](In a, const Integers& first, const Integers& counts, const Integers& steps) {
               return slice(a, {Index(first), Shape(counts)}, Index(steps));
             });
  module.def("plane", [](In a, int axis, std::int64_t index) { return plane(a, axis, index); });
  module.def("take", [](In a, const Integers& indices) { return take(a, indices); });
  module.def("reshape", [](In a, const Integers& shape) { return reshape(a, Shape(shape)); });
  module.def("transpose", [](In a, const std::vector<int>& axes) { return transpose(a, axes); });
  module.def("broadcast_to",
             [](In a, const Integers& shape) { return broadcast_to(a, Shape(shape)); });
  module.def("concatenate",
             [](const std::vector<AnyArray>& all, int axis) { return concatenate(all, axis); });
  module.def("stack", [](const std::vector<AnyArray>& all, int axis) { return stack(all, axis); });
  module.def("align", headrace::align);
  module.def("by_position", [](In a) { return by_position(a); });
  module.def("sort", [](In a) { return sort(a); });
  module.def("select", [](In values, In mask) { return select(values, mask); });
  module.def("argwhere", [](In a) -> AnyList { return argwhere(a); });
}

void bind_arithmetic(nb::module_& module) {
  module.def(
      "calc",
      [](const std::string& expression, const std::map<std::string, AnyArray>& arrays,
         const std::optional<std::string>& dtype) {
        return calc(expression, arrays, {dtype_if(dtype)});
      },
      nb::arg("expression"), nb::arg("arrays"), nb::arg("dtype").none());
  module.def("cast", [](In a, const std::string& dtype) { return cast(a, dtype_named(dtype)); });
  module.def(
      "project",
      [](In a, Statistic statistic, const Axes& axes, bool keepdims, bool skip_nan,
         const std::vector<double>& q, const std::optional<AnyArray>& weights,
         const std::optional<Groups>& by) {
        return project(a, statistic, axes, {weights, keepdims, by, q, skip_nan});
      },
      nb::arg("array"), nb::arg("statistic"), nb::arg("axes").none(), nb::arg("keepdims"),
      nb::arg("skip_nan") = true, nb::arg("q") = std::vector<double>(),
      nb::arg("weights") = nb::none(), nb::arg("by") = nb::none());
  module.def("bin", [](In a, const Sizes& factor, Statistic statistic) {
    return bin(a, per_axis(factor), statistic);
  });
  module.def("cumsum", [](In a, int axis) { return cumsum(a, axis); });
  module.def(
      "fft",
      [](In a, const std::vector<int>& axes, bool real, bool inverse,
         std::optional<std::int64_t> length) { return fft(a, {axes, real, inverse, length}); },
      nb::arg("array"), nb::arg("axes"), nb::arg("real"), nb::arg("inverse"),
      nb::arg("length").none());
  module.def("flatfield",
             [](In frames, In dark, In flat) { return flatfield(frames, dark, flat); });
}

void bind_images(nb::module_& module) {
  using Window = const FilterWindow&;
  using Edge = const Boundary&;
  module.def("gaussian", [](In a, const std::vector<double>& sigma, const Integers& order,
                            const Integers& radius, double truncate, Edge boundary) {
    return gaussian(a, sigma, {boundary, truncate, order, false, radius});
  });
  module.def("minimum_filter", [](In a, Window window, Edge boundary) {
    return minimum_filter(a, window, boundary);
  });
  module.def("maximum_filter", [](In a, Window window, Edge boundary) {
    return maximum_filter(a, window, boundary);
  });
  module.def("uniform_filter", [](In a, Window window, Edge boundary) {
    return uniform_filter(a, window, boundary);
  });
  module.def("median_filter", [](In a, Window window, Edge boundary) {
    return median_filter(a, window, {boundary});
  });
  module.def("rank_filter", [](In a, std::int64_t rank, Window window, Edge boundary) {
    return rank_filter(a, rank, window, boundary);
  });
  module.def("percentile_filter", [](In a, double percentile, Window window, Edge boundary) {
    return percentile_filter(a, percentile, window, boundary);
  });
  module.def("convolve", [](In a, In kernel, const Integers& origin, Edge boundary) {
    return convolve(a, kernel, {boundary, origin});
  });
  module.def("correlate", [](In a, In kernel, const Integers& origin, Edge boundary) {
    return correlate(a, kernel, {boundary, origin});
  });
  module.def("affine",
             [](In a, const std::vector<double>& matrix, const std::vector<double>& offset,
                const Integers& shape, int order, Edge boundary) {
               return affine(a, matrix, {offset, Shape(shape), order, boundary});
             });
  module.def("zoom", [](In a, const std::vector<double>& factor, int order, Edge boundary) {
    return zoom(a, factor, {order, boundary});
  });
  module.def("label", [](In a, int connectivity) { return label(a, connectivity); });
  module.def("distance", [](In a, const std::vector<double>& spacing) {
    return distance(a, {spacing, DType::float64});
  });
  module.def("regions", regions, nb::arg("labels"), nb::arg("values").none());
}

}  // namespace

void bind_steps(nb::module_& module) {
  bind_options(module);
  bind_moving(module);
  bind_arithmetic(module);
  bind_images(module);
}

}  // namespace headrace::python
