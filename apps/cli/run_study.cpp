#include "run_study.hpp"

#include <fmt/format.h>

#include <headrace/forwarding_sink.hpp>
#include <headrace/location.hpp>
#include <headrace/slice.hpp>

#include "output_file.hpp"
#include "printing.hpp"
#include "run_job.hpp"

namespace headrace::cli {
namespace {

/// Writes all that a sink would, and takes it back once the run has been timed.
class Rehearsal final : public ForwardingSink {
 public:
  using ForwardingSink::ForwardingSink;
  ~Rehearsal() override { ForwardingSink::abandon(); }

  void finish() override {}
  void commit() override {}
  void abandon() noexcept override {}
};

AnyArray equal_parts_of(const AnyArray& array, const Trial& trial) {
  const std::int64_t part = array.rank() > 0 ? array.shape()[0] / trial.most_devices : 0;
  if (part == 0) {
    throw UsageError(fmt::format("--weak divides axis 0 among {} devices, but the shape is {}",
                                 trial.most_devices, to_string(array.shape())));
  }
  Box box = Box::whole(array.shape());
  box.set(0, 0, part * trial.devices);
  return slice(array, box);
}

/// There is none for a source that is generated, or a pattern that spans folders.
std::optional<std::filesystem::path> folder_of_source(const Request& request) {
  if (request.locations.empty()) return std::nullopt;
  const std::string file = parse_location(request.locations.front()).file;
  const std::filesystem::path folder = std::filesystem::absolute(file).parent_path();
  return is_directory(folder) ? std::optional(folder) : std::nullopt;
}

}  // namespace

void run_study(const Request& request, const Request::Study& study) {
  if (study.plot) require_destination(*study.plot, svg_format);
  const AnyArray origin = request.origin(request);

  Report last;
  const auto experiment = [&](const Trial& trial) {
    Job job;
    build_job(
        job, request, study.weak ? equal_parts_of(origin, trial) : origin,
        [](std::shared_ptr<Sink> sink) { return std::make_shared<Rehearsal>(std::move(sink)); });
    return last = with_progress(
               request, [&](const RunOptions& options) { return trial.runtime.run(job, options); });
  };
  const Scaling scaling = measure_scaling(
      experiment, {request.runtime, study.repeat, study.weak, folder_of_source(request)});

  print(scaling, request.json);
  if (study.plot) save(*study.plot, svg_format, to_svg(scaling));
  file_report(last, request);
}

}  // namespace headrace::cli
