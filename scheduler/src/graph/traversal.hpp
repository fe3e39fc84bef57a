#pragma once

#include <functional>
#include <map>
#include <vector>

#include <headrace/job.hpp>

#include "node.hpp"

namespace headrace::detail {

class FeedSource;

/// Returns the feed that an array is made from, or null if there is none.
const FeedSource* feed_of(const NodePtr& node);

/// Returns all nodes that the targets depend on, including those in the tests of iterations.
std::vector<const Node*> nodes_of(const std::vector<Target>& targets);

/// Gives each sink its array's metadata. One sink may serve several jobs in turn, so that is done
/// only when its job comes up.
void describe_sinks(const std::vector<Target>& targets);

/// Nodes, and what stands for them in a plan. A node of several outputs may have one for each.
using Replacements = std::map<const Node*, std::vector<NodePtr>>;

/// Gives what replaces a step that needs passes, from its inputs as they have become.
using Lower = std::function<std::vector<NodePtr>(const NodePtr& step, std::vector<NodePtr> inputs)>;

/// Returns a copy of the graph under `node`, as far as it changes.
NodePtr rewritten(const NodePtr& node, Replacements& replacements, const Lower& lower = {});

/// Rewrites the targets' graphs.
void rewrite(std::vector<Target>& targets, Replacements replacements);

}  // namespace headrace::detail
