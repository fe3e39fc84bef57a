#include "check_cards.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iostream>
#include <numeric>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <headrace/checkup.hpp>
#include <headrace/filters.hpp>
#include <headrace/gaussian.hpp>
#include <headrace/generate.hpp>
#include <headrace/heat.hpp>
#include <headrace/memory.hpp>
#include <headrace/sort.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/transpose.hpp>
#include <headrace/units.hpp>

#include "interrupt.hpp"
#include "output_file.hpp"
#include "printing.hpp"

namespace headrace::cli {
namespace {

/// A job whose result has as many float32 as its input, and the same bits on like devices.
struct TestJob {
  const char* name;
  bool rounds;
  AnyArray (*build)(Runtime& runtime, const AnyArray& input);
};

/// Between them they stream with halos, exchange halos, exchange all parts, and take several
/// passes.
constexpr std::array test_jobs{
    TestJob{"gaussian", true, [](Runtime&, const AnyArray& input) { return gaussian(input, 2.0); }},
    TestJob{"heat", true,
            [](Runtime&, const AnyArray& input) {
              return heat(input, {.steps = 20, .boundary = Boundary::wrap});
            }},
    TestJob{"transpose", false,
            [](Runtime& runtime, const AnyArray& input) {
              return transpose(runtime.persist(input, {.stop = stop_on_interrupt()}));
            }},
    TestJob{"sort", false, [](Runtime&, const AnyArray& input) { return sort(input); }}};

struct Setup {
  std::string devices;
  Exchange exchange;
  bool is_like_first = true;  ///< Whether all of the devices are of the first card's model.
};

struct Outcome {
  Setup setup;
  std::set<std::string> routes{};
  std::vector<std::string> faults{};
  /// A route that fails its test pattern only now and then shows in these alone.
  std::set<std::string> warnings{};
};

using Cards = std::vector<Checkup::Gpu>;

/// A name is such as `gpu 0 (NVIDIA H100)`.
std::string model_of(const Checkup::Gpu& card) { return card.name.substr(card.name.find('(')); }

Setup setup_of(const Cards& cards, Exchange exchange, const Checkup::Gpu& first) {
  Setup setup{"", exchange};
  for (const Checkup::Gpu& card : cards) {
    setup.devices += (setup.devices.empty() ? "" : ",") + std::to_string(card.ordinal);
    setup.is_like_first = setup.is_like_first && model_of(card) == model_of(first);
  }
  return setup;
}

/// The first card's results are a reference only if it repeats them, and the CPU agrees.
std::vector<Setup> setups_for(const Cards& cards, Exchange exchange) {
  std::vector<Setup> setups{setup_of({cards[0]}, exchange, cards[0]), {"cpu", exchange, false}};
  const auto add = [&](const Cards& some, Exchange how) {
    setups.push_back(setup_of(some, how, cards[0]));
  };
  for (std::size_t card = 1; card < cards.size(); ++card) add({cards[card]}, exchange);
  for (std::size_t first = 0; first < cards.size() && cards.size() > 2; ++first) {
    for (std::size_t second = first + 1; second < cards.size(); ++second)
      add({cards[first], cards[second]}, exchange);
  }
  const Cards all = cards.size() > 1 ? cards : Cards(2, cards[0]);
  add(all, exchange);
  if (exchange != Exchange::host) add(all, Exchange::host);
  return setups;
}

/// Holds the input, and what the first card makes of it.
class Comparison {
 public:
  Comparison(RuntimeOptions options, const Shape& shape, const Setup& first)
      : options_(std::move(options)), shape_(shape) {
    Runtime runtime = runtime_for(first);
    const AnyArray noise = generate(shape, Pattern::noise);
    input_.resize(shape.product());
    write(runtime, noise, input_);
    result_.resize(input_.size());
    for (const TestJob& job : test_jobs) {
      write(runtime, job.build(runtime, input()), result_);
      references_.push_back(result_);
    }
  }

