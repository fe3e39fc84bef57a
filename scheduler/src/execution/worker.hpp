#pragma once

#include <list>
#include <vector>

#include "chunk_queue.hpp"
#include "in_flight_chunk.hpp"
#include "ledger.hpp"

namespace headrace::detail {

/// Drives one device through a pass, from that device's own thread. While one chunk computes, the
/// next ones load and the last ones are written.
///
/// The worker waits for each stage before it starts the one that depends on it. No stream ever
/// waits for another, so a card with one copy engine has nothing to be held up behind.
class Worker {
 public:
  /// @param worker_index is its place in the queue.
  Worker(const WorkerContext& context, const PassPlan& plan, PassBuffers& pass_buffers,
         ChunkQueue& queue, int worker_index, Ledger& ledger)
      : context_(context),
        plan_(plan),
        pass_buffers_(pass_buffers),
        queue_(queue),
        worker_index_(worker_index),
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
  bool run_kernels(const InFlightChunk& in_flight);

  void retire_oldest();
  PipelineSlot next_slot();

  WorkerContext context_;
  const PassPlan& plan_;
  PassBuffers& pass_buffers_;
  ChunkQueue& queue_;
  int worker_index_;
  Ledger& ledger_;
  std::int64_t started_ = 0;
  Meter::Charge external_;
  std::vector<StepState> states_;
  std::list<InFlightChunk> loading_;
  std::list<InFlightChunk> writing_;
};

}  // namespace headrace::detail
