#pragma once

#include <string>

#include <headrace/runtime.hpp>

#include "request.hpp"

namespace headrace::cli {

/// Opens the files that the command names first, as they are stored.
std::shared_ptr<const Source> open_locations(const Request& request);

/// Whether a job only moves the values of its source, which is open, to where they can stay packed.
bool keeps_stored_values(const Request& request);

/// Opens a job's source. Its values are unpacked, unless the job only moves them.
AnyArray open_origin(const Request& request);

/// The same for the frames of a stream.
AnyArray origin_in(const Request& request, const AnyArray& frames);

/// Opens a source that a step names, to which `--raw` does not apply.
AnyArray open_companion(const Request& request, const std::string& location);

/// The same for one whose numbers are no measurements, as keys and kernels are, so that `--invalid`
/// does not apply either.
AnyArray open_labels(const Request& request, const std::string& location);

/// Makes a runtime for a small job that the request's own depends on, or that saves its result. It
/// keeps to the request's budgets, on the CPU and on this rank alone.
Runtime side_runtime(const Request& request);

/// Reads all of a small array.
/// @throws UsageError, naming the option, past 2^24 elements.
HostArray values_of(const Request& request, const std::string& option, const AnyArray& array);

/// It is called once all of a job's sources are open.
/// @throws UsageError if none of them can hold a value of `--invalid`.
void require_invalid_values_held(const Request& request);

}  // namespace headrace::cli
