// Steps in which a value depends on its neighbours.

#include <memory>

#include <headrace/convolve.hpp>
#include <headrace/filters.hpp>
#include <headrace/gaussian.hpp>
#include <headrace/heat.hpp>

#include "origin.hpp"
#include "step.hpp"

namespace headrace::cli {
namespace {

struct WindowChoice {
  /// @throws UsageError unless there is either a size or a footprint.
  [[nodiscard]] FilterWindow in(const AnyArray& array, const Request& whole) const {
    if (size && !footprint) return FilterWindow(*size).with_origin(origin);
    if (size || !footprint) throw UsageError("give either --size or --footprint");
    return FilterWindow::of_footprint(
               values_of(whole, "--footprint", window_for(array, open_labels(whole, *footprint))))
        .with_origin(origin);
  }

  std::optional<WindowSize> size;
  std::optional<std::string> footprint;
  PerAxis<std::int64_t> origin;
  BoundaryChoice boundary;
  bool skip_nan = false;
};

void add_skip_nan(CLI::App& step, bool& skip_nan) {
  step.add_flag("--skip-nan", skip_nan, "Leave NaN out of each window, so that gaps close");
}

void add_origin(CLI::App& step, PerAxis<std::int64_t>& origin) {
  add_option(step, "--origin", "N,...", origin, parse_per_axis<std::int64_t>,
             "Shift the window, as in SciPy (0)");
}

using WindowFilter =
    std::function<AnyArray(const AnyArray&, const FilterWindow&, Boundary, bool skip_nan)>;

CLI::App& add_window_step(CLI::App& app, Request& request, const std::string& name,
                          const std::string& help, const WindowFilter& filter,
                          const std::string& more_options = "") {
  const auto window = std::make_shared<WindowChoice>();
  CLI::App& step =
      add_step(app, request, name, help + ", as scipy.ndimage." + name + "_filter does",
               "scan.h5::/data --size 1,3,3" + more_options + " -o filtered.h5");
  CLI::Option* size =
      add_option(step, "--size", "N,...", window->size, parse_per_axis<std::int64_t>,
                 "One value, one for each axis, or values by name: y=3,x=3");
  size->required();
  add_option(step, "--footprint", "SOURCE", window->footprint, std::identity{},
             "Instead: the neighbours at which this is not zero")
      ->each([size](const std::string&) { size->required(false); });
  add_origin(step, window->origin);
  add_boundary_options(step, window->boundary);
  add_skip_nan(step, window->skip_nan);
  on_parse(step, request, [window, filter](const AnyArray& array, const Request& whole) {
    return filter(array, window->in(array, whole), window->boundary.of(array), window->skip_nan);
  });
  return step;
}

void add_separable(CLI::App& app, Request& request, const std::string& name,
                   const std::string& help,
                   AnyArray (*filter)(const AnyArray&, const FilterWindow&, Boundary, bool)) {
  add_window_step(app, request, name, help, filter);
}

void add_median(CLI::App& app, Request& request) {
  const auto threshold = std::make_shared<std::optional<long double>>();
  const auto filter = [threshold](const AnyArray& array, const FilterWindow& window,
                                  Boundary boundary, bool) {
    return median_filter(array, window, {boundary, *threshold});
  };
  add_option(add_window_step(app, request, "median", "Remove outliers", filter), "--threshold", "T",
             *threshold, parse_element,
             "Replace only NaN, and values further than T from the median");
}

void add_rank(CLI::App& app, Request& request) {
  struct Settings {
    std::optional<std::int64_t> rank;
    std::optional<double> percentile;
  };
  const auto settings = std::make_shared<Settings>();
  const auto filter = [settings](const AnyArray& array, const FilterWindow& window,
                                 Boundary boundary, bool) {
    const auto& [rank, percentile] = *settings;
    if (rank && !percentile) return rank_filter(array, *rank, window, boundary);
    if (percentile && !rank) return percentile_filter(array, *percentile, window, boundary);
    throw UsageError("rank needs either --rank or --percentile");
  };
  CLI::App& step =
      add_window_step(app, request, "rank", "Select by order", filter, " --percentile 20");
  add_option(step, "--rank", "N", settings->rank, parse_number<std::int64_t>,
             "0 is the lowest value of a window, and -1 the highest");
  add_option(step, "--percentile", "P", settings->percentile, parse_number<double>,
             "Instead of a rank");
}

void add_convolve(CLI::App& app, Request& request) {
  struct Settings {
    std::string kernel;
    BoundaryChoice boundary;
    ConvolveOptions options;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step =
      add_step(app, request, "convolve", "Apply any kernel, as scipy.ndimage.convolve does",
               "scan.h5::/data --kernel psf.npy -o blurred.h5");
  add_option(step, "--kernel", "SOURCE", settings->kernel, std::identity{},
             "With fewer axes than the array, it spans the last ones")
      ->required();
  add_origin(step, settings->options.origin);
  add_boundary_options(step, settings->boundary);
  add_skip_nan(step, settings->options.skip_nan);
  on_parse(step, request, [settings](const AnyArray& array, const Request& whole) {
    ConvolveOptions options = settings->options;
    options.boundary = settings->boundary.of(array);
    return convolve(array, open_labels(whole, settings->kernel), options);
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
  add_option(step, "--radius", "N,...", settings->options.radius, parse_per_axis<std::int64_t>,
             "Instead, where it ends in elements");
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
  add_rank(app, request);
  add_separable(app, request, "minimum", "Erode", minimum_filter);
  add_separable(app, request, "maximum", "Dilate", maximum_filter);
  add_separable(app, request, "uniform", "Average", uniform_filter);
  add_convolve(app, request);
  add_heat(app, request);
}

}  // namespace headrace::cli
