#pragma once

#include <stop_token>

namespace headrace::cli {

/// Turns the first SIGINT or SIGTERM into a request to stop, so that the job can clean up. A second
/// one ends the process, as does a job that is slow to stop. Call it before any other thread
/// starts.
std::stop_token stop_on_interrupt();

}  // namespace headrace::cli
