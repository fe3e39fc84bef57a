#pragma once

#include <thread>
#include <vector>

#include <headrace/cluster.hpp>
#include <headrace/options.hpp>
#include <headrace/report.hpp>

#include "execution/context/failure.hpp"
#include "graph/traversal.hpp"
#include "storage/resources.hpp"

namespace headrace::detail {

/// @throws UsageError unless all ranks have been given the same job, and can run it together.
void require_one_job(const Cluster& cluster, const std::vector<Target>& targets,
                     const RunOptions& options);

/// While the result lives, another rank's failure is this one's too.
std::jthread listen_for_aborts(const Resources& resources, Failure& failure);

/// This rank's report with the counts, devices and warnings of all.
Report report_of_all(const Cluster& cluster, Report own);

}  // namespace headrace::detail