  Outcome run(const Setup& setup) {
    Outcome outcome{setup};
    try {
      Runtime runtime = runtime_for(setup);
      for (std::size_t job = 0; job < test_jobs.size(); ++job) {
        const auto& [name, rounds, build] = test_jobs.at(job);
        // No job gives a negative value, so one that writes nothing cannot pass.
        std::ranges::fill(result_, -1.0F);
        note_exchanges(write(runtime, build(runtime, input()), result_), outcome);
        const float tolerance = rounds && !setup.is_like_first ? rounding : 0;
        if (const auto count = differences_from(references_[job], tolerance); count > 0) {
          outcome.faults.push_back(
              fmt::format("{} differs in {}", name, toolkit::counted(count, "value")));
        }
      }
    } catch (const DeviceError& error) {
      outcome.faults.emplace_back(error.what());
    }
    return outcome;
  }

  /// The median takes long enough for the kernels, and not the links, to set the pace.
  Scaling scaling_on(const Setup& setup) {
    const AnyArray median = median_filter(AnyArray(memory_source(input_, shape_, Pin::yes)), 5);
    const std::shared_ptr<Sink> sink = memory_sink(result_, Pin::yes);
    const auto experiment = [&](const Trial& trial) {
      return trial.runtime.write(median, sink, {.stop = stop_on_interrupt()});
    };
    return measure_scaling(experiment, {.runtime = options_for(setup)});
  }

 private:
  /// The values are below 100, where float32 has steps of 8e-6.
  static constexpr float rounding = 5e-4F;

  [[nodiscard]] RuntimeOptions options_for(const Setup& setup) const {
    RuntimeOptions options = options_;
    options.devices = setup.devices;
    options.exchange = setup.exchange;
    return options;
  }

  [[nodiscard]] Runtime runtime_for(const Setup& setup) const {
    return Runtime(options_for(setup));
  }

  [[nodiscard]] AnyArray input() const { return AnyArray(memory_source(input_, shape_)); }

  static Report write(Runtime& runtime, const AnyArray& array, std::vector<float>& values) {
    return runtime.write(array, memory_sink(values), {.stop = stop_on_interrupt()});
  }

  static void note_exchanges(const Report& report, Outcome& outcome) {
    outcome.warnings.insert(report.warnings.begin(), report.warnings.end());
    const auto cards = toolkit::split(outcome.setup.devices, ',');
    for (const Report::Traffic& traffic : report.exchanges) {
      const std::string route = to_string(traffic.route);
      outcome.routes.insert(
          cards.size() == 2 ? fmt::format("{}>{} {}", cards[traffic.from], cards[traffic.to], route)
                            : route);
    }
  }

  [[nodiscard]] std::int64_t differences_from(const std::vector<float>& reference,
                                              float tolerance) const {
    const auto differ = [tolerance](float a, float b) { return !(std::abs(a - b) <= tolerance); };
    return std::transform_reduce(reference.begin(), reference.end(), result_.begin(),
                                 std::int64_t{0}, std::plus{}, differ);
  }

