// Steps whose result is for people.

#include <iostream>
#include <memory>

#include <headrace/histogram.hpp>
#include <headrace/percentiles.hpp>
#include <headrace/rescale.hpp>
#include <headrace/stats.hpp>

#include "histogram_printing.hpp"
#include "origin.hpp"
#include "output_file.hpp"
#include "run_job.hpp"
#include "stats_printing.hpp"
#include "step.hpp"

namespace headrace::cli {
namespace {

void add_stats(CLI::App& app, Request& request) {
  const auto wanted = std::make_shared<std::vector<double>>();
  CLI::App& step =
      add_step(app, request, "stats", "Print the count, range, sum, mean and standard deviation",
               "scan.h5::/data --percentiles 1,50,99 --json");
  add_option(step, "--percentiles", "P,...", *wanted, parse_list<double>,
             "Exact, by NumPy's linear rule");
  step.callback([&request, wanted] {
    request.ending = [wanted](Job& job, const AnyArray& array, const Request&) -> Request::Printer {
      const auto summary = job.compute(stats(array));
      const auto found =
          wanted->empty() ? std::nullopt : std::optional(job.compute(percentiles(array, *wanted)));
      return [=](bool json) {
        const Percentiles all{*wanted, found ? found->get() : std::vector<double>{}};
        std::cout << (json ? stats_as_json : stats_as_text)(array, summary.get(), all);
      };
    };
  });
}

struct HistogramSettings {
  int bins = 10;
  std::optional<std::pair<double, double>> range;
  std::optional<std::string> plot;
  std::optional<std::string> weights;
};

Reduction<Bins> bins_of(const HistogramSettings& settings, const AnyArray& array,
                        const Request& whole) {
  const auto as_bins = [](const auto& found) {
    const auto& [heights, edges] = found;
    return Bins{
        HostArray({heights.begin(), heights.end()}, dtype_of<std::decay_t<decltype(heights[0])>>),
        edges};
  };
  if (!settings.weights) return histogram(array, settings.bins, settings.range).then(as_bins);
  return weighted_histogram(array, open_companion(whole, *settings.weights), settings.bins,
                            settings.range)
      .then(as_bins);
}

Request::Printer end_with_histogram(const HistogramSettings& settings, Job& job,
                                    const AnyArray& array, const Request& whole) {
  if (settings.plot) require_destination(*settings.plot, svg_format);
  if (whole.destination && !whole.opened_destination)
    whole.opened_destination = open_destination(whole);
  return [plot = settings.plot, result = job.compute(bins_of(settings, array, whole)), &whole,
          units = array.metadata().attributes.text("units")](bool json) {
    if (whole.destination)
      side_runtime(whole).write(whole.with_attributes(histogram_as_array(result.get(), units)),
                                whole.opened_destination);
    if (json || !whole.destination)
      std::cout << (json ? histogram_as_json : histogram_as_bars)(result.get());
    if (plot) save(*plot, svg_format, histogram_as_svg(result.get()));
  };
}

void add_histogram(CLI::App& app, Request& request) {
  const auto settings = std::make_shared<HistogramSettings>();
  CLI::App& step =
      add_step(app, request, "histogram", "Count values in bins, as numpy.histogram does",
               "scan.h5::/data --bins 40 --plot histogram.svg -o histogram.csv");
  add_option(step, "--bins", "N", settings->bins, parse_number<int>, "How many (10)");
  add_option(step, "--range", "LO,HI", settings->range, parse_pair,
             "That of the finite values by default, which takes a pass more");
  add_option(step, "--weights", "SOURCE", settings->weights, std::identity{},
             "Sum these instead of counting; they are broadcast");
  add_option(step, "--plot", "F.svg", settings->plot, std::identity{}, "Save a plot");
  step.callback([&request, settings] {
    request.ending_takes_destination = true;
    request.ending = [settings](Job& job, const AnyArray& array, const Request& whole) {
      return end_with_histogram(*settings, job, array, whole);
    };
  });
}

void add_preview(CLI::App& app, Request& request) {
  struct Settings {
    AxisName axis{"0"};
    std::optional<std::int64_t> index;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step =
      add_step(app, request, "preview", "Give one plane as an image, with its contrast stretched",
               "scan.h5::/data --axis 1 -o sinogram.png");
  add_option(step, "--axis", "AXIS", settings->axis, parse_axis, "Which the plane cuts (0)");
  add_option(step, "--index", "N", settings->index, parse_number<std::int64_t>,
             "The middle one by default");
  sets_scale(step, request);
  computes(step, request, [settings](const AnyArray& array) {
    return preview(array, settings->axis.in(array), settings->index);
  });
}

}  // namespace

void add_ending_steps(CLI::App& app, Request& request) {
  add_stats(app, request);
  add_histogram(app, request);
  add_preview(app, request);
}

}  // namespace headrace::cli
