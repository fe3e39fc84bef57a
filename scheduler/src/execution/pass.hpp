#pragma once

#include <vector>

#include "execution/context/worker_context.hpp"
#include "ledger.hpp"
#include "planning/pass_plan.hpp"

namespace headrace::detail {

/// Runs the chunks that the ledger lacks on the job's devices, and enters each once it is stored.
/// The pass's sinks have begun. Errors go to the run's Failure.
void run_pass(const RunContext& run, const PassPlan& pass, Ledger& ledger);

/// Runs all of a pass, from the beginning of its sinks to their commit.
void run_and_commit(const RunContext& run, const PassPlan& pass);

}  // namespace headrace::detail