  RuntimeOptions options_;
  Shape shape_;
  std::vector<float> input_;
  std::vector<float> result_;
  std::vector<std::vector<float>> references_;
};

void print_row(const Outcome& outcome) {
  const auto& [setup, routes, faults, warnings] = outcome;
  const char* const agreement = setup.is_like_first ? "equal" : "equal to rounding";
  const std::string verdict =
      faults.empty() ? agreement : fmt::format("WRONG: {}", fmt::join(faults, "; "));
  std::cout << fmt::format("  {:<16} {:<22} {}\n", setup.devices,
                           fmt::format("{}", fmt::join(routes, ", ")), verdict);
  for (const std::string& warning : warnings)
    std::cout << "    warning: " << printable(warning) << '\n';
  std::cout << std::flush;
}

void print_json(const Checkup& checkup, const std::vector<Outcome>& outcomes,
                const std::optional<Scaling>& scaling) {
  using Json = nlohmann::ordered_json;
  auto results = Json::array();
  for (const auto& [setup, routes, faults, warnings] : outcomes) {
    results.push_back({{"devices", setup.devices},
                       {"routes", routes},
                       {"faults", faults},
                       {"warnings", warnings}});
  }
  const Json all{{"machine", Json::parse(to_json(checkup))},
                 {"results", results},
                 {"scaling", scaling ? Json::parse(to_json(*scaling)) : Json()}};
  std::cout << all.dump(2) << '\n';
}

/// Describes the first wrong result, if there is any.
/// @param outcomes begin with those of the first card, the CPU and each other card.
std::optional<std::string> disagreement_in(const std::vector<Outcome>& outcomes,
                                           const Cards& cards) {
  const auto is_wrong = [](const Outcome& outcome) { return !outcome.faults.empty(); };
  const auto wrong = std::ranges::find_if(outcomes, is_wrong);
  if (wrong == outcomes.end()) return std::nullopt;
  const int first = cards[0].ordinal;
  std::string text = fmt::format("on --devices {}, against gpu {}: {}", wrong->setup.devices, first,
                                 wrong->faults.front());
  if (std::ranges::all_of(std::span(outcomes).subspan(1, cards.size()), is_wrong))
    text += fmt::format("; no other device agrees with gpu {}, so suspect that one", first);
  return text;
}

void require_testable(const Shape& shape, std::int64_t available_memory) {
  // These are the input, the latest result and each job's reference.
  constexpr std::int64_t copies = 2 + std::ssize(test_jobs);
  if (shape.product() == 0) throw UsageError("--shape: a volume without elements tests nothing");
  const std::int64_t bytes = size_of(shape, DType::float32);
  if (bytes <= available_memory / copies) return;
  throw UsageError(fmt::format("--shape: the host has no room for {} volumes of {}", copies,
                               format_bytes(bytes)));
}

}  // namespace

void check_cards(const Request& request, const CardCheck& check) {
  require_destination(check.plot, svg_format);
  const Checkup checkup = examine_machine({.devices = request.runtime.devices,
                                           .folder = request.runtime.scratch.value_or("."),
                                           .stop = stop_on_interrupt(),
                                           .exchange = request.runtime.exchange});
  require_testable(check.shape, checkup.available_memory);
  if (!request.json) print(checkup, false);
  if (!checkup.faults.empty()) {
    throw DeviceError(fmt::format("{} Mend that, or name the other cards with --devices",
                                  checkup.faults.front()));
  }
  if (checkup.gpus.empty()) {
    throw DeviceError("there is no GPU to check: " +
                      (checkup.why_no_gpu.empty() ? "--devices names none" : checkup.why_no_gpu));
  }
  const Cards& cards = checkup.gpus;
  const std::vector<Setup> setups = setups_for(cards, request.runtime.exchange);

  if (!request.json) {
    std::cout << fmt::format(
                     "\nResults of gaussian, heat, transpose and sort, against those of gpu {}\n"
                     "  {:<16} {:<22} result\n",
                     cards[0].ordinal, "devices", "exchanges")
              << std::flush;
  }
  Comparison comparison(request.runtime, check.shape, setups.front());
  std::vector<Outcome> outcomes;
  for (const Setup& setup : setups) {
    outcomes.push_back(comparison.run(setup));
    if (!request.json) print_row(outcomes.back());
  }

  if (const auto disagreement = disagreement_in(outcomes, cards)) {
    if (request.json) print_json(checkup, outcomes, std::nullopt);
    throw DeviceError(*disagreement);
  }

  const Scaling scaling =
      comparison.scaling_on(setup_of(cards, request.runtime.exchange, cards[0]));
  save(check.plot, svg_format, to_svg(scaling));
  if (request.json) return print_json(checkup, outcomes, scaling);
  std::cout << "\nA median of side 5, from memory to memory. ";
  print(scaling, false);
  std::cout << "The plot is in " << printable(check.plot.string()) << ".\n";
}

}  // namespace headrace::cli
