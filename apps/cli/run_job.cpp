#include "run_job.hpp"

#include <algorithm>
#include <iostream>
#include <set>

#include <unistd.h>

#include <headrace/cast.hpp>
#include <headrace/location.hpp>
#include <headrace/runtime.hpp>

#include "interrupt.hpp"
#include "output_file.hpp"
#include "printing.hpp"
#include "progress_bar.hpp"
#include "text.hpp"

namespace headrace::cli {
namespace {

class NoDestination final : public Sink {
 public:
  NoDestination() : Sink("an array") {}
  void write(const ConstBlock& /*piece*/, std::span<std::byte> /*scratch*/) override {}
};

/// Without `-o`, one that drops all values.
std::shared_ptr<Sink> open_destination(const Request& request, const Heritage& heritage) {
  if (!request.destination) return std::make_shared<NoDestination>();
  SinkOptions options = request.sink;
  options.heritage = heritage;
  // A chunk holds whole storage chunks, and a budget holds several chunks with their halos.
  for (const auto& budget : {request.runtime.device_memory, request.runtime.host_memory}) {
    if (budget)
      options.default_storage_chunk_bytes =
          std::min(options.default_storage_chunk_bytes, *budget / 64);
  }
  return open_sink(*request.destination, options);
}

/// A scaling study has many runs.
void warn_once(const std::string& warning) {
  static std::set<std::string> given;
  if (given.insert(warning).second)
    std::cerr << "headrace: warning: " << printable(warning) << '\n';
}

/// A job without a destination names its folder after its source and its last step.
std::optional<Resume> resume_for(const Request& request, const Lineage& origin) {
  if (!request.resume) return std::nullopt;
  Resume resume;
  if (request.checkpoint_seconds)
    resume.interval = std::chrono::duration<double>(*request.checkpoint_seconds);
  if (request.destination) {
    resume.folder = resume_folder_for(*request.destination);
    return resume;
  }
  constexpr std::size_t most_letters = 100;
  std::string name = origin.heritage.source ? origin.heritage.source->name() : "generated";
  name.erase(0, name.substr(0, name.find("::")).rfind('/') + 1);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '.'; }, '-');
  resume.folder = request.runtime.scratch.value_or("") /
                  (name.substr(0, most_letters) + "." + request.last_step + ".resume");
  return resume;
}

}  // namespace

Request::Printer build_job(
    Job& job, const Request& request, Lineage lineage,
    const std::function<std::shared_ptr<Sink>(std::shared_ptr<Sink>)>& wrap) {
  for (const auto& step : request.steps) step(lineage, request);
  const AnyArray array = request.dtype ? cast(lineage.array, *request.dtype) : lineage.array;
  if (request.ending) return request.ending(job, array);
  job.write(array, wrap(open_destination(request, lineage.heritage)));
  return nullptr;
}

Report run_with_progress(Runtime& runtime, const Job& job, const Request& request,
                         const std::stop_token& stop, std::optional<Resume> resume) {
  if (request.report) require_destination(*request.report, json_format);
  if (request.trace) require_destination(*request.trace, json_format);
  RunOptions options{.chunk_shape = request.chunk_shape,
                     .trace = request.trace.has_value(),
                     .stop = stop,
                     .resume = std::move(resume)};
  options.on_warning = warn_once;
  ProgressBar bar;
  if (!request.quiet && isatty(STDERR_FILENO) != 0) {
    options.on_progress = [&bar](const Progress& progress) { bar.show(progress); };
  }
  return runtime.run(job, options);
}

void file_report(const Report& report, const Request& request) {
  if (request.report) save(*request.report, json_format, to_json(report));
  if (request.trace) save(*request.trace, json_format, to_trace(report));
}

void run_job(const Request& request) {
  const std::stop_token stop = stop_on_interrupt();
  // First, so that its contexts start while the files are opened.
  Runtime runtime(request.runtime);

  Job job;
  const Lineage origin = request.origin(request);
  const Request::Printer print_result = build_job(job, request, origin);
  if (request.plan) {
    return print(runtime.plan(job, {.chunk_shape = request.chunk_shape}), request.json);
  }
  const Report report = run_with_progress(runtime, job, request, stop, resume_for(request, origin));
  if (print_result) {
    print_result(request.json);
  } else if (request.json) {
    std::cout << to_json(report) << '\n';
  }
  file_report(report, request);
  if (!request.quiet) std::cerr << report << '\n';
}

}  // namespace headrace::cli
