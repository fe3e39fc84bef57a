#pragma once

#include <functional>

#include <headrace/cluster.hpp>

namespace headrace::test {

/// Calls `body` for each rank of a cluster whose ranks are threads, and waits for all.
void on_ranks(int size, const std::function<void(const Cluster&)>& body);

}  // namespace headrace::test
