// Steps that find and measure the objects in a mask.

#include <memory>

#include <headrace/distance.hpp>
#include <headrace/label.hpp>
#include <headrace/regions.hpp>

#include "origin.hpp"
#include "step.hpp"

namespace headrace::cli {
namespace {

void add_label(CLI::App& app, Request& request) {
  const auto connectivity = std::make_shared<int>(1);
  CLI::App& step =
      add_step(app, request, "label", "Number connected components, as scipy.ndimage.label does",
               "mask.h5::/data --connectivity 3 -o labels.h5");
  add_option(step, "--connectivity", "N", *connectivity, parse_number<int>,
             "From 1 for faces (the default) to the number of axes, for corners too");
  sets_scale(step, request);
  computes(step, request,
           [connectivity](const AnyArray& array) { return label(array, *connectivity); });
}

void add_regions(CLI::App& app, Request& request) {
  const auto values = std::make_shared<std::optional<std::string>>();
  CLI::App& step =
      add_step(app, request, "regions", "Give a table of each label's count, centroid and box",
               "labels.h5::/data --values scan.h5::/data -o objects.csv");
  add_option(step, "--values", "SOURCE", *values, std::identity{},
             "Add their sum, mean, min and max");
  step.callback([&request, values] {
    // The source of the values is open before the last step checks --invalid against all sources.
    request.steps.emplace_back([values](const AnyArray& labels, const Request& whole) {
      if (*values) open_companion(whole, **values);
      return labels;
    });
    request.table = [values](const AnyArray& labels, const Request& whole) {
      return regions(labels,
                     *values ? std::optional(open_companion(whole, **values)) : std::nullopt)
          .then([&whole](const AnyArray& table) { return whole.with_attributes(table); });
    };
  });
}

void add_distance(CLI::App& app, Request& request) {
  const auto spacing = std::make_shared<PerAxis<double>>(1);
  CLI::App& step = add_step(
      app, request, "distance",
      "Give the distance to the nearest zero, as scipy.ndimage.distance_transform_edt does",
      "mask.h5::/data --spacing 2,0.5,0.5 -o distance.h5");
  add_option(step, "--spacing", "X,...", *spacing, parse_per_axis<double>,
             "Between neighbours: one value, one for each axis, or values by name (1)");
  sets_scale(step, request);
  on_parse(step, request, [spacing](const AnyArray& array, const Request& whole) {
    const bool is_wide = whole.dtype == DType::float64;
    return distance(array, {*spacing, is_wide ? whole.dtype : std::nullopt});
  });
}

}  // namespace

void add_object_steps(CLI::App& app, Request& request) {
  add_label(app, request);
  add_regions(app, request);
  add_distance(app, request);
}

}  // namespace headrace::cli
