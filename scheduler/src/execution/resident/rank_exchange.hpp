#pragma once

#include <span>
#include <vector>

#include "execution/context/worker_context.hpp"
#include "planning/tasks.hpp"

namespace headrace::detail {

/// Carries the borders of an iteration's slabs to the halos of other ranks, through host memory.
/// Each slab's thread calls `download`. Then one thread calls `send_and_receive`, and then each
/// slab's calls `upload`. All three are given the same stores, and in a single process they do
/// nothing.
class RankExchange {
 public:
  using Stores = std::span<const Store* const>;

  RankExchange(const RunContext& run, const IterationState& state);

  void download(const WorkerContext& context, std::int64_t step, int slab, Stores stores) const;

  /// All ranks call it together, unless they have failed.
  /// @throws the Error of a rank that has.
  void send_and_receive(Stores stores) const;

  void upload(const WorkerContext& context, std::int64_t step, int slab, Stores stores) const;

 private:
  using Messages = std::vector<Split::Message>;

  const RunContext& run_;
  const IterationState& state_;
  Messages outgoing_;
  Messages incoming_;
};

}  // namespace headrace::detail
