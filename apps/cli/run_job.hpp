#pragma once

#include <memory>

#include "request.hpp"

namespace headrace::cli {

/// Plans or runs a request's job, and prints and saves what it asks for.
void run_job(const Request& request);

// The parts of that, which a scaling study takes too.

/// Without `-o`, it returns one that drops all values.
std::shared_ptr<Sink> open_destination(const Request& request);

/// Adds the request's steps on `array` to a job.
/// @param wrap is given the destination, and returns what is written to.
/// @return what prints the steps' result, if they end in one.
Request::Printer build_job(
    Job& job, const Request& request, AnyArray array,
    const std::function<std::shared_ptr<Sink>(std::shared_ptr<Sink>)>& wrap = std::identity{});

/// Calls `run` with the options that the request asks for, and shows a progress bar meanwhile.
Report with_progress(const Request& request, const std::function<Report(RunOptions&)>& run);

/// Saves a run's report and its trace if they are asked for.
void file_report(const Report& report, const Request& request);

}  // namespace headrace::cli
