#pragma once

#include <deque>
#include <vector>

#include "link.hpp"
#include "planning/planner.hpp"
#include "storage/store.hpp"

namespace headrace::detail {

/// What a pass reads of a store that the ranks share: this rank's own share, and copies of the
/// parts that others hold, such as an iteration's halos.
class Loan {
 public:
  /// All ranks make theirs together, and send each other those parts.
  Loan(const RunContext& run, const Store& store, const LoanPlan& plan);

  void read(const Block& piece, std::span<std::byte> scratch) const;

 private:
  struct Request;

  /// Errors go to the run's Failure, and the trade goes on, since the others wait for it.
  void trade(const RunContext& run, const std::vector<Request>& requests, IoThread& thread) const;

  const Store& store_;
  const LoanPlan& plan_;
  std::deque<Store> copies_;
};

}  // namespace headrace::detail
