#include "command_line.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/calc.hpp>
#include <headrace/cast.hpp>
#include <headrace/location.hpp>
#include <headrace/metadata.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/units.hpp>

#include "commands.hpp"
#include "option.hpp"
#include "origin.hpp"
#include "steps/step.hpp"
#include "text.hpp"

namespace headrace::cli {
namespace {

constexpr const char* description = R"(Computes on arrays larger than GPU memory.

  headrace STEP SOURCE [step options] [then STEP [step options]]... [-o DEST] [run options]
  headrace scale [scale options] -- STEP SOURCE ...

A SOURCE is FILE::DATASET[SLICES] of HDF5, netCDF or Zarr, FILE.tif[SLICES], FILE.npy[SLICES],
a series such as 'slice_*.tif' or several files in a row, or - for frames on standard input.
A DEST is FILE::DATASET, FILE.zarr, FILE.ome.zarr, FILE.tif, FILE.npy or FILE.csv.
Without one, a small result is printed.
An axis is given by its number or its name: --axis time, --sigma lat=1,lon=1.
For a step's options: headrace STEP --help
)";

constexpr const char* job_missing =
    "scale needs a job after --, as in: headrace scale -- stats scan.h5";

std::int64_t parse_header_bytes(const std::string& text) {
  const std::optional<long double> number = toolkit::to_number(toolkit::trim(text));
  if (!number) return parse_bytes(text);
  if (*number >= 0 && *number < 0x1p56L && *number == std::floor(*number))
    return static_cast<std::int64_t>(*number);
  throw UsageError("'" + text + "' is not a number of bytes");
}

void add_source_options(CLI::App& app, Request& request) {
  app.option_defaults()->group("Source options");
  add_option(app, "--raw", "TYPE:N,...", request.raw, parse_raw_format,
             "Read bare elements, such as uint16:?,2048,2048");
  add_option(app, "--raw-offset", "BYTES", request.raw_offset, parse_header_bytes,
             "With --raw, a header before all elements");
  add_option(app, "--raw-gap", "BYTES", request.raw_gap, parse_header_bytes,
             "With --raw, a header before each frame");
  app.add_flag("--stack", request.stack, "Join the files of a series along a new first axis");
  app.add_flag("--no-decode", request.no_decode, "Ignore scale_factor, _FillValue and the like");
  app.add_flag("--by-position", request.by_position,
               "Broadcast as NumPy does, whatever the axes' names and coordinates");
  const auto with_earlier = [&request](const std::string& text) {
    std::vector<long double> values;
    for (const std::string_view field : toolkit::fields_of_tuple(text))
      values.push_back(parse_element(field));
    values.insert(values.end(), request.invalid.begin(), request.invalid.end());
    return values;
  };
  add_option(app, "--invalid", "VALUE", request.invalid, with_earlier,
             "Make this stored value, such as 0xffff, NaN in all sources; repeatable")
      ->trigger_on_parse();
}

void add_output_options(CLI::App& app, Request& request) {
  app.option_defaults()->group("Output options");
  add_option(app, "-o,--output", "DEST", request.destination, std::identity{},
             "FILE::DATASET, FILE for its /data, FILE.zarr, FILE.ome.zarr, FILE.tif, "
             "slice_%04d.tif, FILE.npy or FILE.csv");
  add_option(app, "--dtype", "TYPE", request.dtype, parse_dtype,
             "Convert the last array; integers are rounded, and must fit");
  app.add_flag("--saturate", request.saturate, "Let --dtype clip the values that do not fit");
  const auto with_earlier = [&request](const std::string& text) {
    const std::size_t equals = std::min(text.find('='), text.size());
    auto attributes = request.attributes;
    attributes.emplace_back(toolkit::trim(text.substr(0, equals)),
                            text.substr(std::min(equals + 1, text.size())));
    return attributes;
  };
  add_option(app, "--attr", "NAME=TEXT", request.attributes, with_earlier,
             "Set an attribute, or with no text drop it; repeatable")
      ->trigger_on_parse();
  add_option(app, "--compress", "HOW", request.sink.compression, parse_compression,
             "none, gzip[:N], zstd[:N], lz4 or bitshuffle-lz4");
  add_option(app, "--chunks", "N,...", request.sink.storage_chunk, parse_shape,
             "The storage chunk; about 1 MiB by default, if compressed");
  add_option(app, "--shards", "N", request.sink.shards, parse_number<int>,
             "Write N files behind one virtual dataset, or about N shards of Zarr");
  add_option(app, "--zarr-format", "N", request.sink.zarr_format, parse_number<int>,
             "2, or 3 (the default)");
  add_option(app, "--levels", "N", request.sink.levels, parse_number<int>,
             "Of FILE.ome.zarr; by default, down to sides of 256");
  app.add_flag("--force", request.sink.force, "Replace an existing dataset");
  app.add_flag("--sync", request.sink.sync, "End only when the output is on the disk");
  app.add_flag("--resume", request.resume,
               "Keep checkpoints, and go on from the last one if this job was stopped");
  add_option(app, "--checkpoint-every", "SECONDS", request.checkpoint_seconds, parse_number<double>,
             "With --resume; 1 by default");
}

void add_run_options(CLI::App& app, Request& request) {
  RuntimeOptions& runtime = request.runtime;
  app.option_defaults()->group("Run options");
  add_option(app, "--devices", "LIST", runtime.devices, std::identity{},
             "all (the default), cpu, 0,1, all,cpu, or 0/4 for shares of a GPU");
  add_option(app, "--device-memory", "SIZE", runtime.device_memory, parse_bytes,
             "The budget of each device, such as 2GiB");
  add_option(app, "--host-memory", "SIZE", runtime.host_memory, parse_bytes,
             "The budget for all else");
  add_option(app, "--pinned-memory", "SIZE", runtime.pinned_memory, parse_bytes,
             "How much of that may be pinned");
  add_option(app, "--threads", "N", runtime.threads, parse_number<int>,
             "The threads that read and write");
  add_option(
      app, "--exchange", "HOW", runtime.exchange,
      one_of<Exchange>(
          {{"auto", Exchange::automatic}, {"peer", Exchange::peer}, {"host", Exchange::host}}),
      "Between devices: auto (the default), peer or host");
  add_option(
      app, "--decode", "WHERE", runtime.decode,
      one_of<Decode>({{"auto", Decode::automatic}, {"cpu", Decode::cpu}, {"gpu", Decode::gpu}}),
      "Compressed storage chunks: auto (the default), cpu or gpu");
  add_option(app, "--scratch", "DIR", runtime.scratch, std::identity{},
             "For arrays that fit neither budget; by default $TMPDIR or /tmp, if on a disk")
      ->check(CLI::Validator(CLI::ExistingDirectory).description(""));
  add_option(app, "--chunk-shape", "N,...", request.chunk_shape, parse_shape,
             "Override the planner");
  app.add_flag("--alone", request.alone, "Under mpirun or srun, share the job with no other rank");
  app.add_flag("--plan", request.plan, "Print the plan, and run nothing");
  add_option(app, "--report", "F.json", request.report, std::identity{},
             "Save times, bytes and peak memory");
  add_option(app, "--trace", "F.json", request.trace, std::identity{},
             "Save a timeline for Perfetto");
  app.add_flag("--json", request.json, "Print results as JSON");
  app.add_flag("-q,--quiet", request.quiet, "Print no progress and no closing line");
}

/// An expression such as `-log(x)` would be taken for an option. After a space it is not.
void shield_expression(std::vector<std::string>& words) {
  for (auto word = std::ranges::find(words, "calc"); word != words.end(); ++word) {
    const bool is_option =
        word->starts_with("--") || *word == "-" || *word == "-o" || *word == "-q" || *word == "-h";
    if (word->starts_with('-') && !is_option && *(word - 1) != "-o") word->insert(0, " ");
  }
}

/// Floats on their way to integers follow the scale, the offset and the fill value that the user
/// sets, so that a reader who heeds those finds the same numbers.
AnyArray packed_as_typed(const AnyArray& array, const Request& request) {
  if (!request.packs() || !holds_fractions(array.dtype())) return array;
  std::string expression = "x";
  if (const auto offset = request.packing_attribute("add_offset"))
    expression = fmt::format("(x - {})", *offset);
  if (const auto scale = request.packing_attribute("scale_factor"))
    expression = fmt::format("{} / {}", expression, *scale);
  if (const auto fill = request.packing_attribute("_FillValue"))
    expression = fmt::format("where(isnan(x), {}, {})", *fill, expression);
  return calc(expression, {{"x", array}}, {.wide_enough_for = request.dtype})
      .with_metadata(array.metadata().compute(Meaning::converted));
}

/// Follows the last step, when all sources are open.
AnyArray finished(const AnyArray& last, const Request& request) {
  require_invalid_values_held(request);
  const AnyArray array =
      request.dtype ? cast(packed_as_typed(last, request), *request.dtype, {request.saturate})
                    : last;
  return request.with_attributes(array);
}

void require_distinct_outputs(const Request& request) {
  std::set<std::filesystem::path> taken;
  for (const auto& name : {request.destination, request.report, request.trace}) {
    if (!name) continue;
    const std::filesystem::path file = name->substr(0, name->find("::"));
    if (!taken.insert(file.lexically_normal()).second)
      throw UsageError(file.string() + " is named for two outputs");
  }
}

/// People look for a step under the name of its statistic.
std::optional<std::string> as_reduction(const std::string& word) {
  static const std::map<std::string, std::string> statistics{
      {"average", "mean"},         {"avg", "mean"},      {"max", "max"},
      {"maximum", "max"},          {"mean", "mean"},     {"min", "min"},
      {"minimum", "min"},          {"median", "median"}, {"std", "std"},
      {"stddev", "std"},           {"sum", "sum"},       {"total", "sum"},
      {"uniform", "mean"},         {"count", "count"},   {"var", "var"},
      {"variance", "var"},         {"argmin", "argmin"}, {"argmax", "argmax"},
      {"percentile", "percentile"}};
  const auto found = statistics.find(toolkit::lower_case(word));
  if (found == statistics.end()) return std::nullopt;
  return "reduce --op " + found->second;
}

/// A filter that is given an axis was taken for a reduction, and would only ask for its size.
void require_no_axis_for_filter(const CLI::App& app) {
  for (const CLI::App* step : app.get_subcommands()) {
    const auto is_axis = [](const std::string& word) { return word.starts_with("--axis"); };
    const auto reduction = as_reduction(step->get_name());
    if (!reduction || std::ranges::none_of(app.remaining(true), is_axis)) continue;
    throw UsageError(
        fmt::format("{} is a filter over a window of --size; along whole axes, use "
                    "headrace {} --axis AXIS",
                    step->get_name(), *reduction));
  }
}

/// Reads a command line one step at a time. Output and run options may stand in any of them.
class Parser {
 public:
  /// @return false after printing help.
  bool parse_step(std::vector<std::string> words) {
    if (!gives_array()) {
      throw UsageError(request_.last_step + " gives no array, so no step can follow it");
    }
    CLI::App app(description, "headrace");
    app.set_version_flag("--version", "headrace " HEADRACE_VERSION);
    app.fallthrough()->require_subcommand(0, 1);
    for (const auto add_steps :
         {add_moving_steps, add_pointwise_steps, add_filtering_steps, add_resampling_steps,
          add_gathering_steps, add_object_steps, add_ending_steps})
      add_steps(app, request_);
    add_commands(app, request_);
    add_source_options(app, request_);
    add_output_options(app, request_);
    add_run_options(app, request_);

    try {
      shield_expression(words);
      std::ranges::reverse(words);
      app.parse(words);
    } catch (const CLI::Success& help) {
      app.exit(help);
      return false;
    } catch (const CLI::ExtrasError&) {
      require_no_axis_for_filter(app);
      throw UsageError(unexpected(app));
    } catch (const CLI::ParseError& error) {
      require_no_axis_for_filter(app);
      throw UsageError(error.what());
    }
    if (app.get_subcommands().empty()) throw UsageError("a step is missing; " + choices(app));
    request_.last_step = app.get_subcommands()[0]->get_name();
    for (const CLI::Option* option : app.get_options()) {
      if (option->count() == 0 || option->get_expected() == 0 || option->get_trigger_on_parse() ||
          given_.insert(option->get_name()).second)
        continue;
      throw UsageError(option->get_name() + " is given twice, but holds for the whole job");
    }
    return true;
  }

