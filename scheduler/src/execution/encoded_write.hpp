#pragma once

#include <vector>

#include <headrace/toolkit/grid.hpp>

#include "endpoint_buffers.hpp"
#include "io_tasks.hpp"

namespace headrace::detail {

/// A box that a device has encoded, on its way to a sink. Only the device knows how long its
/// storage chunks are, so their table is downloaded first. The I/O threads then take runs of them.
class EncodedWrite {
 public:
  /// Starts at once. The kernels that fill `encoded` have ended.
  EncodedWrite(const WorkerContext& context, std::int64_t chunk, const Sink& sink,
               DeviceEncoder& encoder, EndpointBuffers& endpoint_buffers, const Box& box,
               const std::byte* encoded);

  /// Errors go straight to the run's Failure.
  void finish() { tasks_.wait(); }

 private:
  /// Downloads and stores the storage chunks from `first` up to `end`.
  void write(std::int64_t first, std::int64_t end, IoThread& thread);

  /// Returns them in the host's memory. One that passes a staging buffer is put together in
  /// scratch.
  const std::byte* download(std::int64_t begin, std::int64_t bytes, IoThread& thread,
                            std::span<std::byte> scratch);

  const WorkerContext& context_;
  std::int64_t chunk_;
  const Sink& sink_;
  DeviceEncoder& encoder_;
  EndpointBuffers& endpoint_buffers_;
  Grid storage_chunks_;
  const std::byte* bytes_;
  std::vector<std::int64_t>
      offsets_;                       ///< Where each storage chunk begins, and where the last ends.
  std::vector<std::int64_t> firsts_;  ///< Each task's first storage chunk, and then their count.
  IoTasks tasks_;
};

}  // namespace headrace::detail
