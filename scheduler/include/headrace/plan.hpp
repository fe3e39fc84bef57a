#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include <headrace/index.hpp>

namespace headrace {

/// What a run would do, known before any of it is done. Sizes are in bytes.
struct Plan {
  struct Pass {
    std::vector<std::string> sources;
    std::vector<std::string> steps;
    std::vector<std::string> sinks;
    Shape shape;
    Shape chunk_shape;
    std::int64_t chunks = 0;
    std::int64_t device_bytes = 0;  ///< The peak on any device, with what it holds.
    /// It holds for one device. Each further one reads a few halos more.
    std::int64_t bytes_read = 0;
    std::int64_t bytes_written = 0;
    /// What is read or decoded, halos included, over the size of the sources.
    double amplification = 1;
    /// Whether these are steps of an iteration on the devices, each of which holds one chunk.
    bool resident = false;
    std::int64_t exchange_bytes = 0;  ///< What the devices exchange in each of those steps.
    std::int64_t times = 1;           ///< How often it runs, or 0 if that has no limit.
    bool may_end_early = false;       ///< Whether a test decides that.
    bool live = false;  ///< Whether it runs as frames arrive. `shape` is the most for one time.
    /// Whether storage chunks cross the link while they are encoded.
    bool decodes_on_device = false;
    bool encodes_on_device = false;
  };

  std::vector<Pass> passes;
  std::vector<std::string> devices;
  std::int64_t device_budget = 0;
  std::int64_t host_budget = 0;
  std::int64_t host_bytes = 0;  ///< The peak.
  std::int64_t pinned_bytes = 0;
  std::int64_t scratch_bytes = 0;
  int threads = 0;
  int ranks = 1;  ///< With several, all else is this rank's.
};

std::ostream& operator<<(std::ostream& out, const Plan& plan);
std::string to_json(const Plan& plan);

}  // namespace headrace
