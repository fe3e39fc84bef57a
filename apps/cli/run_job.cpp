#include "run_job.hpp"

#include <algorithm>
#include <iostream>
#include <set>

#include <unistd.h>

#include <headrace/location.hpp>
#include <headrace/runtime.hpp>

#include "interrupt.hpp"
#include "origin.hpp"
#include "output_file.hpp"
#include "printing.hpp"
#include "progress_bar.hpp"
#include "result_printing.hpp"
#include "text.hpp"

namespace headrace::cli {
namespace {

class NoDestination final : public Sink {
 public:
  NoDestination() : Sink("an array") {}
  void write(const ConstBlock& /*piece*/, std::span<std::byte> /*scratch*/) override {}
  [[nodiscard]] bool grows() const override { return true; }
  [[nodiscard]] bool spans_ranks() const override { return true; }
  [[nodiscard]] bool declares_fill_value() const override { return true; }
};

/// A scaling study has many runs.
void warn_once(const std::string& warning) {
  static std::set<std::string> given;
  if (given.insert(warning).second)
    std::cerr << "headrace: warning: " << printable(warning) << '\n';
}

/// A job without a destination names its folder after its source and its last step.
std::optional<Resume> resume_for(const Request& request) {
  if (!request.resume) return std::nullopt;
  Resume resume;
  if (!request.attributes.empty()) resume.signature = signature_of(request.attributes);
  if (request.checkpoint_seconds)
    resume.interval = std::chrono::duration<double>(*request.checkpoint_seconds);
  if (request.destination) {
    resume.folder = resume_folder_for(*request.destination);
    return resume;
  }
  constexpr std::size_t most_letters = 100;
  std::string name = request.source_name.value_or("generated");
  name.erase(0, name.substr(0, name.find("::")).rfind('/') + 1);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '.'; }, '-');
  resume.folder = request.runtime.scratch.value_or("") /
                  (name.substr(0, most_letters) + "." + request.last_step + ".resume");
  return resume;
}

}  // namespace

std::shared_ptr<Sink> open_destination(const Request& request) {
  if (!request.destination) return std::make_shared<NoDestination>();
  SinkOptions options = request.sink;
  // A journal of format 1 knows its destination by this too.
  options.heritage.as_stored = keeps_stored_values(request);
  // A chunk holds whole storage chunks, and a budget holds several chunks with their halos.
  for (const auto& budget : {request.runtime.device_memory, request.runtime.host_memory}) {
    if (budget)
      options.default_storage_chunk_bytes =
          std::min(options.default_storage_chunk_bytes, *budget / 64);
  }
  return open_sink(*request.destination, options);
}

Request::Printer build_job(
    Job& job, const Request& request, AnyArray array,
    const std::function<std::shared_ptr<Sink>(std::shared_ptr<Sink>)>& wrap) {
  for (const auto& step : request.steps) array = step(array, request);
  if (request.ending) return request.ending(job, array, request);
  const std::optional<AnyList> table =
      request.table ? std::optional(request.table(array, request)) : std::nullopt;
  if (!request.destination && !request.plan && !request.study)
    return table ? print_table(job, request, *table) : print_array(job, request, array);
  if (!request.streams || !request.opened_destination)
    request.opened_destination = open_destination(request);
  const std::shared_ptr<Sink> sink = wrap(request.opened_destination);
  table ? job.write(*table, sink) : job.write(array, sink);
  return nullptr;
}

Report with_progress(const Request& request, const std::function<Report(RunOptions&)>& run) {
  if (request.report && request.speaks()) require_destination(*request.report, report_format);
  if (request.trace && request.speaks()) require_destination(*request.trace, trace_format);
  RunOptions options{.chunk_shape = request.chunk_shape,
                     .trace = request.trace.has_value(),
                     .on_warning = warn_once,
                     .stop = stop_on_interrupt()};
  ProgressBar bar;
  if (!request.quiet && request.speaks() && isatty(STDERR_FILENO) != 0) {
    options.on_progress = [&bar](const Progress& progress) { bar.show(progress); };
  }
  return run(options);
}

void file_report(const Report& report, const Request& request) {
  if (request.report) save(*request.report, report_format, to_json(report));
  if (request.trace) save(*request.trace, trace_format, to_trace(report));
}

namespace {

/// @param work is a job, or a feed and what builds one.
template <class... Work>
void plan_or_run(Runtime& runtime, const Request& request, const Request::Printer& print_result,
                 const std::optional<Resume>& resume, const Work&... work) {
  if (request.plan) {
    const Plan plan =
        runtime.plan(work..., {.chunk_shape = request.chunk_shape, .on_warning = warn_once});
    if (request.speaks()) print(plan, request.json);
    return;
  }
  const Report report = with_progress(request, [&](RunOptions& options) {
    options.resume = resume;
    return runtime.run(work..., options);
  });
  if (!request.speaks()) return;
  if (print_result) {
    print_result(request.json);
  } else if (request.json) {
    std::cout << to_json(report) << '\n';
  }
  file_report(report, request);
  if (!request.quiet) std::cerr << report << '\n';
}

}  // namespace

void run_job(const Request& request) {
  // First, so that its contexts start while the files are opened.
  Runtime runtime(request.runtime);
  Request::Printer print_result;
  if (!request.streams) {
    Job job;
    print_result = build_job(job, request, request.origin(request));
    return plan_or_run(runtime, request, print_result, resume_for(request), job);
  }

  if (!request.plan && isatty(STDIN_FILENO) != 0)
    throw UsageError("standard input is a terminal; pipe the frames into it");
  const RawStream input(STDIN_FILENO, request.raw.value_or(RawFormat{}), "standard input");
  const LiveJob job = [&](Job& built, const AnyArray& frames) {
    print_result = build_job(built, request, origin_in(request, frames));
  };
  const std::stop_token interrupt = request.plan ? std::stop_token() : end_stream_on_interrupt();
  const std::stop_callback end(interrupt, [&] { input.end(); });
  const auto keep_frames = [&](Error& error) {
    if (!request.destination) return;
    if (const auto note = save_unprocessed(input.feed(), *request.destination); !note.empty())
      error.append(note);
  };
  try {
    plan_or_run(runtime, request, print_result, resume_for(request), input.feed(), job);
  } catch (Error& error) {
    keep_frames(error);
    throw;
  } catch (const std::exception& foreign) {
    Error error(foreign.what());
    keep_frames(error);
    throw Error(error);
  }
  if (!interrupt.stop_requested()) return;
  Cancelled interrupted;
  interrupted.append("the stream ended there, and the result has all of its whole frames");
  throw Cancelled(interrupted);
}

}  // namespace headrace::cli
