// Steps that give the values on another grid, or as frequencies.

#include <memory>

#include <headrace/fft.hpp>
#include <headrace/resample.hpp>

#include "step.hpp"

namespace headrace::cli {
namespace {

void add_order(CLI::App& step, int& order) {
  add_option(step, "--order", "N", order, parse_number<int>,
             "0 for the nearest element, 1 for linear (the default) or 3 for cubic");
}

/// Rows may be set apart by brackets or semicolons, as Python and MATLAB print them.
std::vector<double> parse_matrix(std::string text) {
  std::erase_if(text, [](char letter) {
    return std::string_view("[]()").find(letter) != std::string_view::npos;
  });
  std::ranges::replace(text, ';', ',');
  return parse_list<double>(text);
}

void add_affine(CLI::App& app, Request& request) {
  struct Settings {
    std::vector<double> matrix;
    BoundaryChoice boundary{Boundary::Mode::constant};
    AffineOptions options;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step = add_step(
      app, request, "affine", "Rotate, shear or shift, as scipy.ndimage.affine_transform does",
      "scan.h5::/data --matrix 1,0,0,0,1,0,-0.5,0,1 --shape 200,512,612 -o deskewed.h5");
  add_option(step, "--matrix", "X,...", settings->matrix, parse_matrix,
             "By rows; it turns a position in the result into one in the source")
      ->required();
  add_option(step, "--offset", "X,...", settings->options.offset, parse_per_axis<double>,
             "It is added to that position (0)");
  add_option(step, "--shape", "N,...", settings->options.shape, parse_shape,
             "The source's by default");
  add_order(step, settings->options.order);
  add_boundary_options(step, settings->boundary);
  computes(step, request, [settings](const AnyArray& array) {
    AffineOptions options = settings->options;
    options.boundary = settings->boundary.of(array);
    return affine(array, settings->matrix, options);
  });
}

void add_zoom(CLI::App& app, Request& request) {
  struct Settings {
    PerAxis<double> factor;
    BoundaryChoice boundary{Boundary::Mode::constant};
    int order = ZoomOptions{}.order;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step = add_step(app, request, "zoom", "Enlarge or shrink, as scipy.ndimage.zoom does",
                            "scan.h5::/data --factor 2.5,1,1 -o isotropic.h5");
  add_option(step, "--factor", "X,...", settings->factor, parse_per_axis<double>,
             "One value, one for each axis, or values by name: z=2.5")
      ->required();
  add_order(step, settings->order);
  add_boundary_options(step, settings->boundary);
  computes(step, request, [settings](const AnyArray& array) {
    return zoom(array, settings->factor, {settings->order, settings->boundary.of(array)});
  });
}

void add_fft(CLI::App& app, Request& request) {
  struct Settings {
    std::optional<std::vector<AxisName>> axes;
    FftOptions options;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step =
      add_step(app, request, "fft", "Give the Fourier transform, as numpy.fft.fftn does",
               "scan.h5::/data --real --axes 1,2 then calc 'abs(x)**2' -o power.h5");
  add_option(step, "--axes,--axis", "AXIS,...", settings->axes, parse_axes, "All by default");
  step.add_flag("--real", settings->options.real, "As rfftn, with half of the last axis");
  step.add_flag("--inverse", settings->options.inverse, "As ifftn, or with --real as irfftn");
  add_option(step, "--length", "N", settings->options.length, parse_number<std::int64_t>,
             "Of the last axis after --real --inverse, if that is odd");
  sets_scale(step, request);
  computes(step, request, [settings](const AnyArray& array) {
    FftOptions options = settings->options;
    if (settings->axes) options.axes = axes_in(array, *settings->axes);
    return fft(array, options);
  });
}

}  // namespace

void add_resampling_steps(CLI::App& app, Request& request) {
  add_affine(app, request);
  add_zoom(app, request);
  add_fft(app, request);
}

}  // namespace headrace::cli
