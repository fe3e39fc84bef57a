#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include <headrace/sink.hpp>
#include <headrace/source.hpp>

#include "endpoint_buffers.hpp"
#include "io_tasks.hpp"
#include "planning/schedule/pieces.hpp"

namespace headrace::detail {

/// A block in the memory of one of the runtime's devices.
struct Placed {
  int device;
  Block block;
};

/// A box on its way between a device's memory and a source, a sink or another device. It goes in
/// one copy if the device can reach the other end, and otherwise in pieces, through the I/O threads
/// and their staging buffers.
class Transfer {
 public:
  /// Starts to fill `part` of the buffer.
  Transfer(const WorkerContext& context, std::int64_t chunk, const Source& source,
           EndpointBuffers& endpoint_buffers, const Block& buffer, const Box& part);

  /// Starts to write all of the buffer.
  Transfer(const WorkerContext& context, std::int64_t chunk, Sink& sink,
           EndpointBuffers& endpoint_buffers, const Block& buffer);

  /// Starts an exchange. Neither end need be the worker's own device.
  Transfer(const WorkerContext& context, std::int64_t chunk, const Placed& to, const Placed& from,
           const Box& part);

  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  /// Waits until nothing touches either end any more.
  ~Transfer();

  /// Waits for the end. If the run has failed by then, pieces may have been skipped.
  /// @throws DeviceError. Errors of the source or sink go straight to the run's Failure.
  void finish();

 private:
  /// Has the I/O threads call `run(task, thread)` for all of the box.
  template <class Run>
  void start_tasks(const Box& box, const Endpoint* endpoint, Run run);

  void load(const Source& source, std::size_t piece, IoThread& thread,
            EndpointBuffers::Visit& visit);
  void write(Sink& sink, std::size_t piece, IoThread& thread, EndpointBuffers::Visit& visit);
  void relay(const Placed& to, const Placed& from, std::size_t piece, IoThread& thread);

  /// Whether an I/O thread can use this part of the buffer as it lies, with no staging buffer.
  [[nodiscard]] bool in_reach(const Box& box) const;

  const WorkerContext& context_;
  Recorder::Label label_;  ///< The report counts `copies_` under it.
  Block buffer_;
  std::vector<Box> pieces_;
  std::vector<IoTask> tasks_;
  std::vector<EventPtr> copies_;  ///< By piece, for those that needed one.
  IoTasks io_{context_, label_.chunk};
};

/// Lets the transfers end, and forgets them.
template <class Kind>
void finish_all(std::list<Kind>& transfers) {
  for (Kind& transfer : transfers) transfer.finish();
  transfers.clear();
}

}  // namespace headrace::detail
