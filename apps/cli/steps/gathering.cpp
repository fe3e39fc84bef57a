// Steps that gather values along axes.

#include <memory>

#include <headrace/align.hpp>
#include <headrace/project.hpp>
#include <headrace/scan.hpp>
#include <headrace/sort.hpp>

#include "origin.hpp"
#include "step.hpp"

namespace headrace::cli {
namespace {

/// Takes `time.month` and its like, or else the location of keys, which are read to find the
/// largest.
Groups groups_for(const std::string& text, const AnyArray& array, const Request& whole) {
  static const std::map<std::string, Period> periods{{"year", Period::year},
                                                     {"month", Period::month},
                                                     {"day", Period::day},
                                                     {"dayofyear", Period::day_of_year},
                                                     {"hour", Period::hour}};
  const std::size_t dot = text.rfind('.');
  std::error_code unseen;
  if (dot != std::string::npos && text.find("::") == std::string::npos &&
      !std::filesystem::exists(text, unseen)) {
    // The spelling of xarray is time.dt.month.
    const std::string name = text.substr(0, dot - (text.substr(0, dot).ends_with(".dt") ? 3 : 0));
    const std::string part = text.substr(dot + 1);
    if (periods.contains(part) || array.metadata().variable(name) != nullptr)
      return calendar_groups(array, name, one_of(periods)(part));
  }
  AnyArray keys = open_labels(whole, text);
  if (whole.by_position) keys = by_position(keys);
  return {keys, side_runtime(whole).compute(group_count(keys))};
}

void add_reduce(CLI::App& app, Request& request) {
  struct Settings {
    Statistic statistic{};
    std::optional<std::vector<AxisName>> axes;
    std::optional<std::string> weights;
    std::optional<std::string> by;
    ProjectOptions options;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step =
      add_step(app, request, "reduce", "Project along axes or by groups, leaving NaN out",
               "scan.h5::/data --op mean --axis 0 -o mean.h5");
  add_option(step, "--op", "NAME", settings->statistic,
             one_of<Statistic>({{"sum", Statistic::sum},
                                {"mean", Statistic::mean},
                                {"min", Statistic::min},
                                {"max", Statistic::max},
                                {"std", Statistic::std},
                                {"var", Statistic::var},
                                {"median", Statistic::median},
                                {"count", Statistic::count},
                                {"argmin", Statistic::argmin},
                                {"argmax", Statistic::argmax},
                                {"percentile", Statistic::percentile}}),
             "sum, mean, min, max, std, var, median, count, argmin, argmax or percentile")
      ->required();
  add_option(step, "--axis", "AXIS,...", settings->axes, parse_axes,
             "By default those of --by, or else all");
  add_option(step, "--by", "KEYS", settings->by, std::identity{},
             "A SOURCE of integers, for a result for each; or time.year, .month, .day, .dayofyear "
             "or .hour");
  add_option(step, "--q", "P,...", settings->options.q, parse_list<double>,
             "The percentiles, from 0 to 100; several make a new first axis");
  add_option(step, "--weights", "SOURCE", settings->weights, std::identity{},
             "For sum, mean, std and var; they are broadcast");
  step.add_flag("--keepdims", settings->options.keepdims, "Keep the axes, with a length of 1");
  on_parse(step, request, [settings](const AnyArray& array, const Request& whole) {
    auto [statistic, axes, weights, by, options] = *settings;
    if (weights) options.weights = open_companion(whole, *weights);
    if (by) options.by = groups_for(*by, array, whole);
    return project(array, statistic, axes ? std::optional(axes_in(array, *axes)) : std::nullopt,
                   options);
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
