#include "step.hpp"

#include "origin.hpp"

namespace headrace::cli {

CLI::App& add_step(CLI::App& app, Request& request, const std::string& name,
                   const std::string& help, const std::string& example) {
  CLI::App& step = add_command(app, name, help, example);
  if (request.origin) return step;
  const auto take = [&request](const std::vector<std::string>& locations) {
    request.locations = locations;
    request.origin = open_origin;
    request.streams = locations[0] == "-";
  };
  step.add_option_function<std::vector<std::string>>(
          "SOURCE", take, "FILE::DATASET[SLICES], a series, or - with --raw")
      ->type_name("")
      ->required();
  return step;
}

void on_parse(CLI::App& step, Request& request, const Request::Step& compute) {
  step.callback([&request, compute] {
    request.computes = true;
    request.steps.push_back(compute);
  });
}

void computes(CLI::App& step, Request& request,
              const std::function<AnyArray(const AnyArray&)>& compute) {
  on_parse(step, request,
           [compute](const AnyArray& array, const Request& /*whole*/) { return compute(array); });
}

void sets_scale(CLI::App& step, Request& request) {
  step.preparse_callback(
      [&request](std::size_t) { request.last_scaling_step = request.steps.size(); });
}

void add_boundary_options(CLI::App& step, BoundaryChoice& boundary) {
  const auto parse_modes = [](const std::string& text) {
    using enum Boundary::Mode;
    return parse_each_axis<Boundary::Mode>(text, one_of<Boundary::Mode>({{"reflect", reflect},
                                                                         {"mirror", mirror},
                                                                         {"nearest", nearest},
                                                                         {"wrap", wrap},
                                                                         {"constant", constant}}));
  };
  add_option(step, "--mode", "NAME,...", boundary.modes, parse_modes,
             fmt::format("Beyond the edges: reflect, mirror, nearest, wrap or constant ({}); "
                         "one for all axes, one for each, or lon=wrap",
                         boundary.usual == Boundary::Mode::constant ? "constant" : "reflect"));
  add_option(step, "--cval", "X", boundary.value, parse_element,
             "The value for --mode constant (0)");
}

}  // namespace headrace::cli
