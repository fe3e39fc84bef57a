#include "commands.hpp"

#include <memory>

#include <headrace/checkup.hpp>

#include "check_cards.hpp"
#include "info.hpp"
#include "interrupt.hpp"
#include "option.hpp"
#include "printing.hpp"
#include "text.hpp"

namespace headrace::cli {
namespace {

CLI::App& add_leading(CLI::App& app, const Request& request, const std::string& name,
                      const std::string& help, const std::string& example) {
  return *add_command(app, name, help, example).preparse_callback([&request, name](std::size_t) {
    if (request.origin) throw UsageError(name + " is not a step, so it cannot follow 'then'");
    if (request.study) throw UsageError(name + " is not a job, so it cannot be scaled");
  });
}

void add_info(CLI::App& app, Request& request) {
  CLI::App& info =
      add_leading(app, request, "info",
                  "List a file's datasets with their axes, or one with its attributes", "scan.h5");
  const auto take = [&request](const std::vector<std::string>& locations) {
    request.locations = locations;
    request.command = print_info;
  };
  info.add_option_function<std::vector<std::string>>(
          "FILE", take, "A file, a Zarr store, FILE::DATASET, or a series")
      ->type_name("")
      ->required();
}

void add_doctor(CLI::App& app, Request& request) {
  const auto folder = std::make_shared<std::optional<std::string>>();
  CLI::App& doctor = add_leading(app, request, "doctor",
                                 "Measure this machine's ceilings, and say what is wrong", "/data");
  add_option(doctor, "FOLDER", "", *folder, std::identity{},
             "Whose disk to measure; by default --scratch, or the current one");
  doctor.callback([&request, folder] {
    request.command = [folder](const Request& whole) {
      print(examine_machine({.devices = whole.runtime.devices,
                             .folder = folder->value_or(whole.runtime.scratch.value_or(".")),
                             .stop = stop_on_interrupt(),
                             .exchange = whole.runtime.exchange}),
            whole.json);
    };
  });
}

void add_check(CLI::App& app, Request& request) {
  const auto settings = std::make_shared<CardCheck>();
  CLI::App& check =
      add_leading(app, request, "check",
                  "Compare the GPUs' results, try every peer route, and plot the scaling",
                  "--plot scaling.svg");
  add_option(check, "--shape", "N,...", settings->shape, parse_shape,
             "Of the test volume, which host memory holds six times (512,512,512)");
  add_option(check, "--plot", "F.svg", settings->plot, std::identity{},
             "Where to save the plot of the speedup (scaling.svg)");
  check.callback([&request, settings] {
    request.command = [settings](const Request& whole) { check_cards(whole, *settings); };
  });
}

void add_scale(CLI::App& app, Request& request) {
  const auto study = std::make_shared<Request::Study>();
  CLI::App& scale = add_leading(
      app, request, "scale", "Time the job after -- on 1 to all of --devices, keeping no output",
      "--plot scaling.svg -- gaussian scan.h5::/data --sigma 2 -o smooth.h5");
  add_option(scale, "--repeat", "N", study->repeat, parse_number<int>,
             "The timed runs on each number of devices (3)");
  scale.add_flag("--weak", study->weak, "Give each device an equal part of axis 0");
  add_option(scale, "--plot", "F.svg", study->plot, std::identity{}, "Save a plot of the speedup");
  scale.callback([&request, study] { request.study = *study; });
}

}  // namespace

void add_commands(CLI::App& app, Request& request) {
  add_info(app, request);
  add_doctor(app, request);
  add_check(app, request);
  add_scale(app, request);
}

}  // namespace headrace::cli
