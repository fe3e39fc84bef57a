#pragma once

#include <cstdint>
#include <vector>

#include "planning/schedule/pass_graph.hpp"
#include "storage/staging.hpp"

namespace headrace::detail {

/// The host memory of a job's sources and sinks, and the threads that it lets work at each.
class IoBudget {
 public:
  /// Has as many threads as `room` bytes allow, and one even if they do not.
  IoBudget(const std::vector<Target>& targets, const Staging& staging, std::int64_t room);

  /// For the whole job, without what `grant` adds.
  [[nodiscard]] std::int64_t bytes() const { return held_bytes_ + threads_bytes_; }

  /// Sets the threads and buffers of a pass's ends. Its sources divide `spare` bytes among them,
  /// to keep storage chunks that they have decoded.
  void grant(PassGraph& graph, std::int64_t spare) const;

 private:
  [[nodiscard]] int threads_within(const std::vector<Endpoint>& ends, std::int64_t room) const;
  [[nodiscard]] std::int64_t bytes_for(std::vector<Endpoint> ends, int threads) const;
  void grant(Endpoint& end, int threads) const;

  const Staging& staging_;
  int threads_ = 1;  ///< How many may work if all endpoints are in one pass.
  std::int64_t held_bytes_ = 0;
  std::int64_t threads_bytes_ = 0;
};

/// What an end needs besides the scratch that every I/O thread has. 0 if that is enough.
std::int64_t own_scratch_bytes(const Endpoint& end, const Staging& staging);

/// Takes back the buffers that a source has no use for.
/// @param cut how many storage chunks the chunks in flight cover only in part.
/// @return the bytes of those that are left, beyond one for each thread.
std::int64_t trim_buffers(Endpoint& source, std::int64_t cut);

}  // namespace headrace::detail