  Request finish(const std::vector<std::string>& words) && {
    if (request_.study && !request_.origin) throw UsageError(job_missing);
    check_output();
    if (request_.saturate && !request_.dtype) throw UsageError("--saturate needs --dtype");
    if (request_.checkpoint_seconds && !request_.resume)
      throw UsageError("--checkpoint-every needs --resume");
    if (request_.resume && (request_.study || request_.command))
      throw UsageError(
          "--resume is for a job that runs once, and not for scale, info, doctor or check");
    if ((request_.raw_offset || request_.raw_gap) && !request_.raw)
      throw UsageError("--raw-offset and --raw-gap need --raw");
    if (request_.raw) {
      request_.raw->offset = request_.raw_offset.value_or(0);
      request_.raw->gap = request_.raw_gap.value_or(0);
    }
    if (request_.stack && (request_.streams || request_.locations.empty()))
      throw UsageError("--stack needs files to join");
    if (request_.streams && !request_.raw)
      throw UsageError("say what standard input holds, as in --raw 'uint16:?,2048,2048'");
    if (request_.streams && request_.study)
      throw UsageError("scale runs a job many times, and a stream goes by only once");
    // A study commits no output, so it replaces none.
    if (request_.study) request_.sink.force = true;
    request_.steps.emplace_back(finished);
    request_.sink.command = as_typed(words);
    return std::move(request_);
  }

