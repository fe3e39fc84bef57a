// Steps that gather values along axes.

#include <memory>

#include <headrace/project.hpp>
#include <headrace/scan.hpp>
#include <headrace/sort.hpp>

#include "origin.hpp"
#include "step.hpp"

namespace headrace::cli {
namespace {

void add_reduce(CLI::App& app, Request& request) {
  struct Settings {
    Statistic statistic{};
    std::optional<std::vector<AxisName>> axes;
    std::optional<std::string> weights;
    bool keepdims = false;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step = add_step(app, request, "reduce", "Project along axes, leaving NaN out",
                            "scan.h5::/data --op mean --axis 0 -o mean.h5");
  add_option(step, "--op", "NAME", settings->statistic,
             one_of<Statistic>({{"sum", Statistic::sum},
                                {"mean", Statistic::mean},
                                {"min", Statistic::min},
                                {"max", Statistic::max},
                                {"std", Statistic::std},
                                {"var", Statistic::var},
                                {"median", Statistic::median},
                                {"count", Statistic::count}}),
             "sum, mean, min, max, std, var, median or count")
      ->required();
  add_option(step, "--axis", "AXIS,...", settings->axes, parse_axes, "All by default");
  add_option(step, "--weights", "SOURCE", settings->weights, std::identity{},
             "For sum, mean, std and var; they are broadcast");
  step.add_flag("--keepdims", settings->keepdims, "Keep the axes, with a length of 1");
  on_parse(step, request, [settings](const AnyArray& array, const Request& whole) {
    const auto& [statistic, axes, weights, keepdims] = *settings;
    return project(
        array, statistic, axes ? std::optional(axes_in(array, *axes)) : std::nullopt,
        {weights ? std::optional(open_companion(whole, *weights)) : std::nullopt, keepdims});
  });
}

void add_bin(CLI::App& app, Request& request) {
  struct Settings {
    PerAxis<std::int64_t> factor;
    Statistic statistic = Statistic::mean;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step =
      add_step(app, request, "bin", "Join blocks, leaving NaN out and dropping the remainder",
               "scan.h5::/data --factor 1,2,2 -o small.h5");
  add_option(step, "--factor", "N,...", settings->factor, parse_per_axis<std::int64_t>,
             "One value, one for each axis, or values by name: time=4")
      ->required();
  add_option(step, "--op", "NAME", settings->statistic,
             one_of<Statistic>({{"sum", Statistic::sum},
                                {"mean", Statistic::mean},
                                {"min", Statistic::min},
                                {"max", Statistic::max}}),
             "mean (the default), sum, min or max");
  computes(step, request, [settings](const AnyArray& array) {
    return bin(array, settings->factor, settings->statistic);
  });
}

void add_cumsum(CLI::App& app, Request& request) {
  const auto axis = std::make_shared<std::optional<AxisName>>();
  CLI::App& step = add_step(app, request, "cumsum", "Give running sums, as numpy.cumsum does",
                            "scan.h5::/data --axis 0 -o dose.h5");
  add_option(step, "--axis", "AXIS", *axis, parse_axis, "The array is flattened without it");
  computes(step, request, [axis](const AnyArray& array) {
    return cumsum(array, *axis ? std::optional((*axis)->in(array)) : std::nullopt);
  });
}

}  // namespace

void add_gathering_steps(CLI::App& app, Request& request) {
  add_reduce(app, request);
  add_bin(app, request);
  add_cumsum(app, request);
  computes(add_step(app, request, "sort", "Sort all values, with NaN last",
                    "scan.h5::/data -o sorted.h5"),
           request, [](const AnyArray& input) { return sort(input); });
}

}  // namespace headrace::cli
