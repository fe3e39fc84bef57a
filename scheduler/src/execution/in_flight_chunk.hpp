#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include <headrace/detail/assembly.hpp>

#include "encoded_load.hpp"
#include "encoded_write.hpp"
#include "planning/pass_plan.hpp"
#include "transfer.hpp"

namespace headrace::detail {

/// Where a pipeline slot's areas lie in a device's memory.
struct PipelineSlot {
  std::byte* input;
  std::byte* output;
  std::byte* work;
  std::byte* carried;
};

/// One chunk on its way through a device.
class InFlightChunk {
 public:
  InFlightChunk(const PassPlan& plan, PassBuffers& pass_buffers, const WorkerContext& context,
                std::int64_t chunk, const PipelineSlot& slot);

  [[nodiscard]] std::int64_t chunk() const { return chunk_; }
  [[nodiscard]] std::int64_t bytes_read() const { return bytes_read_; }

  /// @param previous the chunk that computes just before this one, if it has not yet. What it holds
  /// of this chunk's input is not read again: it passes that on at the end of its `compute`.
  void start_loads(InFlightChunk* previous);

  /// Runs the kernels, or enqueues them. `states` is by vertex.
  void compute(const Executor& executor, std::span<StepState> states) const;

  void start_writes();

  /// Waits for the loads or the writes, whichever were started last.
  void finish_transfers();

 private:
  /// What a device encodes for one of the graph's outputs.
  struct Encoded {
    DeviceEncoder* encoder = nullptr;
    int buffer = Schedule::none;
  };

  /// Fills `box` of a load's buffer from a source that lies off the devices.
  void read(const Schedule::Load& load, const Box& box);

  /// Fills `box` of a buffer from a source that lies on the devices.
  void fetch(const PassGraph::Vertex& vertex, const Block& buffer, const Box& box);

  /// Exchanges `box` of a buffer with the parts of a store that hold it.
  void exchange(Stage direction, const Store& store, const Block& buffer, const Box& box);

  /// Copies a few bytes to the host on this thread, which is sooner than an I/O thread would wake.
  void download_now(const Block& to, const ConstBlock& from) const;

  /// Starts to write the rows that a list's kernel has given, once it has learned their number.
  void write_rows(std::size_t output, Block buffer);

  /// Lets a buffer be its part of a store, if that needs no copy.
  bool use_in_place(const Store& store, int buffer);

  [[nodiscard]] Block block(int buffer) const;
  void gather(const Executor& executor, const Schedule::Gather& gather) const;
  void encode(const Executor& executor, const Schedule::Encode& encode) const;
  void call(const Executor& executor, const Schedule::Call& call, StepState& state) const;

  const PassGraph& graph_;
  PassBuffers& pass_buffers_;
  const WorkerContext& context_;
  std::int64_t chunk_;
  bool begins_run_;
  bool ends_run_;
  std::int64_t bytes_read_ = 0;
  PipelineSlot slot_;
  Schedule schedule_;
  /// By buffer, for those that lie there rather than in the pipeline slot.
  std::vector<std::byte*> in_stores_;
  std::vector<Assembly> reused_halos_;
  std::vector<Encoded> encoded_;  ///< Each output has one.
  std::list<Transfer> transfers_;
  std::list<EncodedLoad> encoded_loads_;
  std::list<EncodedWrite> encoded_writes_;
};

}  // namespace headrace::detail
