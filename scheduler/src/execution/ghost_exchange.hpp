#pragma once

#include <deque>
#include <vector>

#include "execution/context/worker_context.hpp"
#include "planning/pass_plan.hpp"
#include "storage/store.hpp"

namespace headrace::detail {

/// What a pass reads of a store that the ranks share: this rank's own share, and copies of the
/// parts that others hold, such as an iteration's halos.
class GhostExchange {
 public:
  /// All ranks make theirs together, and send each other those parts.
  GhostExchange(const RunContext& run, const Store& store, const GhostPlan& plan);

  void read(const Block& piece, std::span<std::byte> scratch) const;

 private:
  struct Request;

  /// Errors go to the run's Failure, and the exchange goes on, since the others wait for it.
  void send_and_receive(const RunContext& run, const std::vector<Request>& requests,
                        IoThread& thread) const;

  const Store& store_;
  const GhostPlan& plan_;
  std::deque<Store> copies_;
};

}  // namespace headrace::detail
