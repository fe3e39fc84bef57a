#include "identity.hpp"

#include <algorithm>

#include <headrace/signature.hpp>

namespace headrace::detail {
namespace {

/// FNV-1a. Unlike `std::hash`, it is the same in every build.
std::uint64_t digest_of(std::string_view text) {
  std::uint64_t digest = 0xcbf29ce484222325;
  for (const unsigned char letter : text) digest = (digest ^ letter) * 0x100000001b3;
  return digest;
}

Boundary boundary_of(const Node& node) {
  if (const Kernel* kernel = node.kernel()) return kernel->boundary;
  return node.iteration() ? node.iteration()->boundary : Boundary{};
}

}  // namespace

std::uint64_t job_digest_of(const std::vector<Target>& targets, const std::string& signature) {
  return job_digest_of(nodes_of(targets), targets, signature);
}

std::uint64_t job_digest_of(std::vector<const Node*> nodes, const std::vector<Target>& targets,
                            const std::string& signature) {
  std::erase_if(nodes, [](const Node* node) { return node->name == reinterpretation; });
  const auto place_of = [&](const NodePtr& node) {
    const NodePtr& known = node->name == reinterpretation ? node->inputs[0] : node;
    return std::ranges::find(nodes, known.get()) - nodes.begin();
  };
  std::string text = signature_of(signature);
  for (const Node* node : nodes) {
    text += signature_of(node->shape, stored_type(node->dtype));
    // A source's name depends on the folder that the job is started from.
    if (node->source()) continue;
    const Boundary boundary = boundary_of(*node);
    text += signature_of(node->name, node->signature, boundary.mode, boundary.value,
                         node->partial_bytes());
    if (boundary.per_axis) text += signature_of(boundary.per_axis);
    for (const NodePtr& input : node->inputs) text += signature_of(place_of(input));
    if (const Iteration* iteration = node->iteration()) {
      text += signature_of(iteration->steps, iteration->halo,
                           iteration->test ? iteration->test->every : 0);
      // Journals of Headrace 0.1.0 know only a single field with a single update.
      for (const Substep& substep : iteration->substeps) {
        if (iteration->fields > 1 || iteration->substeps.size() > 1)
          text += signature_of(substep.fields, substep.margins.before, substep.margins.after);
      }
    }
  }
  for (const Target& target : targets) {
    text += signature_of(place_of(target.node), target.signature,
                         target.sink ? target.sink->signature() : std::nullopt);
  }
  return digest_of(text);
}

Identity identity_of(const std::vector<Target>& targets, const std::string& signature,
                     const std::string& kernels) {
  Identity identity{job_digest_of(targets, signature), {}, digest_of(kernels)};
  for (const Source* source : sources_of(targets))
    identity.sources.push_back(digest_of(source->signature()));
  return identity;
}

std::vector<const Source*> sources_of(const std::vector<Target>& targets) {
  std::vector<const Source*> sources;
  for (const Node* node : nodes_of(targets)) {
    if (node->source()) sources.push_back(node->source().get());
  }
  return sources;
}

}  // namespace headrace::detail
