#include "traversal.hpp"

#include <algorithm>

namespace headrace::detail {
namespace {

void add_nodes(std::vector<const Node*>& nodes, const Node& node) {
  if (std::ranges::find(nodes, &node) != nodes.end()) return;
  nodes.push_back(&node);
  for (const NodePtr& input : node.inputs) add_nodes(nodes, *input);
  if (const Iteration* iteration = node.iteration(); iteration != nullptr && iteration->test)
    add_nodes(nodes, *iteration->test->node());
}

}  // namespace

const FeedSource* feed_of(const NodePtr& node) {
  for (const Node* each : nodes_of({{node, nullptr}})) {
    if (const auto* read = std::get_if<Read>(&each->operation); read && read->feed)
      return read->feed;
  }
  return nullptr;
}

std::vector<const Node*> nodes_of(const std::vector<Target>& targets) {
  std::vector<const Node*> nodes;
  for (const Target& target : targets) add_nodes(nodes, *target.node);
  return nodes;
}

void describe_sinks(const std::vector<Target>& targets) {
  for (const Target& target : targets) {
    if (target.metadata) target.sink->describe(*target.metadata);
  }
}

NodePtr rewritten(const NodePtr& node, Replacements& replacements, const Lower& lower) {
  if (const auto known = replacements.find(node.get()); known != replacements.end())
    return known->second[0];
  std::vector<NodePtr> inputs;
  inputs.reserve(node->inputs.size());
  for (const NodePtr& input : node->inputs) inputs.push_back(rewritten(input, replacements, lower));

  std::vector results{node};
  const auto* later = std::get_if<LaterOutput>(&node->operation);
  if (later != nullptr && replacements.at(node->inputs[0].get()).size() > 1) {
    results = {replacements.at(node->inputs[0].get())[later->number]};
  } else if (lower && node->needs_passes()) {
    results = lower(node, std::move(inputs));
  } else if (inputs != node->inputs) {
    Node copy = *node;
    copy.inputs = std::move(inputs);
    results = {std::make_shared<const Node>(std::move(copy))};
  }
  return (replacements[node.get()] = std::move(results))[0];
}

void rewrite(std::vector<Target>& targets, Replacements replacements) {
  // The old nodes must live for as long as their addresses are keys.
  const std::vector<Target> before = targets;
  for (Target& target : targets) target.node = rewritten(target.node, replacements);
}

}  // namespace headrace::detail
