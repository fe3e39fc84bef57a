// Steps in which a value depends on its neighbours.

#include <memory>

#include <headrace/filters.hpp>
#include <headrace/gaussian.hpp>
#include <headrace/heat.hpp>

#include "step.hpp"

namespace headrace::cli {
namespace {

struct Window {
  WindowSize size;
  BoundaryChoice boundary;
  std::optional<long double> threshold;
  bool skip_nan = false;
};

void add_skip_nan(CLI::App& step, bool& skip_nan) {
  step.add_flag("--skip-nan", skip_nan, "Leave NaN out of each window, so that gaps close");
}

CLI::App& add_window_step(CLI::App& app, Request& request, const std::string& name,
                          const std::string& help, Window& window) {
  CLI::App& step =
      add_step(app, request, name, help + ", as scipy.ndimage." + name + "_filter does",
               "scan.h5::/data --size 1,3,3 -o filtered.h5");
  add_option(step, "--size", "N,...", window.size, parse_per_axis<std::int64_t>,
             "One value, one for each axis, or values by name: y=3,x=3")
      ->required();
  add_boundary_options(step, window.boundary);
  add_skip_nan(step, window.skip_nan);
  return step;
}

void add_separable(CLI::App& app, Request& request, const std::string& name,
                   const std::string& help,
                   AnyArray (*filter)(const AnyArray&, const WindowSize&, Boundary, bool)) {
  const auto window = std::make_shared<Window>();
  computes(add_window_step(app, request, name, help, *window), request,
           [window, filter](const AnyArray& array) {
             return filter(array, window->size, window->boundary.of(array), window->skip_nan);
           });
}

void add_median(CLI::App& app, Request& request) {
  const auto window = std::make_shared<Window>();
  CLI::App& step = add_window_step(app, request, "median", "Remove outliers", *window);
  add_option(step, "--threshold", "T", window->threshold, parse_element,
             "Replace only NaN, and values further than T from the median");
  computes(step, request, [window](const AnyArray& array) {
    return median_filter(array, window->size, {window->boundary.of(array), window->threshold});
  });
}

void add_gaussian(CLI::App& app, Request& request) {
  struct Settings {
    PerAxis<double> sigma;
    BoundaryChoice boundary;
    GaussianOptions options;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step =
      add_step(app, request, "gaussian", "Smooth, as scipy.ndimage.gaussian_filter does",
               "scan.h5::/data --sigma 2 -o smooth.h5");
  add_option(step, "--sigma", "X,...", settings->sigma, parse_per_axis<double>,
             "One value, one for each axis, or values by name: y=3,x=3")
      ->required();
  add_option(step, "--truncate", "X", settings->options.truncate, parse_number<double>,
             "Where the filter ends, in sigmas (4)");
  add_option(step, "--order", "N,...", settings->options.order, parse_per_axis<std::int64_t>,
             "Of the derivative along each axis (0)");
  add_boundary_options(step, settings->boundary);
  add_skip_nan(step, settings->options.skip_nan);
  computes(step, request, [settings](const AnyArray& array) {
    GaussianOptions options = settings->options;
    options.boundary = settings->boundary.of(array);
    return gaussian(array, settings->sigma, options);
  });
}

void add_heat(CLI::App& app, Request& request) {
  const auto options = std::make_shared<HeatOptions>();
  const auto boundary = std::make_shared<BoundaryChoice>();
  CLI::App& step =
      add_step(app, request, "heat", "Diffuse: u += alpha * laplace(u), step after step",
               "scan.h5::/data --steps 200 -o diffused.h5");
  add_option(step, "--steps", "N", options->steps, parse_number<std::int64_t>,
             "How many, or with --tolerance, the most");
  add_option(step, "--alpha", "X", options->alpha, parse_number<double>,
             "The rate, up to 1 / (2 * axes); by default 0.1, or that if it is less");
  add_option(step, "--tolerance", "X", options->tolerance, parse_number<double>,
             "End after a step that changes nothing by more");
  add_option(step, "--check-every", "N", options->check_every, parse_number<std::int64_t>,
             "The steps between tests of the tolerance (10)");
  add_boundary_options(step, *boundary);
  computes(step, request, [options, boundary](const AnyArray& array) {
    if (!options->steps && !options->tolerance)
      throw UsageError("heat needs --steps or --tolerance");
    HeatOptions all = *options;
    all.boundary = boundary->of(array);
    return heat(array, all);
  });
}

}  // namespace

void add_filtering_steps(CLI::App& app, Request& request) {
  add_gaussian(app, request);
  add_median(app, request);
  add_separable(app, request, "minimum", "Erode", minimum_filter);
  add_separable(app, request, "maximum", "Dilate", maximum_filter);
  add_separable(app, request, "uniform", "Average", uniform_filter);
  add_heat(app, request);
}

}  // namespace headrace::cli
