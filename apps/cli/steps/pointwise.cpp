// Steps that change each value by itself.

#include <filesystem>
#include <limits>
#include <memory>

#include <headrace/calc.hpp>
#include <headrace/flatfield.hpp>
#include <headrace/rescale.hpp>
#include <headrace/toolkit/text.hpp>

#include "origin.hpp"
#include "step.hpp"

namespace headrace::cli {
namespace {

std::string calc_vocabulary() {
  constexpr std::size_t width = 76;
  std::string text =
      "Operators:\n  + - * / // % **   < <= > >= == !=   & | ^ ~ << >>\nFunctions:\n ";
  for (const std::string& name : calc_functions()) {
    if (text.size() - text.rfind('\n') + name.size() > width) text += "\n ";
    text += ' ' + name;
  }
  return text + "\nConstants:\n  pi e inf nan\n\n";
}

/// Slices and a dataset may follow the file's name, which has an ending as no variable does.
bool names_a_file(const std::string& word) {
  const std::filesystem::path file = word.substr(0, word.find_first_of(":["));
  std::error_code unseen;
  return file.has_extension() && exists(file, unseen);
}

void add_calc(CLI::App& app, Request& request) {
  struct Settings {
    std::string expression;
    std::map<std::string, std::string> sources;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step =
      add_step(app, request, "calc", "Evaluate a NumPy expression in x",
               "scan.h5::/data 'where(mask, -log(x), nan)' --with mask=mask.npy -o out.h5");
  step.footer(calc_vocabulary() + step.get_footer());
  const bool has_source = !request.origin;
  add_option(step, "EXPR", "", settings->expression, toolkit::trim,
             "Such as 'sqrt(x) * 2' or '(x > 0) & (x < 9)'")
      ->required(!has_source);
  const auto with_earlier = [&known = settings->sources, &request](const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos) throw UsageError("write NAME=SOURCE");
    const std::string name(toolkit::trim(text.substr(0, equals)));
    request.companion_locations.push_back(text.substr(equals + 1));
    auto sources = known;
    if (name != "x" && sources.emplace(name, text.substr(equals + 1)).second) return sources;
    throw UsageError("the name " + name + " is taken");
  };
  add_option(step, "--with", "NAME=SOURCE", settings->sources, with_earlier,
             "Another array, which is broadcast by the names of its axes if it has any; repeatable")
      ->trigger_on_parse();

  sets_scale(step, request);
  const auto compute = [settings, number = request.steps.size()](const AnyArray& array,
                                                                 const Request& whole) {
    std::map<std::string, AnyArray> arrays{{"x", array}};
    for (const auto& [name, location] : settings->sources)
      arrays.emplace(name, open_companion(whole, location));
    const CalcOptions options{whole.is_last(number) && !whole.packs() ? whole.dtype : std::nullopt,
                              whole.saturate, whole.dtype};
    return calc(settings->expression, arrays, options);
  };
  step.callback([&request, settings, has_source, compute] {
    // The source takes all words in a row, of which the last is the expression.
    if (has_source && settings->expression.empty()) {
      if (request.locations.size() < 2) throw UsageError("EXPR is required");
      settings->expression = toolkit::trim(request.locations.back());
      request.locations.pop_back();
      if (names_a_file(settings->expression) && !names_a_file(request.locations.back()))
        throw UsageError("calc takes its source first, as in: calc scan.h5 'x + 1'");
    }
    request.computes = true;
    request.steps.emplace_back(compute);
  });
}

std::vector<std::int64_t> image_keys_in(const Request& request, const AnyArray& array) {
  if (array.rank() != 1)
    throw UsageError(fmt::format("--image-key is a list of numbers, but its shape is {}",
                                 to_string(array.shape())));
  // A frame whose key is missing is left out, as one of any unknown key is.
  const HostArray known = values_of(
      request, "--image-key", calc("where(isnan(key), -1, key)", {{"key", array}}, {DType::int64}));
  std::vector<std::int64_t> keys(known.size());
  for (std::int64_t i = 0; std::int64_t& key : keys)
    key = static_cast<std::int64_t>(known.number(i++));
  return keys;
}

void add_flatfield(CLI::App& app, Request& request) {
  struct Settings {
    std::optional<std::string> dark;
    std::optional<std::string> flat;
    std::optional<std::string> keys;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step =
      add_step(app, request, "flatfield", "Correct frames: (x - dark) / (flat - dark)",
               "scan.h5::/data --dark scan.h5::/dark --flat scan.h5::/white -o out.h5");
  add_option(step, "--dark", "SOURCE", settings->dark, std::identity{},
             "One frame, or several to average");
  add_option(step, "--flat", "SOURCE", settings->flat, std::identity{}, "The same");
  add_option(step, "--image-key", "SOURCE", settings->keys, std::identity{},
             "Instead: 0 for each projection, 1 for a flat, 2 for a dark");

  on_parse(step, request, [settings](const AnyArray& frames, const Request& whole) {
    const auto& [dark, flat, keys] = *settings;
    if (dark && flat && !keys)
      return flatfield(frames, open_companion(whole, *dark), open_companion(whole, *flat));
    if (keys && !dark && !flat)
      return flatfield(frames, image_keys_in(whole, open_labels(whole, *keys)));
    throw UsageError("flatfield needs either --dark and --flat, or --image-key");
  });
}

struct RescaleSettings {
  std::optional<std::pair<double, double>> percentiles;
  RescaleOptions options;
  std::size_t number;  ///< Among the steps.
  bool has_dtype;      ///< Whether `--dtype` stands in this step, or before it.
};

/// Only the last step can fill an integer type. Before it, 0 to 1 would be rounded to those two.
void require_ends_for_integers(const RescaleSettings& settings, const Request& whole) {
  const bool is_scaled_again = whole.last_scaling_step > settings.number && !settings.has_dtype;
  if (settings.options.to || is_scaled_again || !whole.dtype || holds_fractions(*whole.dtype) ||
      whole.dtype == DType::boolean)
    return;
  const std::string range = dispatch(*whole.dtype, []<class T>(T) -> std::string {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_integral_v<T>)
      return fmt::format("--to {},{}", +Limits::min(), +Limits::max());
    return {};
  });
  throw UsageError(fmt::format(
      "rescale maps onto 0 and 1 unless it is the last step, and --dtype {} would leave only those "
      "two values; give it {}",
      to_string(*whole.dtype), range));
}

RescaleOptions options_of(const RescaleSettings& settings, const Request& whole) {
  RescaleOptions options = settings.options;
  if (settings.percentiles && options.from)
    throw UsageError("rescale takes either --percentiles or --from");
  if (whole.packing_attribute("_FillValue") && whole.is_last(settings.number))
    throw UsageError("rescale keeps a _FillValue of its own clear; leave out --attr _FillValue");
  if (settings.percentiles) std::tie(options.low, options.high) = *settings.percentiles;
  if (!whole.is_last(settings.number)) {
    require_ends_for_integers(settings, whole);
    if (options.to && whole.dtype && real_for(*whole.dtype) == DType::float64)
      options.dtype = DType::float64;
  } else {
    // With --saturate the ends may lie beyond the type, and the conversion then clips.
    options.dtype = options.to && whole.saturate ? DType::float64 : whole.dtype;
  }
  return options;
}

void add_rescale(CLI::App& app, Request& request) {
  const auto settings = std::make_shared<RescaleSettings>();
  CLI::App& step =
      add_step(app, request, "rescale",
               "Map two percentiles onto 0 and 1, or onto the range of an integer --dtype",
               "scan.h5::/data --percentiles 1,99 --dtype uint8 -o out.tif");
  add_option(step, "--percentiles", "LO,HI", settings->percentiles, parse_pair,
             "Of the finite values (0.1,99.9)");
  add_option(step, "--from", "LO,HI", settings->options.from, parse_pair,
             "Two values, in place of the percentiles");
  add_option(step, "--to", "LO,HI", settings->options.to, parse_pair, "What those become");
  sets_scale(step, request);
  step.callback([&request, settings] {
    settings->number = request.steps.size();
    settings->has_dtype = request.dtype.has_value();
    request.computes = true;
    request.steps.emplace_back([settings](const AnyArray& array, const Request& whole) {
      return rescale(array, options_of(*settings, whole));
    });
  });
}

}  // namespace

void add_pointwise_steps(CLI::App& app, Request& request) {
  add_calc(app, request);
  add_flatfield(app, request);
  add_rescale(app, request);
}

}  // namespace headrace::cli