 private:
  void check_output() const {
    require_distinct_outputs(request_);
    if (request_.table && request_.dtype)
      throw UsageError(request_.last_step + " gives a table, whose columns take no --dtype");
    if (request_.table && (request_.streams || request_.resume))
      throw UsageError(request_.last_step +
                       " takes neither a stream nor --resume; save the labels first");
    const bool saves = request_.table || (request_.ending_takes_destination && !request_.study);
    if (request_.destination && !gives_array() && !saves) {
      throw UsageError(request_.last_step +
                       " prints its result, and takes no -o; redirect its output instead");
    }
    if (!request_.attributes.empty() && !request_.plan &&
        !(request_.destination && holds_attributes(*request_.destination))) {
      throw UsageError(
          "--attr needs an output that has attributes, such as -o out.nc or -o out.h5");
    }
  }

  [[nodiscard]] bool gives_array() const {
    return !request_.ending && !request_.table && !request_.command;
  }

  static std::vector<std::string> steps_of(const CLI::App& app) {
    std::vector<std::string> names;
    for (const CLI::App* step : app.get_subcommands({})) names.push_back(step->get_name());
    return names;
  }

  static std::string choices(const CLI::App& app) {
    return fmt::format("choose from {}, or see headrace --help", fmt::join(steps_of(app), ", "));
  }

