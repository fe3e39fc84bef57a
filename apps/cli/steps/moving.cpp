// Steps that make values, or only move them.

#include <memory>

#include <headrace/generate.hpp>
#include <headrace/join.hpp>
#include <headrace/transpose.hpp>

#include "step.hpp"

namespace headrace::cli {
namespace {

void add_generate(CLI::App& app, Request& request) {
  struct Settings {
    std::vector<std::int64_t> shape;
    Pattern pattern = Pattern::phantom;
    std::int64_t seed = 0;
  };
  const auto settings = std::make_shared<Settings>();
  CLI::App& step =
      add_command(app, "generate", "Make test data", "--shape 512,2048,2048 -o scan.h5");
  step.preparse_callback([&request](std::size_t) {
    if (request.origin) throw UsageError("generate takes no input, so it cannot follow 'then'");
  });
  add_option(step, "--shape", "N,...", settings->shape, parse_list<std::int64_t>,
             "The extent of each axis")
      ->required();
  add_option(
      step, "--pattern", "NAME", settings->pattern,
      one_of<Pattern>(
          {{"phantom", Pattern::phantom}, {"noise", Pattern::noise}, {"counts", Pattern::counts}}),
      "phantom (the default), noise or counts");
  add_option(step, "--seed", "N", settings->seed, parse_number<std::int64_t>, "For the noise (0)");
  step.callback([&request, settings] {
    request.origin = [settings](const Request& whole) {
      if (whole.raw || !whole.invalid.empty())
        throw UsageError("generate has no source, for --raw or --invalid");
      return generate(Shape(settings->shape), settings->pattern, settings->seed);
    };
  });
}

void add_transpose(CLI::App& app, Request& request) {
  const auto axes = std::make_shared<std::vector<AxisName>>();
  CLI::App& step = add_step(app, request, "transpose", "Reorder the axes, as numpy.transpose does",
                            "scan.h5::/data --axes 1,0,2 -o sinograms.h5");
  add_option(step, "--axes", "AXIS,...", *axes, parse_axes,
             "The source's axis for each of the result's; reversed by default");
  step.callback([&request, axes] {
    request.steps.emplace_back([axes](const AnyArray& array, const Request& /*whole*/) {
      return transpose(array, axes_in(array, *axes));
    });
  });
}

void add_reshape(CLI::App& app, Request& request) {
  const auto shape = std::make_shared<std::vector<std::int64_t>>();
  CLI::App& step = add_step(app, request, "reshape", "Split or join axes, as numpy.reshape does",
                            "scan.h5::/data --shape 256,-1,128,128 -o grid.h5");
  add_option(step, "--shape", "N,...", *shape, parse_list<std::int64_t>,
             "The new extents, of which one may be -1")
      ->required();
  step.callback([&request, shape] {
    request.steps.emplace_back([shape](const AnyArray& array, const Request& /*whole*/) {
      return reshape(array, Shape(*shape));
    });
  });
}

}  // namespace

void add_moving_steps(CLI::App& app, Request& request) {
  add_generate(app, request);
  add_step(app, request, "copy", "Give the same values",
           "'scan.h5::/data[100:900]' --dtype uint16 -o part.h5");
  add_transpose(app, request);
  add_reshape(app, request);
}

}  // namespace headrace::cli
