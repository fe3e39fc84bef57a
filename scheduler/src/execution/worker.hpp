#pragma once

#include <list>
#include <vector>

#include "chunk_queue.hpp"
#include "flight.hpp"
#include "ledger.hpp"

namespace headrace::detail {

/// Drives one device through a pass, from that device's own thread. While one chunk computes, the
/// next ones load and the last ones store.
///
/// The worker waits for each stage before it starts the one that depends on it. No stream ever
/// waits for another, so a card with one copy engine has nothing to be held up behind.
class Worker {
 public:
  /// @param seat its place in the queue.
  Worker(const Link& link, const PassPlan& plan, Ports& ports, ChunkQueue& queue, int seat,
         Ledger& ledger)
      : link_(link),
        plan_(plan),
        ports_(ports),
        queue_(queue),
        seat_(seat),
        ledger_(ledger),
        states_(plan.graph.vertices.size()) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Returns early once the run has failed.
  void run();

 private:
  void work_while_given();
  bool start_next();

  /// @return false if the chunk is no longer wanted from this device.
  bool compute_oldest();
  bool run_kernels(const Flight& flight);

  void retire_oldest();
  Lane next_lane();

  Link link_;
  const PassPlan& plan_;
  Ports& ports_;
  ChunkQueue& queue_;
  int seat_;
  Ledger& ledger_;
  std::int64_t started_ = 0;
  std::vector<StepState> states_;
  std::list<Flight> loading_;
  std::list<Flight> storing_;
};

}  // namespace headrace::detail
