#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "traversal.hpp"

namespace headrace::detail {

/// Digests by which a job is known again. Journals hold them, so how they are made is part of that
/// format.
struct Identity {
  std::uint64_t job = 0;  ///< It covers the steps, the sinks, and the sources' shapes and types.
  std::vector<std::uint64_t> sources;
  /// It covers the caller's own kernels and arrays in memory. Journals of Headrace 0.1.0 lack it.
  std::optional<std::uint64_t> kernels{};
};

/// @param signature is the caller's, for what the graph does not show.
std::uint64_t job_digest_of(const std::vector<Target>& targets, const std::string& signature);

/// The same with these nodes in the place of the targets' own.
std::uint64_t job_digest_of(std::vector<const Node*> nodes, const std::vector<Target>& targets,
                            const std::string& signature);

/// @param kernels is the text of the job's KernelIdentity.
Identity identity_of(const std::vector<Target>& targets, const std::string& signature,
                     const std::string& kernels);

/// Returns them in the order of `Identity::sources`.
std::vector<const Source*> sources_of(const std::vector<Target>& targets);

}  // namespace headrace::detail