  static std::string unexpected(const CLI::App& app) {
    const std::string word = app.remaining(true).front();
    if (app.get_subcommands().empty()) {
      if (const auto reduction = as_reduction(word)) {
        return fmt::format(
            "'{}' is not a step; use headrace {} SOURCE, with --axis for some axes "
            "only, or headrace stats SOURCE",
            word, *reduction);
      }
      return fmt::format("'{}' is not a step{}; {}", word,
                         toolkit::suggestion_for(word, steps_of(app)), choices(app));
    }
    if (app.got_subcommand("scale") && !word.starts_with('-')) return job_missing;
    const CLI::App* step = app.get_subcommands()[0];
    std::vector<std::string> options;
    for (const CLI::App* owner : {step, &app}) {
      for (const CLI::Option* option : owner->get_options()) options.push_back(option->get_name());
    }
    const std::string name = word.substr(0, word.find('='));
    return fmt::format("{0} does not take '{1}'{2}; see headrace {0} --help", step->get_name(),
                       word, word.starts_with("--") ? toolkit::suggestion_for(name, options) : "");
  }

  Request request_;
  std::set<std::string> given_;
};

}  // namespace

std::optional<Request> parse_command_line(const std::vector<std::string>& words) {
  Parser parser;
  // After `scale`, `--` parts its options from the job. Elsewhere it only ends a step's options.
  const auto job = std::find(std::ranges::find(words, "scale"), words.end(), "--");
  for (auto begin = words.begin();; ++begin) {
    const auto end = std::find(begin, begin <= job ? job : words.end(), "then");
    if (!parser.parse_step({begin, end})) return std::nullopt;
    if (end == words.end()) return std::move(parser).finish(words);
    begin = end;
  }
}

}  // namespace headrace::cli
